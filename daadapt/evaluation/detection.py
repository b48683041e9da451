"""Detection metrics. A higher score favours the target; one at the threshold is accepted.

Tied scores are never split: they move the ROC along a diagonal. Actual costs and Cllr take the
scores as natural-log likelihood ratios.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation.settings import Cost


@dataclass(frozen=True)
class Roc:
    """The corners of the ROC, from accepting every trial to rejecting every trial."""

    p_miss: Floats
    p_fa: Floats

    @staticmethod
    def from_scores(scores: Floats, is_target: Bools) -> Roc:
        return SortedScores.split(scores, is_target).tally().roc

    @property
    def eer(self) -> float:
        """The error rate where the curve crosses p_miss = p_fa, interpolated."""
        gaps = self.p_miss - self.p_fa
        after = int(np.searchsorted(gaps, 0))
        segment = slice(after - 1, after + 1)
        return float(np.interp(0, gaps[segment], self.p_miss[segment]))

    @property
    def rocch_eer(self) -> float:
        return self.hull.eer

    def min_dcf(self, prior: float, c_miss: float = 1.0, c_fa: float = 1.0) -> float:
        return float(Cost(prior, c_miss, c_fa).normalised(self.hull.p_miss, self.hull.p_fa).min())

    @property
    def min_cllr(self) -> float:
        """Cllr after the best monotone calibration: each edge of the hull is one bin of PAV."""
        shares = np.abs(np.diff([self.hull.p_miss, self.hull.p_fa]))
        shares = shares[:, shares.all(axis=0)]  # a bin of one class costs nothing
        return float((shares * np.log2(shares.sum(axis=0) / shares)).sum() / 2)

    @cached_property
    def hull(self) -> Roc:
        """The convex hull: what mixing two thresholds at random can reach."""
        corners = _lower_hull(self.p_miss, self.p_fa)
        return Roc(self.p_miss[corners], self.p_fa[corners])


@dataclass(frozen=True)
class SortedScores:
    """Each class's scores, ascending, and all that does not depend on the trials' weights."""

    targets: Floats
    nontargets: Floats

    @staticmethod
    def split(scores: Floats, is_target: Bools) -> SortedScores:
        scores, is_target = np.asarray(scores, np.float64), np.asarray(is_target, bool)
        if is_target.all() or not is_target.any():
            raise DaadaptError("detection metrics need both target and non-target trials")
        if not np.isfinite(scores).all():
            raise DaadaptError("detection metrics need finite scores")
        return SortedScores(np.sort(scores[is_target]), np.sort(scores[~is_target]))

    def tally(self) -> Tally:
        """Counts each trial once."""
        return Tally(self, np.ones(len(self.targets), int), np.ones(len(self.nontargets), int))

    @cached_property
    def rejected_at_corners(self) -> tuple[Ints, Ints]:
        """How many of each class lie under a threshold just below and above each target score.

        Between those thresholds only false alarms change, so the ROC has no other corners.
        """
        starts = np.flatnonzero(np.r_[True, self.targets[1:] != self.targets[:-1]])
        levels = self.targets[starts]
        below = np.searchsorted(self.nontargets, levels, "left")
        above = np.searchsorted(self.nontargets, levels, "right")
        return (
            np.repeat(np.r_[starts, len(self.targets)], 2),
            np.r_[0, np.column_stack([below, above]).ravel(), len(self.nontargets)],
        )

    @cached_property
    def log_losses(self) -> tuple[Floats, Floats]:
        return softplus(-self.targets), softplus(self.nontargets)


@dataclass(frozen=True)
class Tally:
    """Sorted scores with a weight on each, from which every metric follows without a sort."""

    scores: SortedScores
    target_weights: Ints | Floats
    nontarget_weights: Ints | Floats

    @property
    def has_both_classes(self) -> bool:
        return all(running[-1] > 0 for running in self._running_weights)

    @cached_property
    def roc(self) -> Roc:
        return Roc(*self.error_rates(*self.scores.rejected_at_corners))

    @property
    def cllr(self) -> float:
        """The mean log loss at even odds, in bits."""
        weights = (self.target_weights, self.nontarget_weights)
        classes = zip(self.scores.log_losses, weights, self._running_weights, strict=True)
        means = [losses @ (weight / running[-1]) for losses, weight, running in classes]
        return float(sum(mean / (2 * np.log(2)) for mean in means))

    def act_dcf(self, cost: Cost) -> float:
        """The normalised cost of deciding at Bayes' threshold."""
        return float(cost.normalised(*np.array(self.error_rates_at(cost.threshold))))

    def error_rates_at(self, threshold: float) -> tuple[float, float]:
        """The miss rate and the false-alarm rate."""
        targets = self.scores.targets.searchsorted([threshold])
        p_miss, p_fa = self.error_rates(targets, self.scores.nontargets.searchsorted([threshold]))
        return p_miss.item(), p_fa.item()

    def error_rates(self, rejected_targets: Ints, rejected_others: Ints) -> tuple[Floats, Floats]:
        """The same when so many of the lowest scores of each class are rejected."""
        targets, others = self._running_weights
        return (
            targets[rejected_targets] / targets[-1],
            (others[-1] - others[rejected_others]) / others[-1],
        )

    @cached_property
    def _running_weights(self) -> list[Floats]:
        weights = (self.target_weights, self.nontarget_weights)
        return [np.cumulative_sum(weight, include_initial=True) for weight in weights]


def softplus(values: Floats) -> Floats:
    """log(1 + exp(x)), several times faster than np.logaddexp."""
    softened: Floats = np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
    return softened


def _lower_hull(x: Floats, y: Floats) -> Ints:
    """The vertices of the lower convex hull of a staircase that runs down to the right."""
    kept = np.flatnonzero(np.r_[True, (np.diff(x) != 0) | (np.diff(y) != 0)])
    # A point where the path does not turn left is no vertex; a pass drops about half of them.
    while True:
        dx, dy = np.diff(x[kept]), np.diff(y[kept])
        turns_left = np.r_[True, dx[:-1] * dy[1:] > dy[:-1] * dx[1:], True]
        kept = kept[np.flatnonzero(turns_left)]
        if len(kept) > 0.9 * len(turns_left):
            break
    # Andrew's scan finishes in linear time, however few points the passes would go on to drop.
    hull: list[tuple[float, float, int]] = []
    for x2, y2, index in zip(x[kept].tolist(), y[kept].tolist(), kept.tolist(), strict=True):
        while len(hull) > 1:
            (x0, y0, _), (x1, y1, _) = hull[-2:]
            if (x1 - x0) * (y2 - y1) > (y1 - y0) * (x2 - x1):
                break
            hull.pop()
        hull.append((x2, y2, index))
    return np.array([index for _, _, index in hull])
