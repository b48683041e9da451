"""Calibration from labelled scores, by prior-weighted logistic regression.

Newton's method is written out, since importing SciPy's optimisers takes longer than most fits.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from daadapt.arrays import Bools, Floats, blocks
from daadapt.backend.affine import Calibration
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import softplus
from daadapt.evaluation.settings import bayes_threshold
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

TRIALS_PER_BLOCK = 2**15


class Newton:
    """The solver's limits."""

    most_steps = 200
    rough_trials = 100_000  # of each class, for a first fit to a long list
    least_gain = 1e-12  # as a share of the loss
    negligible_loss = 1e-12  # only classes that do not overlap get this low
    shortest_reach = 4.0  # a step may always change a standardised weight this much
    least_curvature = 1e-11  # relative; a flatter direction means that two features are one


@dataclass(frozen=True, eq=False)
class ScoreClass:
    """The targets or the non-targets: scores, and how many trials each stands for.

    `scores` is (trials,), or (features, trials) if a trial has more than one.
    """

    scores: Floats
    counts: Floats

    @classmethod
    def of(cls, scores: Floats) -> Self:
        return cls(scores, np.broadcast_to(1.0, scores.shape[-1]))

    @classmethod
    def of_bins(cls, centres: Floats, counts: Floats) -> Self:
        return cls(centres[counts > 0], counts[counts > 0])

    def thinned(self) -> Self:
        step = len(self.counts) // Newton.rough_trials + 1
        return type(self)(self.scores[..., ::step], self.counts[::step])

    def mean(self) -> Floats:
        """Of each feature."""
        sums = np.einsum("ij,j->i", np.atleast_2d(self.scores), self.counts, dtype=float)
        means: Floats = sums / self.counts.sum()
        return means


def fit_logistic(scores: Floats, is_target: Bools, prior: float = 0.5) -> Calibration:
    """The map with the least cross-entropy when targets have this prior; 0.5 minimises Cllr."""
    weights, offset = fit_features(scores[None], is_target, prior)
    return Calibration(float(weights[0]), offset)


def fit_classes(targets: ScoreClass, nontargets: ScoreClass, prior: float) -> Calibration:
    """`fit_logistic` for weighted scores."""
    weights, offset, _ = _fit(targets, nontargets, prior, 1)
    return Calibration(float(weights[0]), offset)


def fit_features(
    features: Floats, is_target: Bools, prior: float, systems: int = 1
) -> tuple[Floats, float]:
    """LLR = weights . features + offset. The first `systems` rows of `features` are scores."""
    if is_target.all() or not is_target.any():
        raise DaadaptError("calibration needs both target and non-target trials")
    targets = ScoreClass.of(features.compress(is_target, axis=1))
    nontargets = ScoreClass.of(features.compress(~is_target, axis=1))
    weights, offset, overlap = _fit(targets, nontargets, prior, systems)
    if not overlap:
        log.warning("the two classes do not overlap, so only the number of trials limits the scale")
    return weights, offset


def _fit(
    targets: ScoreClass, nontargets: ScoreClass, prior: float, systems: int
) -> tuple[Floats, float, bool]:
    """The weights, the offset, and whether the classes overlap."""
    high, low = targets.mean(), nontargets.mean()
    above, below = np.atleast_2d(targets.scores), np.atleast_2d(nontargets.scores)
    is_useful = (high > low) & (above.max(axis=1) > below.min(axis=1))
    if not is_useful[:systems].any():
        raise DaadaptError(
            f"targets score {high[0]:.4g} on average and non-targets {low[0]:.4g}; check the "
            "labels, and that a higher score means more alike"
        )
    # One score is scaled by the gap between the class means. Among several, a gap may be 0.
    centre = (high + low) / 2
    unit = high - low if len(centre) == 1 else np.abs(high - low) + below.std(axis=1)
    unit[unit <= 1e-9 * np.abs(centre)] = np.inf  # a constant feature gets no weight

    def solved(prior: float, doubt: float) -> tuple[Floats, float]:
        loss = _CrossEntropy(targets, nontargets, prior, doubt, centre, unit)
        line = np.append(np.zeros(len(centre)), -bayes_threshold(prior))
        if len(nontargets.counts) > Newton.rough_trials * 4:
            # Most steps are taken on a sample, with soft labels in case its classes do not overlap.
            sample = replace(loss, targets=targets.thinned(), nontargets=nontargets.thinned())
            line = _minimum(replace(sample, doubt=1 / Newton.rough_trials), line)
        line = _minimum(loss, line)
        weights = line[:-1] / unit
        return weights, float(line[-1] + bayes_threshold(prior) - weights @ centre)

    weights, offset = solved(prior, 0.0)
    if np.dot(weights, above).min() < np.dot(weights, below).max():
        return weights, offset, True
    # The best scale is infinite at any prior. But by Laplace's rule of succession, n trials
    # without an error leave a chance of 1 / (n + 2) that the next is wrong.
    fewest = min(targets.counts.sum(), nontargets.counts.sum())
    return *solved(0.5, 1 / (fewest + 2)), False


class _Derivatives(NamedTuple):
    loss: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class _CrossEntropy:
    """The loss of log odds = line . (standardised features, 1). `doubt` softens the labels."""

    targets: ScoreClass
    nontargets: ScoreClass
    prior: float
    doubt: float
    centre: Floats
    unit: Floats

    def __call__(self, line: Floats) -> _Derivatives:
        of_targets = self._of_class(line, self.targets, self.prior, 1 - self.doubt)
        of_others = self._of_class(line, self.nontargets, 1 - self.prior, self.doubt)
        losses, gradients, hessians = zip(*of_targets, *of_others, strict=True)
        return _Derivatives(sum(losses), np.sum(gradients, axis=0), np.sum(hessians, axis=0))

    def _of_class(
        self, line: Floats, members: ScoreClass, share: float, label: float
    ) -> list[_Derivatives]:
        total = members.counts.sum()

        def of_block(block: slice) -> _Derivatives:
            weight = members.counts[block] * (share / total)
            x = np.ones((len(line), len(weight)))
            x[:-1] = (members.scores[..., block] - self.centre[:, None]) / self.unit[:, None]
            odds = line @ x
            softened = softplus(odds)
            posterior = np.exp(odds - softened)
            curvature = weight * posterior * (1 - posterior)
            return _Derivatives(
                loss=float(weight @ (softened - label * odds)),
                gradient=x @ (weight * (posterior - label)),
                hessian=np.vecdot((x * curvature)[:, None], x),
            )

        return list(parallel_map(of_block, blocks(len(members.counts), TRIALS_PER_BLOCK)))


def _minimum(function: Callable[[Floats], _Derivatives], point: Floats) -> Floats:
    here, reach = function(point), 1.0
    for _ in range(Newton.most_steps):
        step = np.linalg.lstsq(here.hessian, here.gradient, rcond=Newton.least_curvature)[0]
        gain = reach * step @ here.gradient
        if gain <= Newton.least_gain * here.loss or here.loss < Newton.negligible_loss:
            break
        # The step is limited, since after an overshoot the loss is too flat to recover from.
        longest = reach * max(Newton.shortest_reach, float(np.abs(point).max()))
        step *= min(1, longest / np.abs(step).max())
        there = function(point - step)
        if there.loss < here.loss:
            point, here, reach = point - step, there, 1.0
        else:
            reach /= 4
    return point
