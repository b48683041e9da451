"""Models for and from other toolkits, with the parts that their files cannot hold."""

import json
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import JoinGroups
from daadapt.io.models import write_model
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


@pytest.fixture
def plda(rng):
    return random_plda(rng)


@pytest.fixture
def calibrated(rng, plda):
    write_task(rng.normal(size=(6, 6)))
    notes = {"adaptation": {"summary": ["Found 9 speakers.", "Moved the mean."]}}
    model = Model(plda, chain_of("SPN", rng), ScoringMode.KALDI, notes, shrinkage=0.25)
    model = replace(model, calibration=Calibration(0.4, -1.5), thresholds={1e-5: 7.5, 0.01: 2.0})
    write_model("m.h5", model)
    return model


@pytest.mark.parametrize("steps", ["SN", "SPN", "PSN", "SPSN", "NSN", "NSPN", "SNPSN"])
def test_pyannotes_formula_gives_our_scores(run, rng, plda, steps):
    vectors = rng.normal(size=(6, 6 if "P" in steps else 4))
    write_task(vectors)
    write_model("m.h5", Model(plda, chain_of(steps, rng)))
    run("convert", "--format=pyannote", "m.h5", "out")
    transform, arrays = dict(np.load("out/xvec_transform.npz")), dict(np.load("out/plda.npz"))
    inputs, outputs = np.sqrt(transform["lda"].shape)
    projected = inputs * unit(vectors - transform["mean1"]) @ transform["lda"]
    theirs = {name: arrays[name] for name in ("mu", "tr", "psi")}
    expected = joint_llr(Plda(*theirs.values()), outputs * unit(projected - transform["mean2"]))
    assert (arrays["psi"] > 0).all()
    assert_allclose(our_scores(run, "m.h5"), expected, atol=1e-4)
    np.savez("out/plda.npz", **theirs)  # as pyannote ships it
    run("convert", "out", "back.h5")
    assert_allclose(our_scores(run, "back.h5"), expected, atol=1e-4)


@pytest.mark.parametrize("steps", ["", "S", "SNP", "SPNSN", "NSNSN"])
def test_steps_that_pyannote_cannot_take_are_refused(fails, rng, plda, steps):
    write_model("m.h5", Model(plda, chain_of(steps, rng)))
    assert "pyannote" in fails("convert", "--format=pyannote", "m.h5", "out")
    assert not Path("out").exists()


@pytest.mark.usefixtures("calibrated")
@pytest.mark.parametrize("layout", ["kaldi", "pyannote"])
def test_an_export_comes_back_whole(run, layout):
    for _ in range(2):
        run("convert", "--format", layout, "m.h5", "out")
    run("convert", "out", "back.h5")
    assert_allclose(our_scores(run, "back.h5"), our_scores(run, "m.h5"), atol=1e-4)
    before, after = map(json.loads, run("info", "--json", "m.h5", "out").stdout.splitlines())
    for fact in ("thresholds", "calibrated", "training_shrinkage", "summary", "scoring"):
        assert after[fact] == before[fact]


@pytest.mark.usefixtures("calibrated")
def test_the_printed_kaldi_command_applies_the_calibration(run, fails, kaldi):
    kaldi(run("convert", "m.h5", "out").stdout)
    theirs = list(scores_in(Path("scores").read_text()).values())
    assert_allclose(theirs, our_scores(run, "m.h5"), 1e-4, 1e-4)
    assert json.loads(Path("out/calibration.json").read_text())["scale"] == 0.4
    twice = "--calibration=out/calibration.json", "out", "v.ark", "v.ark", "-"
    assert "another model" in fails("score-matrix", *twice)


@pytest.mark.parametrize("steps", ["", "SN", "NSPN", "SP"])
def test_the_printed_kaldi_command_joins_groups(run, kaldi, rng, plda, steps):
    write_task(rng.normal(size=(9, 6 if "P" in steps else 4)))
    joins = [JoinGroups(*rng.normal(size=(2, 4)) / 3, 0.1, -0.2, 0.7) for _ in range(2)]
    chain = (*chain_of(steps, rng), *joins)
    write_model("m.h5", Model(plda, chain, calibration=Calibration(0.4, -1.5)))
    kaldi(run("convert", "m.h5", "it's out").stdout)
    ours = our_scores(run, "m.h5")
    assert_allclose(list(scores_in(Path("scores").read_text()).values()), ours, 1e-4, 1e-4)
    assert_allclose(our_scores(run, "it's out"), ours, 1e-4, 1e-4)


def test_a_step_that_pyannote_lacks_is_not_dropped_in_silence(run, fails, calibrated):
    join = JoinGroups(np.ones(4), np.ones(4) / 4, 0, 0, 0.1)
    write_model("m.h5", replace(calibrated, chain=(*calibrated.chain, join)))
    assert "will score differently" in run("convert", "--format=pyannote", "m.h5", "out").stderr
    assert "no PLDA" in fails("convert", "--format=pyannote", "cosine", "other")


@pytest.mark.usefixtures("calibrated")
def test_info_gives_thresholds_and_what_adapt_did(run):
    ours, cosine = map(json.loads, run("info", "--json", "m.h5", "cosine").stdout.splitlines())
    assert list(ours["thresholds"].items()) == [("0.01", 2.0), ("0.00001", 7.5)]
    assert (ours["calibrated"], cosine["calibrated"], cosine["thresholds"]) == (True, False, {})
    text = run("info", "m.h5").stdout
    assert "\n    Found 9 speakers.\n    Moved the mean.\n" in text
    assert text.count("Found 9") == 1


def test_a_wespeaker_model_counts_enrolment_as_wespeaker_does(run, rng, plda):
    vectors, mean = rng.normal(size=(4, 4)), rng.normal(size=4).astype(np.float32)
    write_task(vectors)
    np.save("mean_vec.npy", mean)
    with h5py.File("theirs", "w") as file:
        file.update(mu=plda.mean, transform=plda.transform, psi=plda.psi, normalize_length=1)
    Path("spk2utt").write_text("ann u0 u1 u2\n")
    run("convert", "--mean=mean_vec.npy", "theirs", "m.h5")
    scored = run(
        *["score-matrix", "--spk2utt=spk2utt", "m.h5", "v.ark", "v.ark", "-", "-"], stdin="ann u3"
    )
    sides = 2 * unit(np.array([vectors[:3].mean(axis=0), vectors[3]]) - mean)
    enrol, test = 2 * unit((sides - plda.mean) @ plda.transform.T)
    share = plda.psi / (3 * plda.psi + 1)
    same = norm.logpdf(test, 3 * share * enrol, np.sqrt(1 + share))
    expected = (same - norm.logpdf(test, 0, np.sqrt(1 + plda.psi))).sum()
    assert scores_in(scored.stdout)["ann", "u3"] == pytest.approx(expected, abs=1e-4)
