from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.backend import scorer as scoring
from daadapt.backend.affine import Calibration
from daadapt.backend.factors import cosine_factors, plda_factors, plda_vectors
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.normalisation import CohortStats, normalise_blocks, normalise_trials
from daadapt.backend.scorer import score_blocks, score_sides
from daadapt.backend.sides import Side
from daadapt.errors import DaadaptError
from daadapt.plda.scoring import score_trials
from tests.synthetic import density_ratio, draw, random_plda


@pytest.mark.parametrize("rank", [None, 2])
def test_every_way_to_score_gives_the_joint_density_ratio(rng, rank):
    model = Model(random_plda(rng, 5, rank))
    vectors, _ = draw(rng, model.plda, [2, 2, 2])
    expected = np.array([[density_ratio(model.plda, a, b) for b in vectors] for a in vectors])
    rows, columns = np.indices(expected.shape).reshape(2, -1)
    factors, side = plda_factors(model, vectors), Side.of(model, vectors)
    assert_allclose(factors.scores(factors), expected, atol=1e-9)
    assert_allclose(score_trials(model, vectors, vectors, rows, columns), expected.flat, atol=1e-9)
    assert_allclose(np.vstack(list(score_blocks(model, side, side))), expected, atol=1e-4)


def test_exact_enrolment_is_the_joint_density_ratio(rng):
    model = Model(random_plda(rng, 4))
    members, speakers = draw(rng, model.plda, [3, 1, 20])
    test, _ = draw(rng, model.plda, [1, 1])
    expected = [
        [density_ratio(model.plda, members[speakers == s], t) for t in test] for s in range(3)
    ]
    sides = Side.enrolled(model, members, speakers, exact=True), Side.of(model, test)
    rows, columns = np.indices((3, 2)).reshape(2, -1)
    assert_allclose(score_sides(model, *sides, rows, columns), np.ravel(expected), atol=1e-8)
    assert_allclose(np.vstack(list(score_blocks(model, *sides))), expected, atol=1e-4)


@pytest.mark.parametrize("num_trials", [50, 60_000])
@pytest.mark.parametrize("mode", list(ScoringMode))
def test_sparse_and_dense_trials_agree_with_the_matrix(rng, monkeypatch, num_trials, mode):
    monkeypatch.setattr(scoring, "SCORES_PER_BLOCK", 5000)
    model = Model(random_plda(rng, 6), scoring=mode)
    enrol, test = rng.normal(size=(300, 6)), rng.normal(size=(200, 6))
    rows, columns = rng.integers(300, size=num_trials), rng.integers(200, size=num_trials)
    matrix = plda_factors(model, enrol).scores(plda_factors(model, test))
    scores = score_trials(model, enrol, test, rows, columns)
    assert_allclose(scores, matrix[rows, columns], atol=1e-9)
    assert_allclose(score_trials(model, test, enrol, columns, rows), scores, atol=1e-9)


def test_plda_vectors_are_posterior_means(rng):
    plda = random_plda(rng, 6, rank=3)
    vectors, _ = draw(rng, plda, [1] * 8)
    variances, axes = np.linalg.eigh(plda.between_cov)
    loadings = axes[:, -3:] * np.sqrt(variances[-3:])
    projected = loadings.T @ np.linalg.inv(plda.within_cov)
    posteriors = np.linalg.solve(
        np.eye(3) + projected @ loadings, projected @ (vectors - plda.mean).T
    )
    ours = plda_vectors(Model(plda), vectors)
    assert_allclose(ours @ ours.T, posteriors.T @ posteriors, atol=1e-9)  # equal up to a rotation


def test_cosine_factors():
    factors = cosine_factors(np.array([[3.0, 4.0], [0.0, 2.0]]))
    assert_allclose(factors.scores(factors), [[1, 0.8], [0.8, 1]])


def test_a_wrong_dimension_names_both_sizes(rng):
    with pytest.raises(DaadaptError, match=r"have 7 dimensions .* takes 4"):
        plda_factors(Model(random_plda(rng, 4)), np.ones((2, 7)))


@pytest.mark.parametrize("top", [None, 7, 1000])
def test_s_norm_equals_its_definition(rng, monkeypatch, top):
    monkeypatch.setattr(scoring, "SCORES_PER_BLOCK", 60)
    model = Model(random_plda(rng, 4))
    enrol, test, cohort = (rng.normal(size=(size, 4)) for size in (9, 11, 30))

    def raw(a, b):
        return plda_factors(model, a).scores(plda_factors(model, b))

    def standard(vector, score):
        best = np.sort(raw(vector[None], cohort)[0])[::-1][:top]
        return (score - best.mean()) / best.std()

    scores = raw(enrol, test)
    expected = [
        [(standard(a, scores[i, j]) + standard(b, scores[i, j])) / 2 for j, b in enumerate(test)]
        for i, a in enumerate(enrol)
    ]
    sides = Side.of(model, enrol), Side.of(model, test)
    stats = [CohortStats.of(model, side, Side.of(model, cohort), top) for side in sides]
    in_blocks = np.vstack(list(normalise_blocks(score_blocks(model, *sides), *stats)))
    assert_allclose(in_blocks, expected, atol=1e-3)
    assert_allclose(
        normalise_trials(scores, *stats, *np.indices(scores.shape)), expected, atol=1e-3
    )


def test_a_replaced_plda_takes_the_calibration_and_thresholds_with_it(rng):
    model = Model(random_plda(rng, 4), calibration=Calibration(2, 1), thresholds={0.01: 3})
    assert replace(model, shrinkage=0.5).is_calibrated
    other = replace(model, plda=random_plda(rng, 4))
    assert (other.calibration, other.thresholds) == (None, {})
    again = replace(model, plda=other.plda, calibration=Calibration(3, 0))
    assert (again.calibration, again.thresholds) == (Calibration(3, 0), {})
