import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import adjusted_rand_score

from daadapt.backend.model import Plda
from daadapt.backend.preprocessing import with_length
from daadapt.cluster import gap
from daadapt.cluster.gibbs import _draw, redraw_labels
from tests.synthetic import density_ratio, draw


def diagonal_plda(psi):
    return Plda(np.zeros(len(psi)), np.eye(len(psi)), psi)


def test_draws_follow_the_joint_gaussian_posterior(rng):
    plda = diagonal_plda(np.array([1.0, 0.5, 0.2]))
    z, labels = draw(rng, plda, [3, 1, 4, 2])
    dice = (np.arange(2000) + 0.5) / 2000
    for row in 0, 3:  # one with companions, and one that is alone
        others = [np.flatnonzero((labels == c) & (np.arange(10) != row)) for c in range(4)]
        log_odds = [
            np.log(len(rows)) + density_ratio(plda, z[rows], z[row]) / 1.5 if len(rows) else 0
            for rows in others
        ]
        drawn = _draw(z, plda.psi, labels, np.full(2000, row), 1.5, dice)
        assert_allclose(np.bincount(drawn, minlength=4) / 2000, softmax(log_odds), atol=1e-3)


def test_the_gap_finds_the_speakers_and_nothing_without_them(rng):
    plda = diagonal_plda(np.full(40, 1.5))
    z, speakers = draw(rng, plda, [8] * 60)
    labels, clear = gap.gap_clusters(with_length(z), rng)
    assert adjusted_rand_score(speakers, labels) > 0.9
    _, unclear = gap.gap_clusters(with_length(draw(rng, plda, [1] * 480)[0]), rng)
    assert unclear < 0.01 < 0.1 < clear


def test_sweeps_join_speakers_that_the_parts_split(rng, monkeypatch):
    monkeypatch.setattr(gap, "MOST_POINTS_A_PART", 200)
    plda = diagonal_plda(np.full(40, 1.5))
    z, speakers = draw(rng, plda, [10] * 80)
    labels, _ = gap.gap_clusters(with_length(z), rng)
    assert adjusted_rand_score(speakers, labels) < 0.85
    for _ in range(12):
        labels = redraw_labels(z, plda.psi, labels, 1.6, rng)
    assert adjusted_rand_score(speakers, labels) > 0.9
