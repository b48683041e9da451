import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.folders import in_tmp_path  # noqa: F401


def facts(run, name, stdin=None):
    return json.loads(run("info", "--json", name, stdin=stdin).stdout)


@pytest.mark.parametrize(
    ("path", "kind", "expected"),
    [
        ("vbx/exp/ES2005a.ark", "vectors", {"count": 1025, "dimension": 256}),
        ("kaldi_models/lid107/xvector.final.train.scp", "vectors", {"count": 107}),
        ("kaldi_models/lid107/transform.mat", "Kaldi vector or matrix", {"shape": [150, 513]}),
        ("kaldi_models/lid107/mean.vec", "Kaldi vector or matrix", {"shape": [512]}),
        ("kaldi_models/lid107/plda_adapt.smooth0.1", "Kaldi PLDA", {"plda_dimension": 150}),
        ("vbx/ResNet101_8kHz", "model folder", {"input_dimension": 256, "scoring": "textbook"}),
        ("vbx/ResNet101_8kHz/transform.h5", "VBx transform", {}),
        ("hyperion/core-core_det5_key.h5", "key", {"enrolment_ids": 580, "test_ids": 712}),
        ("hyperion/core-core_det5_ndx.h5", "trials", {"enrolment_ids": 580}),
        ("kaldi_adapt_run/trials", "key", {"trials": 8100, "targets": 270}),
        ("voxceleb1_o/veri_test.txt", "key", {"trials": 37720, "targets": 18860}),
        ("kaldi_adapt_run/exp/scores/sre16_eval_scores", "scores", {"trials": 8100}),
        ("kaldi_adapt_run/utt2spk", "table", {"lines": 300, "distinct_other_fields": 30}),
        ("kaldi_models/lid107/num_utts.ark", "counts", {"count": 107}),
    ],
)
def test_published_files(run, data, path, kind, expected):
    assert facts(run, data / "found" / path).items() >= {"kind": kind, **expected}.items()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a [ 3 4 ]\nb [ 0 1 ]\n", {"kind": "vectors", "lengths": [1, 5]}),
        ("a [ 3 4 ]\nb [ 4 1 ]\n", {"kind": "score matrix", "range": [1, 4]}),
        ("r [\n 3 4\n 4 1 ]\n", {"kind": "Kaldi matrices", "first_shapes": {"r": [2, 2]}}),
        ("a [ 0 1 ] [ 7 1 ]\n", {"kind": "frame posteriors", "gaussians": 8}),
        ('{"scale": 2, "offset": -1}', {"kind": "calibration", "scale": 2, "offset": -1}),
        (b"a \0B\4\3\0\0\0b \0B\4\2\0\0\0", {"kind": "counts", "total": 5}),
    ],
)
def test_standard_input(run, content, expected):
    assert facts(run, "-", content).items() >= expected.items()


def test_our_own_files(run):
    run("simulate", "--scale=0.01", "--dim=10", "data")
    vectors = "data/out_domain/vectors.ark"
    run("train-plda", "--shrinkage=0.25", "data/out_domain/utt2spk", vectors, "m.h5")
    run("cluster-ahc", "--save-dendrogram=tree", vectors, "labels")
    assert facts(run, "tree")["items"] == len(Path("labels").read_text().splitlines())
    brief = run("info", "m.h5").stdout
    assert brief.splitlines()[2] == "  scorer: PLDA, for vectors of 10 dimensions"
    assert brief.index("thresholds, by") < brief.index("trained on: ")
    assert "shrinkage" not in brief
    text = run("info", "--verbose", "m.h5").stdout
    assert "  input_dimension: 10\n" in text
    assert "    shrinkage: 0.25\n" in text


def test_a_fault_anywhere_is_reported(fails):
    Path("v").write_text("".join(f"u{index} [ 1 2 ]\n" for index in range(20)) + "bad [ 0 0 ]")
    assert "'bad' is all zeros" in fails("info", "v")


@pytest.mark.parametrize("name", ["v.npz", "v.npy", "v.csv", "v*.ark", "folder"])
def test_every_form_of_vectors(run, rng, name):
    values = rng.normal(size=(3, 9))
    Path("folder").mkdir()
    for index, row in enumerate(values):
        np.save(f"folder/u{index}.npy", row)
        Path(f"v{index}.ark").write_text(f"u{index} [ {' '.join(map(str, row))} ]\n")
    if name.startswith("v."):
        run("convert", "folder", name)
    found = facts(run, name)
    assert (found["kind"], found["count"], found["dimension"]) == ("vectors", 3, 9)


@pytest.mark.parametrize(
    ("content", "cause"), [(b'{"u1": [1, 2]}', "JSON"), (pickle.dumps({"u1": [1]}), "a pickle")]
)
def test_a_format_that_is_not_read_is_named(fails, content, cause):
    message = fails("info", "-", stdin=content)
    assert cause in message
    assert "numpy.savez" in message


def test_columns_settle_an_ambiguous_list(run, fails):
    Path("s").write_text("a b 0.5 1.5\na c 0.25 -3.5\n")
    assert "--columns" in fails("convert", "s", "-")
    assert run("convert", "--columns=score=4", "s", "-").stdout == "a b 1.5\na c -3.5\n"
    assert "-3.5, 1.5" in run("info", "--columns=score=4", "s").stdout
