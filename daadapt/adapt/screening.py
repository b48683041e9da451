"""Choosing in-domain vectors that stand for the domain: no copies, and no one speaker's crowd.

Both are found by distance in the unadapted model's diagonal space, where a speaker's vectors differ
by a variance of 2 in each dimension. Recentring first would hide a crowd at the origin.
"""

import numpy as np

from daadapt.arrays import Bools, Floats, blocks
from daadapt.threads import parallel_map

COPY_DIMENSIONS = 48
COPY_DISTANCE = 0.1  # of the squared distance between two vectors of one speaker
ROWS_PER_BLOCK = 256

REFERENCE_VECTORS = 1000
NEIGHBOUR_SHARE = 0.02
CROWD_SHARE = 0.25
CROWDED_QUANTILE = 0.85
UNTHINNED_SHARE = 0.1


def is_copy(z: Floats, psi: Floats) -> Bools:
    """Whether each row is far closer to an earlier one than two real utterances are."""
    points = z[:, :COPY_DIMENSIONS] - z[:, :COPY_DIMENSIONS].mean(axis=0)
    count, dim = points.shape
    # In few dimensions, chance alone brings vectors close. This is chi-squared's lower tail bound.
    share = min(COPY_DISTANCE, (1e-3 / count) ** (2 / dim) / np.e)
    # A far domain, or vectors of another scale, may be squeezed together as a whole.
    share *= min(1, points.var(axis=0).sum() / (1 + psi[:dim]).sum())
    left, right = _nearness_factors(points)

    def check(block: slice) -> Bools:
        nearness = left[block] @ right[: block.stop].T
        nearness[:, block][np.triu_indices(len(nearness))] = -np.inf
        copies: Bools = nearness.max(axis=1) >= -share * dim - 1e-12
        return copies

    return np.concatenate(list(parallel_map(check, blocks(count, ROWS_PER_BLOCK))))


def is_surplus(z: Floats, psi: Floats, random: np.random.Generator) -> Bools:
    """Rows to leave out so that no speaker owns much of the set. They must be in random order."""
    points = (z - z.mean(axis=0)) * np.sqrt(psi / (1 + psi)).astype(z.dtype)
    kept = np.arange(len(z))
    while (shares := _neighbour_shares(points[kept])) is not None:
        kept = kept[random.random(len(kept)) * shares**2 <= UNTHINNED_SHARE**2]
    return ~np.isin(np.arange(len(z)), kept)


def _neighbour_shares(points: Floats) -> Floats | None:
    """If the set has a crowd: the share of it that lies within one radius of each point."""
    if len(points) < 1 / UNTHINNED_SHARE * 2:
        return None
    left, reference = _nearness_factors(points[:REFERENCE_VECTORS])
    nearness = left @ reference.T
    np.fill_diagonal(nearness, -np.inf)
    # The radius at which a point from the sparser half of the set finds a few neighbours.
    limit = np.quantile(np.quantile(nearness, 1 - NEIGHBOUR_SHARE, axis=1, method="higher"), 0.25)
    if np.quantile((nearness > limit).mean(axis=1), CROWDED_QUANTILE) < CROWD_SHARE:
        return None
    lefts = (_nearness_factors(points[block])[0] for block in blocks(len(points), ROWS_PER_BLOCK))
    return np.concatenate([(left @ reference.T > limit).mean(axis=1) for left in lefts])


def _nearness_factors(points: Floats) -> tuple[Floats, Floats]:
    """Two matrices whose product is minus half the squared distances."""
    halves = -0.5 * np.vecdot(points, points)
    ones = np.ones_like(halves)
    return np.column_stack([points, halves, ones]), np.column_stack([points, ones, halves])
