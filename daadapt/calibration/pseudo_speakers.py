"""Calibration without labels, for scores of any shape: clusters stand in for the key.

Clusters are made of the pairs that score highest, so a map fitted to them as they are is too sure
of itself, the more so the worse the scores. Each utterance is therefore taken out of its cluster
and shared among all clusters by its posterior under that map, and the map is fitted again. Where
the clusters are clear, this changes nothing. Doing it more than once makes the map too timid.
"""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.affine import Calibration
from daadapt.calibration.logistic import ScoreClass, fit_classes
from daadapt.calibration.square import off_diagonal
from daadapt.errors import DaadaptError

BINS = 1024


class Evidence:
    """The least that a map is learned from."""

    clusters = 5  # fewer are more often genders or channels than speakers
    target_pairs = 50


def fit_pseudo_speakers(scores: Floats, labels: Ints, prior: float = 0.5) -> Calibration:
    """`scores` holds the first utterances against all. `labels` numbers their clusters from 0."""
    sizes = np.bincount(labels)
    if len(sizes) < Evidence.clusters or sizes @ (sizes - 1) < 2 * Evidence.target_pairs:
        raise DaadaptError(
            f"the {len(labels)} utterances fall into {len(sizes)} clusters, which is too little to "
            "learn from; give a set that has dozens of speakers with several utterances each"
        )
    is_pair = off_diagonal(scores)
    pair_scores = scores[is_pair]
    low, width = pair_scores.min(), np.ptp(pair_scores) / BINS
    if not width:
        raise DaadaptError("the scores are constant; check the step that made them")
    bins = np.rint((pair_scores - low) / width).astype(np.intp)
    centres, totals = low + width * np.arange(BINS + 1), np.bincount(bins)

    def fit(membership: Floats, prior: float) -> Calibration:
        targets = np.bincount(bins, membership[:, labels][is_pair]).astype(float)
        nontargets = ScoreClass.of_bins(centres, totals - targets)
        return fit_classes(ScoreClass.of_bins(centres, targets), nontargets, prior)

    is_own = labels[: len(scores), None] == np.arange(len(sizes))
    too_sure = fit(is_own.astype(float), 0.5)
    return fit(_posteriors(np.where(is_pair, scores, 0), labels, is_own, too_sure), prior)


def _posteriors(scores: Floats, labels: Ints, is_own: Bools, calibration: Calibration) -> Floats:
    """Of each row's cluster, with the row itself left out. A cluster's prior is its size."""
    _, sizes, sums = sum_by_label(scores.T, labels)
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
