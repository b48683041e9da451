"""train-plda, adapt and score-matrix as users run them."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.backend.preprocessing import apply_chain
from daadapt.io.matrices import read_matrices
from daadapt.io.models import read_model
from daadapt.io.vectors import read_vectors
from tests.synthetic import density_ratio, draw, random_plda, write_set

VECTORS, LABELS = "new/vectors.ark", "new/utt2spk"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, run):
    folder, rng = tmp_path_factory.mktemp("job"), np.random.default_rng(0)
    write_set(folder / "old", *draw(rng, random_plda(rng, 12), [5] * 100))
    write_set(folder / "new", *draw(rng, random_plda(rng, 12), [5] * 40))
    write_set(folder / "cohort", rng.normal(size=(50, 12)), prefix="cohort")
    write_set(folder / "wide", rng.normal(size=(3, 20)))
    (folder / "trials").write_text("utt00007 utt00001\nutt00000 utt00003\nutt00007 utt00009\n")
    run(
        "train-plda",
        "--shrinkage=0",
        *(folder / "old" / f for f in ("utt2spk", "vectors.ark")),
        folder / "plda.h5",
    )
    return folder


@pytest.fixture(autouse=True)
def workspace(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))


def listed(result):
    return [float(line.split()[2]) for line in result.stdout.splitlines()]


def test_scores_are_the_density_ratio_in_trial_order(run):
    model, vectors = read_model("plda.h5")[0], read_vectors(VECTORS).values
    points = apply_chain(model.chain, vectors)
    expected = [
        density_ratio(model.plda, points[a], points[b]) for a, b in [(7, 1), (0, 3), (7, 9)]
    ]
    for arguments in (VECTORS, "trials", "-"), (f"ark:{VECTORS}", "-", "--trials", "trials"):
        assert_allclose(listed(run("score-matrix", "plda.h5", VECTORS, *arguments)), expected, 1e-6)


@pytest.mark.parametrize("options", [[], ["--cohort=cohort/vectors.ark", "--cohort-top=20"]])
@pytest.mark.parametrize("output", ["matrix.h5", "matrix.ark"])
def test_a_calibrated_matrix_agrees_with_the_list(run, options, output):
    inputs = ["score-matrix", *options, "plda.h5", VECTORS, VECTORS]
    with open("map.json", "w") as file:
        json.dump({"scale": 2, "offset": -1}, file)
    run(*inputs, output, "--calibration=map.json")
    matrix = next(np.vstack(list(found.blocks())) for found in read_matrices(output))
    scores = np.array(listed(run(*inputs, "trials", "-")))
    assert_allclose(matrix[[7, 0, 7], [1, 3, 9]], 2 * scores - 1, atol=1e-4)


def test_enrolment_from_several_utterances(run, tmp_path):
    groups = {"one": [0], "three": [5, 6, 7], "many": list(range(5, 25))}
    lines = (" ".join([name, *(f"utt{row:05d}" for row in rows)]) for name, rows in groups.items())
    (tmp_path / "map").write_text("\n".join(lines))
    (tmp_path / "list").write_text("".join(f"{name} utt00030\n" for name in groups))
    model, vectors = read_model("plda.h5")[0], read_vectors(VECTORS).values
    test = model.preprocess(vectors)[30]
    command = (
        "score-matrix",
        "--spk2utt",
        tmp_path / "map",
        "plda.h5",
        VECTORS,
        VECTORS,
        tmp_path / "list",
        "-",
    )
    for enrolment, enrolled in {
        "exact": model.preprocess,
        "average": lambda members: model.preprocess(members.mean(axis=0, keepdims=True)),
    }.items():
        expected = [
            density_ratio(model.plda, enrolled(vectors[rows]), test) for rows in groups.values()
        ]
        assert_allclose(listed(run(*command, "--enrolment", enrolment)), expected, 1e-5)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("", "auto"),
        (f"--labels {LABELS}", "auto"),
        (f"--labels {LABELS} --alpha 0.5", "interpolate"),
        ("--alpha 0.3 --rounds 3", "interpolate"),
        ("--clusterer ward --num-clusters 40", "interpolate"),
        ("--clusterer vector-average --stop likelihood", "interpolate"),
        ("--clusterer ib --similarity cosine", "interpolate"),
        ("--clusterer ib --stop nmi", "interpolate"),
        ("--similarity cosine --threshold 0.5", "interpolate"),
        ("--within-covar-scale 0.75", "aplda"),
        ("--method coral", "coral"),
        ("--method CORAL+", "coral+"),
        ("--method fda", "fda"),
    ],
)
def test_each_method_adapts_and_records_itself(run, options, method, rng):
    speakers = np.arange(360) // 12
    voices = 2 + 2 * rng.normal(size=(30, 12))[speakers] + 1.3 * rng.normal(size=(360, 12))
    write_set(Path("new"), voices, speakers)
    run("adapt", *options.split(), "plda.h5", VECTORS, "adapted.h5")
    adapted = read_model("adapted.h5")[0]
    assert adapted.notes["adaptation"]["method"] == method
    white = (adapted.preprocess(voices) - adapted.plda.mean) @ adapted.plda.whitener.T
    assert np.abs(white.mean(axis=0)).max() < 0.5
    assert not np.allclose(adapted.plda.within_cov, read_model("plda.h5")[0].plda.within_cov)


def test_a_kaldi_model_stays_one(run):
    run("train-plda", "--format=kaldi", "--binary=false", "old/utt2spk", "old/vectors.ark", "plda")
    run("adapt", "plda", VECTORS, "text")
    run("adapt", "--binary", "plda", VECTORS, "binary")
    assert [read_model(name)[1] for name in ("text", "binary")] == ["kaldi-text", "kaldi"]


@pytest.mark.parametrize(
    ("command", "culprit"),
    [
        (f"adapt --method aplda --alpha 0.5 plda.h5 {VECTORS}", "--alpha does not apply"),
        (f"adapt --labels {LABELS} --rounds 2 plda.h5 {VECTORS}", "--rounds does not apply"),
        (f"adapt --alpha 1 --within-covar-scale 1 plda.h5 {VECTORS}", "--within-covar-scale"),
        (f"adapt --alpha nan plda.h5 {VECTORS}", "not a number"),
        (f"adapt --binary=false plda.h5 {VECTORS}", "not a Kaldi model"),
        (f"adapt --num-clusters 200 plda.h5 {VECTORS}", "no speaker has two"),
        ("adapt plda.h5 wide/vectors.ark", "wide/vectors.ark"),
        (f"adapt --stop nmi plda.h5 {VECTORS}", "--stop does not apply to --clusterer average"),
        (f"adapt --clusterer ib --threshold 0 plda.h5 {VECTORS}", "--threshold does not apply"),
        ("adapt plda.h5 absent.ark", "absent.ark"),
        (f"train-plda --format kaldi --rank 3 {LABELS} {VECTORS}", "--rank does not apply"),
        (f"train-plda --whiten-on wide/vectors.ark {LABELS} {VECTORS}", "wide/vectors.ark"),
        (f"train-plda old/utt2spk {VECTORS}", "utt00200"),
        (f"score-matrix plda.h5 cohort/vectors.ark {VECTORS} trials", "utt00007"),
        (f"score-matrix --cohort-top 5 plda.h5 {VECTORS} {VECTORS}", "without --cohort"),
        (f"score-matrix --trials trials plda.h5 {VECTORS} {VECTORS} trials", "one list of trials"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_output(fails, tmp_path, command, culprit):
    assert culprit in fails(*command.split(), tmp_path / "output")
    assert not (tmp_path / "output").exists()


def test_an_input_is_never_replaced(fails):
    assert VECTORS in fails("train-plda", LABELS, VECTORS, VECTORS)
    assert len(read_vectors(VECTORS).ids) == 200


@pytest.mark.parametrize("labels", [("", ""), (" target", " nontarget")])
def test_trials_survive_a_forgotten_output(run, fails, tmp_path, labels):
    trials, text = tmp_path / "list", "utt00000 utt00001{}\nutt00000 utt00009{}\n".format(*labels)
    trials.write_text(text)
    assert "holds trials" in fails("score-matrix", "plda.h5", VECTORS, VECTORS, trials)
    assert trials.read_text() == text


def test_a_key_is_never_replaced_but_old_scores_are(run, fails, tmp_path):
    scoring, key = ("score-matrix", "plda.h5", VECTORS, VECTORS), tmp_path / "key"
    key.write_text("utt00000 utt00001 target\nutt00000 utt00009 nontarget\n")
    for trials in [key], [key], [], [], [key]:
        run(*scoring, *trials, "scores")
    assert "holds trials" in fails(*scoring, "scores", key)
    assert "holds trials" in fails("calibrate", "scores", key)


def test_a_switch_that_is_turned_off_conflicts_with_nothing(run):
    run("train-plda", "--whiten=false", "--whiten-on", VECTORS, LABELS, VECTORS, "white.h5")
    assert_allclose(
        read_model("white.h5")[0].chain[0].mean, read_vectors(VECTORS).values.mean(axis=0), 1e-4
    )


def test_swapping_the_sides_keeps_the_score(run, tmp_path):
    (tmp_path / "both").write_text("utt00000 utt00009\nutt00009 utt00000\n")
    for mode in "--normalize-length=false", "--normalize-length", "--simple-length-normalization":
        arguments = "plda.h5", VECTORS, f"ark:{VECTORS}", tmp_path / "both", "-"
        forward, backward = listed(run("score-matrix", mode, *arguments))
        assert forward == pytest.approx(backward, rel=1e-6)


def test_slips_in_the_last_arguments_are_refused(fails):
    scoring = "score-matrix", "plda.h5", VECTORS, VECTORS
    assert "empty word" in fails(*scoring, "", "scores")
    assert "not HDF5" in fails(*scoring, "trials", "scores.h5")
    assert "two outputs" in fails("cluster-ahc", "--save-dendrogram", "out", VECTORS, "out")
    assert "folder" in fails("adapt", "plda.h5", "absent.ark", "absent/adapted.h5")


def test_training_reports_a_cosine_baseline(run):
    log = run("train-plda", "old/utt2spk", "old/vectors.ark", "model.h5").stderr
    ours, cosine = re.search(r"minCllr (\S+), against (\S+) for cosine", log).groups()
    assert float(ours) < float(cosine)


def test_a_model_adapts_alike_after_export_to_kaldi_and_back(run, rng, tmp_path):
    speakers = 1.5 * rng.normal(size=(60, 12)).repeat(8, axis=0)
    write_set(tmp_path, (speakers + rng.normal(size=speakers.shape)) * np.geomspace(1, 4, 12))
    run("train-plda", "--shrinkage=0.7", "old/utt2spk", "old/vectors.ark", "shrunk.h5")
    run("convert", "--format=kaldi", "shrunk.h5", "exported")
    run("convert", "exported", "back.h5")
    for name in "shrunk", "back":
        run("adapt", f"{name}.h5", tmp_path / "vectors.ark", f"{name}.adapted.h5")
    first, second = (read_model(f"{name}.adapted.h5")[0] for name in ("shrunk", "back"))
    assert first.notes["adaptation"]["alpha"] > 0
    assert_allclose(first.plda.psi, second.plda.psi, rtol=1e-6)
