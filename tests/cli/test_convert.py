import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise, Project, Subtract
from daadapt.io.models import read_model, write_model
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from tests.folders import in_tmp_path  # noqa: F401

KEY = "m1 t1 target\nm1 t2 nontarget\nm2 t2 target\n"
SOME_SCORES = "m1 t1 1.5\nm1 t2 -2\nm2 t2 0.25\n"
ALL_SCORES = "m1 t1 1.5\nm1 t2 -2\nm2 t1 0\nm2 t2 0.25\n"


def scores_in(text):
    return {(enrol, test): float(score) for enrol, test, score in map(str.split, text.splitlines())}


def our_scores(run, model):
    result = run("score-matrix", model, "enrol.scp", "test.scp", "trials", "-")
    return np.array(list(scores_in(result.stdout).values()))


def write_task(values):
    """The files that the printed Kaldi command names: vector 0 against each of the others."""
    ids = [f"u{index}" for index in range(len(values))]
    write_vectors("ark,scp:v.ark,enrol.scp", [Vectors(ids, values)])
    shutil.copy("enrol.scp", "test.scp")
    Path("trials").write_text("".join(f"u0 {name}\n" for name in ids[1:]))


def joint_llr(plda, vectors):
    between, total = plda.between_cov, plda.between_cov + plda.within_cov
    first, *others = vectors - plda.mean
    same = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    alone = multivariate_normal(cov=total)
    return [same.logpdf(np.r_[first, x]) - alone.logpdf(first) - alone.logpdf(x) for x in others]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def plda(rng):
    return Plda(rng.normal(size=4) / 9, rng.normal(size=(4, 4)), np.array([3.0, 2.0, 0.5, 0.0]))


@pytest.mark.parametrize("scoring", ScoringMode)
@pytest.mark.parametrize("steps", ["", "S", "SN", "SPN", "PS", "SNPSN", "NPNS"])
def test_the_printed_kaldi_command_gives_our_scores(run, kaldi, rng, plda, steps, scoring):
    chain, dim = [], 6 if "P" in steps else 4
    write_task(rng.normal(size=(6, dim)))
    for letter in steps:
        step = {
            "S": Subtract(rng.normal(size=dim) / 3),
            "P": Project(rng.normal(size=(4, dim))),
            "N": LengthNormalise(1.5),
        }[letter]
        chain, dim = [*chain, step], 4 if letter == "P" else dim
    write_model("m.h5", Model(plda, tuple(chain), scoring))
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
        ("--format=sidekit plda out.h5", "only as hdf5 or kaldi"),
        ("--transform=mean.vec plda out.h5", "--mean"),
        ("--mean=mean.vec plda out.h5", "gives 2 dimensions where the next takes 4"),
        ("v.ark out.scp", "ark,scp:"),
        ("scores ark:out", "only 3 of the 4 pairs"),
        ("dense out", "--reco2utt"),
        ("trials out.h5", "--kind"),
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
