"""Channels within the pool: those that the user names, and splits that the vectors show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from daadapt.adapt.pool import Pool
from daadapt.adapt.settings import Splitting
from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.model import Plda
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
    share: float  # of the points in the upper group
    straddling: float  # 1 if speakers fall on both sides at random, 0 if none does

    @property
    def cov(self) -> Floats:
        return 4 * self.share * (1 - self.share) * np.outer(self.direction, self.direction)

    def as_step(self, pool: Pool, plda: Plda, penalty: float) -> JoinGroups:
        """The step that leaves a trial across the split about `penalty` below one within it."""
        z = plda.transform @ self.direction
        full_penalty = float(2 * (plda.psi / (2 * plda.psi + 1)) @ np.square(z))
        middle = self.middle + float(pool.mean @ self.weights)
        rest = float(plda.mean @ self.weights) - middle
        gap = float(np.sqrt(penalty / max(full_penalty, penalty)))
        return JoinGroups(self.direction, self.weights, middle, rest, gap)


def find_splits(pool: Pool, labels: Ints, prior: Plda, settings: Splitting) -> Iterator[Split]:
    """Clean splits into two groups of many speakers, along which the model expects none."""
    points = pool.points[:MOST_POINTS]
    precision = np.linalg.inv(shrunk_cov(pool.cov, settings.floor))
    sizes = np.bincount(labels)
    found: list[Bools] = []
    for axis in np.linalg.eigh(pool.cov)[1].T[::-1][: settings.axes]:
        if not (halves := _two_means(points, axis, precision)):
            continue
        direction, weights, middle = halves
        t = pool.points @ weights.astype(np.float32) - middle
        is_upper = t > 0
        above, share = np.bincount(labels, is_upper), float(is_upper.mean())
        if (
            np.std(t - np.sign(t)) * settings.separation > 2
            or min(np.count_nonzero(above), np.count_nonzero(sizes - above)) < settings.speakers
            or any(abs(np.corrcoef(is_upper, other)[0, 1]) > 0.5 for other in found)
        ):
            continue
        mixed = np.sum(above * (sizes - above) / np.maximum(sizes, 1)) / np.sum(
            sizes[sizes > 0] - 1
        )
        split = Split(direction, weights, middle, share, mixed / (share * (1 - share)))
        if np.trace(np.linalg.solve(prior.total_cov, split.cov)) > settings.excess:
            found.append(is_upper)
            yield split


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
