"""The parts of adapt's clustering: sweeps and the search."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from daadapt.backend.model import Plda
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.gibbs import Sweeps
from daadapt.cluster.search import Effort, best_matches, nearest_others, neighbour_groups
from tests.synthetic import density_ratio, draw

INEXACT = Effort(targets=40, cell_size=5)


def diagonal_plda(psi):
    return Plda(np.zeros(len(psi)), np.eye(len(psi)), psi)


@pytest.mark.parametrize("row", [0, 3])  # one with companions, and one that is alone
def test_draws_follow_the_joint_gaussian_posterior(rng, row):
    plda = diagonal_plda(np.array([1.0, 0.5, 0.2]))
    z, labels = draw(rng, plda, [3, 1, 4, 2])
    others = [np.flatnonzero((labels == c) & (np.arange(10) != row)) for c in range(4)]
    log_odds = [
        np.log(len(rows)) + density_ratio(plda, z[rows], z[row]) / 1.5 if len(rows) else 0
        for rows in others
    ]
    expected = softmax(log_odds if row == 3 else [*log_odds, 0])[labels[row]]
    assert_allclose(Sweeps(z, plda.psi, labels, 1, Effort()).posteriors(1.5)[row], expected)

    drawn = []
    for _ in range(150):
        sweeps = Sweeps(z, plda.psi, labels, 1.5, Effort())
        sweeps.sweep(np.array([row]), rng)
        drawn.append(labels[sweeps.labels[row]])
    assert_allclose(np.bincount(drawn, minlength=4) / 150, softmax(log_odds), atol=0.1)


def test_a_small_search_is_exact_and_a_large_one_finds_most(rng):
    targets, offsets = rng.normal(size=(300, 12)), 0.3 * rng.normal(size=300)
    queries = targets[rng.integers(300, size=500)] + 0.3 * rng.normal(size=(500, 12))
    expected = np.argsort(-(queries @ targets.T + offsets))[:, :4]
    assert_array_equal(best_matches(queries, targets, 4, Effort(), offsets), expected)
    found = best_matches(queries, targets, 4, INEXACT, offsets)
    assert np.mean(found[:, 0] == expected[:, 0]) > 0.85
    assert_array_equal(best_matches(queries[:1], targets[:2], 4, Effort())[0, 2:], -1)


@pytest.mark.parametrize("effort", [Effort(), INEXACT])
def test_sweeps_join_the_fragments_that_neighbours_leave(rng, effort):
    plda = diagonal_plda(np.full(40, 1.5))
    z, speakers = draw(rng, plda, [10] * 80)
    labels = neighbour_groups(nearest_others(with_length(z), 2, effort))
    assert adjusted_rand_score(speakers, labels) < 0.7
    for _ in range(4):
        sweeps = Sweeps(z, plda.psi, labels, 1.6, effort)
        for _ in range(4):
            sweeps.sweep(np.arange(len(z)), rng)
        labels = sweeps.labels
    assert adjusted_rand_score(speakers, labels) > 0.85
