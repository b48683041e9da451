"""Calibration without labels, for scores of any shape: clusters stand in for the key.

Clusters are made of the pairs that score highest, so a map fitted to them as they are is too sure
of itself, the more so the worse the scores. Each utterance is therefore taken out of its cluster
and shared among all clusters by its posterior under the current map, and the map is fitted again.
Where the clusters are clear, this changes nothing.
"""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.affine import Calibration
from daadapt.calibration.logistic import ScoreClass, fit_classes
from daadapt.errors import DaadaptError

BINS = 1024
ROUNDS = 1
FEWEST_CLUSTERS = 5  # fewer are more often genders or channels than speakers
FEWEST_PAIRS = 50


def fit_pseudo_speakers(
    scores: Floats, rows: Ints, labels: Ints, prior: float = 0.5
) -> Calibration:
    """`scores` holds the utterances `rows` against all utterances, which `labels` clusters."""
    is_pair = rows[:, None] != np.arange(len(labels))
    _, sizes, sums = sum_by_label(np.where(is_pair, scores, 0).T, labels)
    if len(sizes) < FEWEST_CLUSTERS or sizes @ (sizes - 1) < 2 * FEWEST_PAIRS:
        raise DaadaptError(
            f"the {len(labels)} utterances fall into {len(sizes)} clusters, which is too little to "
            "learn from; score a set that has dozens of speakers with several utterances each"
        )
    pair_scores = scores[is_pair]
    low, width = pair_scores.min(), np.ptp(pair_scores) / BINS
    if not width:
        raise DaadaptError("the scores are constant; check the step that made them")
    is_own = labels[rows, None] == np.arange(len(sizes))
    others = sizes - is_own  # how many utterances each cluster has besides the row's own
    means = sums.T / np.maximum(others, 1)
    # A mean of n scores with this correlation is as precise as `evidence` independent ones.
    correlation = _correlation_within_clusters(scores, means, labels, is_own)
    evidence = others / (1 + correlation * np.maximum(others - 1, 0))

    bins = np.rint((pair_scores - low) / width).astype(np.intp)
    centres = low + width * np.arange(BINS + 1)
    totals = np.bincount(bins)

    def fit(membership: Floats, prior: float) -> Calibration:
        targets = np.bincount(bins, membership[:, labels][is_pair]).astype(float)
        nontargets = ScoreClass.of_bins(centres, totals - targets)
        return fit_classes(ScoreClass.of_bins(centres, targets), nontargets, prior)

    membership = is_own.astype(float)
    for _ in range(ROUNDS):
        # A cluster's prior is its size.
        log_odds = np.where(others > 0, evidence * fit(membership, 0.5)(means), -np.inf)
        membership = others * np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        membership /= membership.sum(axis=1, keepdims=True)
    return fit(membership, prior)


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
