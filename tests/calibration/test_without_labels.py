"""Simulated pools that mislead clustering. Each must give a good map or a refusal."""

import json

import numpy as np
import pytest

from daadapt import Backend
from daadapt.adapt.self_calibration import calibrate_scores, calibrate_vectors
from daadapt.calibration.logistic import fit_logistic
from daadapt.calibration.square import PairScores, SquareScores
from daadapt.errors import DaadaptError
from tests.synthetic import write_set

DIM = 40


def speech(rng, speakers, each):
    """Two genders, and an EER of a few per cent."""
    voices = rng.standard_normal((speakers, DIM)) * np.linspace(1.4, 0.8, DIM)
    voices[:, 0] += np.resize([2, -2], speakers)
    labels = np.repeat(np.arange(speakers), each)
    return voices[labels] + rng.standard_normal((len(labels), DIM)), labels


def segments(rng, vectors, noise, each=8):
    repeated = np.repeat(vectors, each, axis=0)
    return repeated + noise * rng.standard_normal(repeated.shape)


@pytest.fixture(scope="module")
def plda():
    return Backend.train(*speech(np.random.default_rng(1), 300, 6), shrinkage=0)


def excess_cllr(back_end, calibration, **s_norm):
    """On new speakers, over the best map's."""
    vectors, labels = speech(np.random.default_rng(2), 100, 6)
    pairs = np.triu_indices(len(labels), 1)
    scores = back_end.score(vectors, vectors, **s_norm)[pairs]
    is_target = (labels[:, None] == labels)[pairs]

    def cllr(llrs):
        losses = np.logaddexp(0, -llrs[is_target]), np.logaddexp(0, llrs[~is_target])
        return (losses[0].mean() + losses[1].mean()) / np.log(4)

    return cllr(calibration(scores)) - cllr(fit_logistic(scores, is_target)(scores))


def learned(form, back_end, pool, **s_norm):
    if form == "vectors":
        return calibrate_vectors(back_end.model, pool, **s_norm).calibration
    scores = back_end.score(pool, pool, **s_norm)
    square = SquareScores(lambda: [scores], np.arange(len(pool))) if form == "matrix" else None
    pairs = PairScores([scores[np.triu_indices(len(pool), 1)]], len(pool), square)
    return calibrate_scores(pairs).calibration


POOLS = {
    "tidy": lambda rng: speech(rng, 80, 8)[0],
    "twice": lambda rng: segments(rng, speech(rng, 70, 5)[0], 0, each=2),
    "segments": lambda rng: segments(rng, speech(rng, 60, 4)[0], 0.3, each=4),
    "strangers": lambda rng: speech(rng, 400, 1)[0],
    "strangers twice": lambda rng: segments(rng, speech(rng, 300, 1)[0], 0, each=2),
    "one recording each": lambda rng: segments(rng, speech(rng, 80, 1)[0], 0.6),
}


@pytest.mark.parametrize("form", ["vectors", "matrix"])
@pytest.mark.parametrize("pool", ["tidy", "twice"])
def test_speakers_are_found_above_copies(rng, plda, form, pool):
    assert excess_cllr(plda, learned(form, plda, POOLS[pool](rng))) < 0.05


@pytest.mark.parametrize("form", ["vectors", "matrix", "list"])
@pytest.mark.parametrize("pool", ["strangers", "strangers twice", "one recording each"])
@pytest.mark.parametrize("is_cosine", [False, True])
def test_a_pool_in_which_no_speaker_recurs_is_refused(rng, plda, form, pool, is_cosine):
    with pytest.raises(DaadaptError, match="--key"):
        learned(form, Backend.cosine() if is_cosine else plda, POOLS[pool](rng))


def test_segments_of_recordings_are_refused(rng, plda):
    with pytest.raises(DaadaptError, match="segments of one recording"):
        learned("vectors", plda, POOLS["segments"](rng))


@pytest.mark.parametrize("noise", [0, 0.6])
def test_tied_gaussians_do_not_take_copies_or_segments_for_targets(rng, noise):
    vectors = 0.5 * rng.standard_normal((60, 1, 200)) + rng.standard_normal((60, 3, 200))
    with pytest.raises(DaadaptError, match="copies, or segments"):
        learned("list", Backend.cosine(), segments(rng, vectors.reshape(-1, 200), noise))


def test_tied_gaussians_do_not_take_genders_for_speakers(rng):
    genders = np.arange(300) % 2
    scores = 5 * (genders[:, None] == genders) + rng.standard_normal((300, 300))
    with pytest.raises(DaadaptError, match="such as genders"):
        calibrate_scores(PairScores([scores[np.triu_indices(300, 1)]], 300))


def test_a_pool_as_its_own_cohort(rng, plda):
    pool, strangers = POOLS["tidy"](rng), POOLS["strangers"](rng)
    rounded = pool[::-1].round(3)
    for form, cohort in [("vectors", rounded), ("vectors", strangers), ("matrix", strangers)]:
        s_norm = {"cohort": cohort, "cohort_top": 40}
        assert excess_cllr(plda, learned(form, plda, pool, **s_norm), **s_norm) < 0.08
    with pytest.raises(DaadaptError, match="its own cohort"):
        learned("matrix", plda, pool, cohort=pool, cohort_top=40)


def test_the_order_of_the_vectors_does_not_matter(rng, plda):
    pool = POOLS["twice"](rng)
    assert learned("vectors", plda, rng.permutation(pool)) == learned("vectors", plda, pool)


def test_a_model_keeps_its_own_map_on_its_own_pool_only(run, rng, plda, tmp_path):
    for name in ("pool", "other"):
        write_set(tmp_path / name, POOLS["tidy"](rng))
    plda.save(tmp_path / "plda.h5")
    run("adapt", tmp_path / "plda.h5", tmp_path / "pool/vectors.ark", tmp_path / "adapted.h5")
    for name, is_own in [("pool", True), ("other", False)]:
        inputs = "--model", tmp_path / "adapted.h5", tmp_path / name / "vectors.ark"
        fields = json.loads(run("calibrate", *inputs, "-").stdout)
        assert ((fields["scale"], fields["offset"]) == (1, 0)) == is_own
