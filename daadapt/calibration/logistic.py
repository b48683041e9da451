"""Calibration from labelled scores, by prior-weighted logistic regression."""

import logging

import numpy as np

from daadapt.arrays import Bools, Floats, blocks
from daadapt.calibration.affine import Calibration, bayes_threshold
from daadapt.calibration.histogram import SCORES_PER_BLOCK, Histogram
from daadapt.errors import DaadaptError

log = logging.getLogger(__name__)

MOST_STEPS = 200

WeightedScores = tuple[Floats, Floats]  # values, and weights that sum to 1


def fit_logistic(scores: Floats, is_target: Bools, prior: float = 0.5) -> Calibration:
    """The map with the least cross-entropy when targets have this prior; 0.5 minimises Cllr."""
    targets, nontargets = scores[is_target], scores[~is_target]
    if not len(targets) or not len(nontargets):
        raise DaadaptError(
            f"the key has {len(targets)} target and {len(nontargets)} non-target trials; "
            "calibration needs both kinds"
        )
    return _fit_weighted(
        (targets, np.broadcast_to(1 / len(targets), targets.shape)),
        (nontargets, np.broadcast_to(1 / len(nontargets), nontargets.shape)),
        (len(targets), len(nontargets)),
        prior,
    )


def fit_logistic_to_histograms(
    targets: Histogram, nontargets: Histogram, prior: float = 0.5
) -> Calibration:
    """`fit_logistic`, for scores too many to hold."""
    first, second = (
        (part.centres[part.counts > 0], part.counts[part.counts > 0] / part.total)
        for part in (targets, nontargets)
    )
    return _fit_weighted(first, second, (targets.total, nontargets.total), prior)


def _fit_weighted(
    targets: WeightedScores, nontargets: WeightedScores, counts: tuple[int, int], prior: float
) -> Calibration:
    means = [float(values @ weights) for values, weights in (targets, nontargets)]
    centre, gap = sum(means) / 2, means[0] - means[1]
    if targets[0].max() <= nontargets[0].min() or gap <= 0:
        raise DaadaptError(
            f"targets score {means[0]:.4g} on average and non-targets {means[1]:.4g}; "
            "check that the key is right and that a higher score means more alike"
        )
    doubt = 0.0
    if targets[0].min() >= nontargets[0].max():
        # The best scale would be infinite. By Laplace's rule of succession, n trials without an
        # error leave a chance of 1 / (n + 2) that the next one is wrong.
        log.warning("the classes do not overlap, so the number of trials limits the scale")
        doubt = 1 / (min(counts) + 2)
    classes = [(*targets, prior, 1 - doubt), (*nontargets, 1 - prior, doubt)]

    def derivatives(line: Floats) -> tuple[float, Floats, Floats]:
        """Loss, gradient and Hessian, for log odds = line . (standardised score, 1)."""
        loss, gradient, hessian = 0.0, np.zeros(2), np.zeros((2, 2))
        for values, weights, share, label in classes:
            for block in blocks(len(values), SCORES_PER_BLOCK):
                x = (values[block].astype(np.float64) - centre) / gap
                weight, odds = share * weights[block], line[0] * x + line[1]
                softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
                posterior = np.exp(odds - softplus)
                slope, curvature = (
                    weight * (posterior - label),
                    weight * posterior * (1 - posterior),
                )
                loss += float(weight @ (softplus - label * odds))
                gradient += slope @ x, slope.sum()
                cross = curvature @ x
                hessian += (curvature @ (x * x), cross), (cross, curvature.sum())
        return loss, gradient, hessian

    line = np.array([0.0, -bayes_threshold(prior)])
    loss, gradient, hessian = derivatives(line)
    step = np.linalg.solve(hessian, gradient)
    for _ in range(MOST_STEPS):  # Newton's method, halving any step that overshoots
        if step @ gradient < 1e-12 * loss:
            break
        trial = derivatives(line - step)
        if trial[0] < loss:
            line, (loss, gradient, hessian) = line - step, trial
            step = np.linalg.solve(hessian, gradient)
        else:
            step /= 2
    scale = float(line[0]) / gap
    return Calibration(scale, float(line[1]) + bayes_threshold(prior) - scale * centre)
