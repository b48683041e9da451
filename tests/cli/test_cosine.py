"""`cosine` as a model."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from daadapt import Backend
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.io.trials import read_scores
from tests.synthetic import random_plda, write_set

VECTORS, COHORT = "eval/vectors.ark", "cohort/vectors.ark"


@pytest.fixture
def sets(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    vectors, cohort = rng.normal(1, size=(12, 7)), rng.normal(1, size=(40, 7))
    ids = write_set(tmp_path / "eval", vectors)
    write_set(tmp_path / "cohort", cohort, prefix="other")
    (tmp_path / "trials").write_text("".join(f"{a} {b}\n" for a in ids for b in ids))
    return vectors, cohort, ids


def cosines(first, second):
    return 1 - cdist(first, second, "cosine")


def scored(run, model, *options, trials="trials"):
    run("score-matrix", *options, model, VECTORS, VECTORS, trials, "scores")
    return read_scores("scores")[1]


def test_plain_centred_and_normalised_cosine_equal_their_formulas(run, sets):
    vectors, cohort, _ = sets
    assert_allclose(scored(run, "cosine"), cosines(vectors, vectors).flat, atol=1e-6)

    run("adapt", "--method=mean", "cosine", COHORT, "centred.h5")
    vectors, cohort = vectors - cohort.mean(axis=0), cohort - cohort.mean(axis=0)
    raw = cosines(vectors, vectors)
    assert_allclose(scored(run, "centred.h5"), raw.flat, atol=1e-6)

    top = np.sort(cosines(vectors, cohort))[:, -10:]
    by_row = (raw - top.mean(axis=1, keepdims=True)) / top.std(axis=1, keepdims=True)
    normalised = scored(run, "centred.h5", "--cohort", COHORT, "--cohort-top=10")
    assert_allclose(normalised, (by_row + by_row.T).ravel() / 2, rtol=1e-5)


def test_cosine_enrols_the_mean_vector(run, fails, sets, tmp_path):
    vectors, _, ids = sets
    (tmp_path / "spk2utt").write_text(f"ann {ids[0]} {ids[3]} {ids[4]}\n")
    (tmp_path / "one").write_text(f"ann {ids[7]}\n")
    expected = cosines([vectors[[0, 3, 4]].mean(axis=0)], vectors[[7]])[0]
    assert_allclose(scored(run, "cosine", "--spk2utt=spk2utt", trials="one"), expected, atol=1e-6)
    exact = ["--spk2utt=spk2utt", "--enrolment=exact"]
    assert "PLDA" in fails("score-matrix", *exact, "cosine", VECTORS, VECTORS, "one", "scores")


def test_cosine_takes_any_dimension_but_only_one(fails, sets, tmp_path, rng):
    write_set(tmp_path / "wide", rng.normal(size=(3, 9)))
    error = fails("score-matrix", "cosine", VECTORS, "wide/vectors.ark", "matrix.h5")
    assert "7 dimensions" in error
    assert not (tmp_path / "matrix.h5").exists()


def test_a_file_named_cosine_wins(run, sets, rng):
    back_end = Backend(Model(random_plda(rng, 7)))
    back_end.save("cosine")
    assert_allclose(scored(run, "cosine"), back_end.score(sets[0], sets[0]).flat, rtol=1e-5)


def test_plain_cosine_can_be_saved(sets):
    Backend.cosine().save("plain.h5")
    assert_allclose(Backend.load("plain.h5").score(*sets[:2]), cosines(*sets[:2]))


def test_a_stored_calibration_maps_every_score(sets, rng):
    plain = Model(random_plda(rng, 7))
    Backend(dataclasses.replace(plain, calibration=Calibration(0.3, -2))).save("calibrated.h5")
    vectors, speakers = sets[0], np.arange(12) % 5
    first, second = (
        one.score(one.enrol(vectors, speakers, exact=True), vectors)
        for one in (Backend(plain), Backend.load("calibrated.h5"))
    )
    assert_allclose(0.3 * first - 2, second)
