import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.io.models import read_model, write_model
from daadapt.io.vectors import read_vectors
from tests.cli.small_models import (
    chain_of,
    joint_llr,
    our_scores,
    random_plda,
    scores_in,
    unit,
    write_task,
)
from tests.folders import in_tmp_path  # noqa: F401

KEY = "m1 t1 target\nm1 t2 nontarget\nm2 t2 target\n"
SOME_SCORES = "m1 t1 1.5\nm1 t2 -2\nm2 t2 0.25\n"
ALL_SCORES = "m1 t1 1.5\nm1 t2 -2\nm2 t1 0\nm2 t2 0.25\n"


@pytest.fixture
def plda(rng):
    return random_plda(rng)


@pytest.mark.parametrize("scoring", ["textbook", "kaldi", "kaldi-simple"])
@pytest.mark.parametrize("steps", ["", "S", "SN", "SPN", "PS", "SNPSN", "NPNS"])
def test_the_printed_kaldi_command_gives_our_scores(run, kaldi, rng, plda, steps, scoring):
    write_task(rng.normal(size=(6, 6 if "P" in steps else 4)))
    write_model("m.h5", Model(plda, chain_of(steps, rng), ScoringMode(scoring)))
    folder = "it's $a b/"
    kaldi(run("convert", "m.h5", folder).stdout)
    run("convert", folder, "back.h5")
    ours = our_scores(run, "m.h5")
    assert_allclose(list(scores_in(Path("scores").read_text()).values()), ours, 1e-4, 1e-4)
    assert_allclose(our_scores(run, "back.h5"), ours, 1e-5, 1e-5)


@pytest.mark.parametrize("name", ["callhome1", "lid107"])
def test_published_kaldi_files_become_one_model(run, kaldi, data, rng, name):
    folder = data / "found/kaldi_models" / name
    [plda], mean, transform = folder.glob("plda*"), folder / "mean.vec", folder / "transform.mat"
    centre = read_vectors(mean).values
    write_task(centre + rng.normal(size=(6, centre.size)))
    run("convert", "--mean", mean, "--transform", transform, plda, "m.h5")
    pipe = (
        f"'ark:ivector-subtract-global-mean {mean} ark:v.ark ark:- | transform-vec {transform} "
        "ark:- ark:- | ivector-normalize-length ark:- ark:- |'"
    )
    theirs = list(scores_in(kaldi(f"ivector-plda-scoring {plda} {pipe} {pipe} trials -")).values())
    assert_allclose(our_scores(run, "m.h5"), theirs, atol=1e-3)
    if name == "callhome1":
        run("convert", folder, "whole.h5")
        assert Path("whole.h5").read_bytes() == Path("m.h5").read_bytes()


def test_a_bare_plda_changes_between_binary_text_and_hdf5(run, data):
    original = data / "found/kaldi_models/callhome1/plda"
    run("convert", "--binary=false", original, "text")
    run("convert", "text", "m.h5")
    run("convert", "m.h5", "binary")
    assert Path("text").read_text().startswith("<Plda>")
    assert Path("binary").read_bytes() == original.read_bytes()


def test_vbx(run, data):
    folder = data / "found/vbx/ResNet101_16kHz"
    vectors = read_vectors(data / "found/vbx/exp/ES2005a.ark").values[::200]
    write_task(vectors)
    with h5py.File(folder / "transform.h5") as file:
        projected = unit(unit(vectors - file["mean1"][()]) @ file["lda"][()] - file["mean2"][()])
    run("convert", folder, "m.h5")
    expected = joint_llr(read_model(folder / "plda")[0].plda, projected)
    assert_allclose(our_scores(run, "m.h5"), expected, atol=1e-3)


@pytest.mark.parametrize("normalise", [0, 1])
def test_wespeaker(run, rng, plda, normalise):
    vectors = rng.normal(size=(6, 4))
    write_task(vectors)
    Path("mean.vec").write_text("[ 1 0 -1 0 ]")
    with h5py.File("theirs", "w") as file:  # its adaptation leaves psi ascending
        file.update(mu=plda.mean, transform=plda.transform[::-1], psi=plda.psi[::-1])
        file.update(normalize_length=normalise, subtract_train_set_mean=1)
    assert "holds no mean" in run("convert", "theirs", "m.h5").stderr
    run("convert", "--mean=mean.vec", "theirs", "m.h5")
    vectors = vectors - [1, 0, -1, 0]
    z = ((2 * unit(vectors) if normalise else vectors) - plda.mean) @ plda.transform.T
    expected = joint_llr(Plda(np.zeros(4), np.eye(4), plda.psi), 2 * unit(z) if normalise else z)
    assert_allclose(our_scores(run, "m.h5"), expected, atol=1e-4)


def test_wespeakers_default_model_has_its_mean_subtracted_once(run, fails, rng, plda):
    vectors = rng.normal(size=(6, 4))
    write_task(vectors)
    os.mkdir("exp")
    np.save("exp/mean_vec.npy", plda.mean)
    with h5py.File("exp/plda", "w") as file:
        file.update(mu=plda.mean, transform=plda.transform, psi=plda.psi)
        file.update(normalize_length=0, subtract_train_set_mean=0)
    assert_allclose(our_scores(run, "exp"), joint_llr(plda, vectors), atol=1e-4)
    assert "twice" in fails("convert", "--mean=exp/mean_vec.npy", "exp/plda", "m.h5")


@pytest.mark.parametrize(
    ("layout", "dataset"), [("hdf5", "vectors"), ("sidekit", "stat1"), ("hyperion", "x/b")]
)
def test_vectors_through_hdf5(run, layout, dataset):
    text = "a  [ 1 2 ]\nx/b  [ 3 4.5 ]\n"
    run("convert", "--format", layout, "-", "v.h5", stdin=text)
    with h5py.File("v.h5") as file:
        assert file[dataset][()].ravel()[-1] == 4.5
    assert run("convert", "v.h5", "ark,t:-").stdout == text


@pytest.mark.parametrize(
    ("text", "output"),
    [
        *((ALL_SCORES, [name]) for name in ("s.h5", "s.ark", "ark:s", "s.gz")),
        (SOME_SCORES, ["s.h5"]),
        (SOME_SCORES, ["--format=sidekit", "s.h5"]),
        (ALL_SCORES, ["--format=hyperion", "s.h5"]),
        ("a a 9\na b -1\nb a -1\nb b 7\n", ["s.ark"]),
    ],
)
def test_scores_round_trip(run, text, output):
    run("convert", "-", *output, stdin=text)
    run("convert", "--format=sidekit", output[-1], "again.h5")
    for name in (output[-1], "again.h5"):
        assert scores_in(run("convert", name, "-").stdout) == scores_in(text)


@pytest.mark.parametrize("source", ["s.txt", "s.h5", "s.ark"])
@pytest.mark.parametrize("output", ["out.txt", "out.h5", "out.ark"])
def test_a_calibration_maps_lists_and_matrices(run, source, output):
    Path("map").write_text('{"scale": 2, "offset": -1}')
    run("convert", "-", source, stdin=ALL_SCORES)
    run("convert", source, output, "--calibration", "map")
    expected = {trial: 2 * score - 1 for trial, score in scores_in(ALL_SCORES).items()}
    assert scores_in(run("convert", output, "-").stdout) == expected


def test_a_rerun_into_another_format_may_have_other_utterances(run):
    for name in ("u1", "u2"):
        Path("in.ark").write_text(f"{name} [ 1 2 3 ]\n")
        run("convert", "in.ark", "out.npz")
        assert read_vectors("out.npz").ids == [name]


def test_archives_are_joined_but_none_is_taken_for_the_output(run, fails):
    for name in "abc":
        Path(f"{name}.ark").write_text(f"{name}1 [ 1 2 {ord(name)} ]\n")
    assert "c.ark holds other vectors" in fails("convert", "a.ark", "b.ark", "c.ark")
    assert "b.ark holds other vectors" in fails("convert", "a.ark", "b.ark")
    for names in ("abc", "abc", "a"):
        run("convert", *(f"{name}.ark" for name in names), "joined.ark")
        assert read_vectors("joined.ark").ids == [f"{name}1" for name in names]


def test_all_bad_vectors_are_named_and_can_be_left_out(run, fails, rng):
    values = rng.normal(size=(9000, 3))
    values[5, 1], values[4500], values[8999, 0] = np.nan, 0, np.inf
    np.savez("pool.npz", ids=[f"u{row}" for row in range(9000)], vectors=values)
    message = fails("convert", "pool.npz", "good.npz")
    for part in (
        "'u5' holds NaN",
        "'u4500' is all zeros",
        "'u8999'",
        "3 of the 9,000",
        "--skip-bad",
    ):
        assert part in message
    assert "'u4500'" in run("convert", "--skip-bad", "pool.npz", "good.npz").stderr
    good = read_vectors("good.npz")
    assert good.values.tolist() == np.delete(values, [5, 4500, 8999], axis=0).tolist()
    assert good.ids[4:6] == ["u4", "u6"]


def test_a_matrix_on_standard_output_is_lines_unless_ark_is_asked_for(run):
    Path("a").write_text("a [ 3 4 ]\n")
    Path("b").write_text("b [ 1 0 ]\nc [ 0 1 ]\n")
    assert run("score-matrix", "cosine", "a", "b", "-").stdout == "a b 0.6\na c 0.8\n"
    assert b"\0BFV" in run("score-matrix", "cosine", "a", "b", "ark:-").stdout_bytes


@pytest.mark.parametrize(("layout", "rows"), [("sidekit", "modelset"), ("hyperion", "ID/row_ids")])
def test_keys_and_scores_in_their_layouts_serve_evaluate(run, layout, rows):
    Path("key").write_text(KEY)
    Path("scores").write_text(SOME_SCORES)
    for name in ("key", "scores"):
        run("convert", "--format", layout, name, f"{name}.h5")
    with h5py.File("key.h5") as file:
        assert file[rows][()].tolist() == [b"m1", b"m2"]
        assert file["trial_mask"][()].tolist() == [[1, -1], [0, 1]]
    assert run("convert", "key.h5", "-").stdout == KEY
    assert run("evaluate", "scores.h5", "key.h5").stdout == run("evaluate", "scores", "key").stdout


def test_matrices_by_recording_equal_kaldis_dense_scores(run, kaldi, rng, plda):
    write_task(rng.normal(size=(9, 4)))
    Path("reco2utt").write_text("r1 u7 u0 u3 u2\nr2 u1 u4 u5 u6 u8\n")
    write_model("plda", Model(plda), "kaldi")
    kaldi("ivector-plda-scoring-dense --target-energy=1 plda ark:reco2utt ark:v.ark ark:theirs")
    run("score-matrix", "plda", "v.ark", "v.ark", "all.h5")
    run("convert", "--reco2utt=reco2utt", "all.h5", "ark,scp:ours,ours.scp")
    run("convert", "--reco2utt=reco2utt", "theirs", "theirs.h5")
    ours = scores_in(run("convert", "--reco2utt=reco2utt", "ours.scp", "-").stdout)
    assert len(ours) == 16 + 25
    assert ours == pytest.approx(scores_in(run("convert", "theirs.h5", "-").stdout), abs=1e-4)
    cluster = "agglomerative-cluster ark:{} ark:reco2utt ark,t:-"
    assert kaldi(cluster.format("ours")) == kaldi(cluster.format("theirs"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--mean=mean.vec v.ark out", "--mean does not apply"),
        ("--reco2utt=key v.ark out", "--reco2utt does not apply"),
        ("--format=kaldi v.ark out.h5", "contradicts"),
        ("--format=sidekit v.ark ark:out", "contradicts"),
        ("--format=sidekit plda out.h5", "only as hdf5, kaldi"),
        ("--transform=mean.vec plda out.h5", "--mean"),
        ("--mean=mean.vec plda out.h5", "gives 2 dimensions where the next takes 4"),
        ("v.ark out.scp", "ark,scp:"),
        ("scores ark:out", "only 3 of the 4 pairs"),
        ("dense out", "--reco2utt"),
        ("trials out.h5", "--kind"),
        ("--format=pyannote v.ark out", "--format does not apply"),
        ("--calibration=map key out", "--calibration does not apply"),
        ("--durations=key scores out", "--durations does not apply"),
        ("scores scores out", "only vectors"),
    ],
)
def test_refusals_write_nothing(fails, rng, plda, arguments, message):
    write_task(rng.normal(size=(3, 4)))
    write_model("plda", Model(plda), "kaldi")
    files = {"key": KEY, "scores": SOME_SCORES, "mean.vec": "[ 1 2 ]", "dense": "r [\n1 2\n3 4 ]"}
    for name, text in files.items():
        Path(name).write_text(text)
    before = set(os.listdir())
    assert message in fails("convert", *arguments.split())
    assert set(os.listdir()) == before
