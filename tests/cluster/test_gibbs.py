"""The parts of adapt's clustering: sweeps, the gap, the search and merges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from daadapt.backend.model import Plda
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.gap import gap_clusters
from daadapt.cluster.gibbs import Sweeps
from daadapt.cluster.merging import Merger, Merging
from daadapt.cluster.search import Effort, best_matches, first_neighbour_clusters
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


def test_the_gap_finds_the_speakers_and_nothing_without_them(rng):
    plda = diagonal_plda(np.full(40, 1.5))
    z, speakers = draw(rng, plda, [8] * 60)
    labels, clear = gap_clusters(with_length(z), rng)
    assert adjusted_rand_score(speakers, labels) > 0.9
    _, unclear = gap_clusters(with_length(draw(rng, plda, [1] * 480)[0]), rng)
    assert unclear < 0.01 < 0.1 < clear


def test_a_small_search_is_exact_and_a_large_one_finds_most(rng):
    targets, offsets = rng.normal(size=(300, 12)), 0.3 * rng.normal(size=300)
    queries = targets[rng.integers(300, size=500)] + 0.3 * rng.normal(size=(500, 12))
    expected = np.argsort(-(queries @ targets.T + offsets))[:, :4]
    assert_array_equal(best_matches(queries, targets, 4, Effort(), offsets), expected)
    found = best_matches(queries, targets, 4, INEXACT, offsets)
    assert np.mean(found[:, 0] == expected[:, 0]) > 0.85
    assert_array_equal(best_matches(queries[:1], targets[:2], 4, Effort())[0, 2:], -1)


@pytest.mark.parametrize("effort", [Effort(), INEXACT])
def test_sweeps_join_the_fragments_that_first_neighbours_leave(rng, effort):
    plda = diagonal_plda(np.full(40, 1.5))
    z, speakers = draw(rng, plda, [10] * 80)
    labels = first_neighbour_clusters(with_length(z), effort)
    assert adjusted_rand_score(speakers, labels) < 0.7
    for _ in range(4):
        sweeps = Sweeps(z, plda.psi, labels, 1.6, effort)
        for _ in range(4):
            sweeps.sweep(np.arange(len(z)), rng)
        labels = sweeps.labels
    assert adjusted_rand_score(speakers, labels) > 0.85


@pytest.mark.parametrize("are_pinned", [False, True])
def test_a_speakers_moods_merge_unless_they_are_labelled_apart(rng, are_pinned):
    speakers, moods = np.arange(960) // 16, np.arange(960) // 8
    points = rng.normal(size=(60, 100))[speakers] + 0.5 * rng.normal(size=(120, 100))[moods]
    points += rng.normal(size=points.shape)
    points -= points.mean(axis=0)
    merger = Merger(points, np.cov(points.T), np.full(960, are_pinned), Merging())
    rivals = np.column_stack([np.arange(960) ^ 8, rng.permutation(960)])
    merged = merger.merged(moods, rivals)
    assert adjusted_rand_score(moods if are_pinned else speakers, merged) > 0.98
