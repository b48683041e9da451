"""Calibration from labelled scores, by prior-weighted logistic regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, blocks
from daadapt.calibration.affine import Calibration
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import bayes_threshold, softplus

MOST_STEPS = 200
SCORES_PER_BLOCK = 2**14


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


def fit_logistic(scores: Floats, is_target: Bools, prior: float = 0.5) -> Calibration:
    """The map with the least cross-entropy when targets have this prior; 0.5 minimises Cllr."""
    if is_target.all() or not is_target.any():
        raise DaadaptError("calibration needs both target and non-target trials")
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
    classes = [  # each with the weight of a trial, and its label
        (targets, prior / totals[0], 1 - doubt),
        (nontargets, (1 - prior) / totals[1], doubt),
    ]

    def derivatives(line: Floats) -> tuple[float, Floats, Floats]:
        """Loss, gradient and Hessian, for log odds = line . (standardised score, 1)."""
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        for members, share, label in classes:
            for block in blocks(len(members.scores), SCORES_PER_BLOCK):
                x = (members.scores[block].astype(np.float64) - centre) / gap
                weight, odds = share * members.counts[block], line[0] * x + line[1]
                softened = softplus(odds)
                posterior = np.exp(odds - softened)
                slope = weight * (posterior - label)
                curvature = weight * posterior * (1 - posterior)
                loss += float(weight @ (softened - label * odds))
                gradient += slope @ x, slope.sum()
                cross = curvature @ x
                hessian += (curvature @ (x * x), cross), (cross, curvature.sum())
        return loss, gradient, hessian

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
