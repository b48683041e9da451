"""Calibration from labelled scores, by prior-weighted logistic regression."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, blocks
from daadapt.backend.affine import Calibration
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import bayes_threshold, softplus
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

MOST_STEPS = 200
SCORES_PER_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class ScoreClass:
    """The targets or the non-targets: scores, and how many trials each stands for."""

    scores: Floats
    counts: Floats

    @classmethod
    def of(cls, scores: Floats) -> Self:
        return cls(scores, np.broadcast_to(1.0, scores.shape))

    @classmethod
    def of_bins(cls, centres: Floats, counts: Floats) -> Self:
        return cls(centres[counts > 0], counts[counts > 0])


@dataclass(frozen=True, eq=False)
class _Part:
    """A block of one class, with the weight of a trial and the class's label."""

    scores: Floats
    counts: Floats
    share: float
    label: float

    def sums(self, line: Floats, centre: float, gap: float) -> Floats:
        """Its terms of the loss, the gradient and the Hessian, in one row."""
        x = np.subtract(self.scores, centre, dtype=np.float64) / gap
        weight, odds = self.share * self.counts, line[0] * x + line[1]
        softened = softplus(odds)
        posterior = np.exp(odds - softened)
        slope = weight * (posterior - self.label)
        curvature = weight * posterior * (1 - posterior)
        loss, cross = weight @ (softened - self.label * odds), curvature @ x
        hessian = curvature @ (x * x), cross, cross, curvature.sum()
        return np.array([loss, slope @ x, slope.sum(), *hessian])


def fit_logistic(scores: Floats, is_target: Bools, prior: float = 0.5) -> Calibration:
    """The map with the least cross-entropy when targets have this prior; 0.5 minimises Cllr."""
    if is_target.all() or not is_target.any():
        raise DaadaptError("calibration needs both target and non-target trials")
    if scores[is_target].min() >= scores[~is_target].max():
        log.warning("the two classes do not overlap, so only the number of trials limits the scale")
    return fit_classes(ScoreClass.of(scores[is_target]), ScoreClass.of(scores[~is_target]), prior)


def fit_classes(targets: ScoreClass, nontargets: ScoreClass, prior: float) -> Calibration:
    """`fit_logistic` for weighted scores."""
    high, low = (float(np.average(c.scores, weights=c.counts)) for c in (targets, nontargets))
    if targets.scores.max() <= nontargets.scores.min() or high <= low:
        raise DaadaptError(
            f"targets score {high:.4g} on average and non-targets {low:.4g}; check the labels, "
            "and that a higher score means more alike"
        )
    centre, gap = (high + low) / 2, high - low
    totals = [float(c.counts.sum()) for c in (targets, nontargets)]
    doubt = 0.0
    if targets.scores.min() >= nontargets.scores.max():
        # The best scale is infinite at any prior. But by Laplace's rule of succession, n trials
        # without an error leave a chance of 1 / (n + 2) that the next is wrong.
        prior, doubt = 0.5, 1 / (min(totals) + 2)
    parts = [
        _Part(members.scores[block], members.counts[block], share, label)
        for members, share, label in (
            (targets, prior / totals[0], 1 - doubt),
            (nontargets, (1 - prior) / totals[1], doubt),
        )
        for block in blocks(len(members.scores), SCORES_PER_BLOCK)
    ]

    def derivatives(line: Floats) -> tuple[float, Floats, Floats]:
        """Loss, gradient and Hessian, for log odds = line . (standardised score, 1)."""
        sums = np.sum(list(parallel_map(lambda part: part.sums(line, centre, gap), parts)), axis=0)
        return float(sums[0]), sums[1:3], sums[3:].reshape(2, 2)

    line = np.array([0.0, -bayes_threshold(prior)])
    loss, gradient, hessian = derivatives(line)
    reach = 1.0
    for _ in range(MOST_STEPS):
        step = np.linalg.lstsq(hessian, gradient)[0]
        if reach * step @ gradient < 1e-12 * loss:
            break
        # Newton's step, cut short: far off, the loss is too flat to show the way back.
        longest = reach * max(4, np.abs(line).max())
        step *= min(1, longest / np.abs(step).max())
        trial = derivatives(line - step)
        if trial[0] < loss:
            line, (loss, gradient, hessian), reach = line - step, trial, 1.0
        else:
            reach /= 4
    scale = float(line[0]) / gap
    return Calibration(scale, float(line[1]) + bayes_threshold(prior) - scale * centre)
