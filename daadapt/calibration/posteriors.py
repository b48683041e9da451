"""How likely each utterance is to belong to each cluster, judged from its scores alone."""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.affine import Calibration
from daadapt.calibration.square import off_diagonal


def cluster_posteriors(scores: Floats, labels: Ints, calibration: Calibration) -> Floats:
    """`scores` holds the first utterances against all, and `labels` numbers clusters from 0.

    Each row's own utterance is left out. A cluster's prior is its size.
    """
    if not labels.any():
        return np.ones((len(scores), 1))
    scores = np.where(off_diagonal(scores), scores, 0)
    _, sizes, sums = sum_by_label(scores.T, labels)
    is_own = labels[: len(scores), None] == np.arange(len(sizes))
    others = sizes - is_own
    means = sums.T / np.maximum(others, 1)
    # A mean of n scores with this correlation is as precise as `evidence` independent ones.
    correlation = _correlation_within_clusters(scores, means, labels, is_own)
    evidence = others / (1 + correlation * np.maximum(others - 1, 0))
    log_odds = np.where(others > 0, evidence * calibration(means), -np.inf)
    odds = others * np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    posteriors: Floats = odds / odds.sum(axis=1, keepdims=True)
    return posteriors


def _correlation_within_clusters(
    scores: Floats, means: Floats, labels: Ints, is_own: Bools
) -> float:
    """How alike an utterance's scores against two members of another cluster are, from 0 to 1."""
    is_foreign = ~is_own[:, labels]
    row_means = scores.mean(axis=1, keepdims=True, where=is_foreign, dtype=float)
    total = np.square(scores - row_means).mean(where=is_foreign)
    degrees_of_freedom = is_foreign.sum() - (~is_own).sum()
    within = np.square(scores - means[:, labels]).sum(where=is_foreign) / degrees_of_freedom
    return float(np.clip(1 - within / total, 0, 1)) if total else 1.0
