"""Channels within the pool: those that the user names, and splits that the vectors show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from daadapt.adapt.pool import Pool
from daadapt.adapt.settings import Splitting
from daadapt.arrays import Bools, Floats, Ints, distinct, sum_by_label
from daadapt.backend.model import Model, Plda
from daadapt.backend.preprocessing import JoinGroups
from daadapt.plda.shrinkage import shrunk_cov

MOST_POINTS = 10_000  # plenty to place two means
MOST_PASSES = 30


def between_domains(pool: Pool, domains: Ints) -> Floats:
    """The covariance of the domains' means, less what sampling explains. -1 is no domain."""
    if domains.max() < 1:
        return np.zeros_like(pool.cov)
    names, sizes, sums = sum_by_label(pool.points, domains)
    sizes, means = sizes[names >= 0], (sums / sizes[:, None])[names >= 0]
    means -= sizes @ means / sizes.sum()
    noise = np.trace(pool.cov) / sizes
    beyond_chance = 1 - noise / np.maximum(np.vecdot(means, means), noise + 1e-30)
    cov: Floats = (means.T * (beyond_chance * sizes / sizes.sum())) @ means
    return cov


@dataclass(frozen=True, eq=False)
class Split:
    """Two groups of centred points, at -1 and +1 of t = weights . x - middle."""

    direction: Floats  # half the difference of their means
    weights: Floats
    middle: float
    is_upper: Bools

    @property
    def share(self) -> float:
        return float(self.is_upper.mean())

    @property
    def cov(self) -> Floats:
        return 4 * self.share * (1 - self.share) * np.outer(self.direction, self.direction)

    def straddling(self, labels: Ints) -> float:
        """1 if each speaker's points fall on the two sides at random, and 0 if they never cross."""
        sizes, above = np.bincount(labels), np.bincount(labels, self.is_upper)
        mixed = np.sum(above * (sizes - above) / sizes) / max(len(labels) - len(sizes), 1)
        return float(mixed / (self.share * (1 - self.share)))

    def penalty(self, model: Model, settings: Splitting) -> float:
        """What a trial across it should lose, given that no speaker of the pool crosses it."""
        as_channel, as_either, as_voice = settings.penalties
        if model.is_isotropic:
            return as_either
        covariances = model.plda.between_cov, model.plda.within_cov
        speaker, noise = (
            self.direction @ cov @ self.direction / np.trace(cov) for cov in covariances
        )
        return as_voice if speaker > settings.voice * noise else as_channel

    def as_step(self, pool: Pool, plda: Plda, penalty: float) -> JoinGroups:
        """The step that leaves a trial across the split about `penalty` below one within it."""
        z = plda.transform @ self.direction
        full_penalty = float(2 * (plda.psi / (2 * plda.psi + 1)) @ np.square(z))
        middle = self.middle + float(pool.mean @ self.weights)
        rest = float(plda.mean @ self.weights) - middle
        gap = float(np.sqrt(penalty / max(full_penalty, penalty)))
        return JoinGroups(self.direction, self.weights, middle, rest, gap)


def unexpected_splits(
    pool: Pool, labels: Ints, prior: Plda, settings: Splitting
) -> Iterator[Split]:
    """Clean splits between two groups of many speakers, wider than the model allows for."""
    for split in clean_splits(pool, settings):
        speakers = min(len(distinct(labels[side])) for side in (split.is_upper, ~split.is_upper))
        excess = np.trace(np.linalg.solve(prior.total_cov, split.cov))
        if speakers >= settings.speakers and excess > settings.excess:
            yield split


def clean_splits(pool: Pool, settings: Splitting) -> Iterator[Split]:
    """Ways to cut the pool in two that leave hardly a point near the cut."""
    if not pool.cov.any():
        return
    # With few points for their dimension, a discriminant can separate any two groups.
    floor = np.clip(2 * len(pool.cov) / len(pool), settings.floor, 1)
    precision = np.linalg.inv(shrunk_cov(pool.cov, floor))
    found: list[Bools] = []
    for axis in np.linalg.eigh(pool.cov)[1].T[::-1][: settings.axes]:
        if not (halves := _two_means(pool.points[:MOST_POINTS], axis, precision)):
            continue
        direction, weights, middle = halves
        t = pool.points @ weights.astype(np.float32) - middle
        is_new = all(abs(np.corrcoef(t > 0, other)[0, 1]) < 0.5 for other in found)
        if is_new and np.std(t - np.sign(t)) < 2 / settings.separation:
            found.append(t > 0)
            yield Split(direction, weights, middle, t > 0)


def _two_means(
    points: Floats, axis: Floats, precision: Floats
) -> tuple[Floats, Floats, float] | None:
    """Two-means along the axis, and then along the groups' own discriminant."""
    t = points @ axis.astype(np.float32)
    is_upper = t > 0
    for number in range(MOST_PASSES):
        if is_upper.all() or not is_upper.any():
            return None
        is_free = number >= MOST_PASSES // 3
        if is_free:
            contrast = is_upper / is_upper.sum() - ~is_upper / (~is_upper).sum()
            direction = (contrast.astype(np.float32) @ points).astype(np.float64) / 2
            weights = precision @ direction / (direction @ precision @ direction)
            t = points @ weights.astype(np.float32)
        middle = float(t[is_upper].mean() + t[~is_upper].mean()) / 2
        before, is_upper = is_upper, t > middle
        if is_free and (before == is_upper).all():
            break
    return direction, weights, middle
