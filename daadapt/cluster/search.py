"""Each query's best few targets by inner product: all are tried, or only those in nearby cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, distinct, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.progress import progress
from daadapt.threads import for_each, parallel_map

SCORES_PER_TILE = 2**18
QUERIES_PER_BLOCK = 2**14
MOST_CELLS, FEWEST_PROBES = 1024, 6  # beyond, finding the cells would cost more than searching them
CELL_PASSES, SAMPLE_A_CELL = 3, 24
TARGETS_KEPT_A_CELL = 3
SMALL_POOL = 10_000


@dataclass(frozen=True)
class Effort:
    """Where `adapt` trades accuracy for time. A pool within these sizes is searched exactly."""

    targets: int = 2048  # that a query tries, in cells of about `cell_size`
    cell_size: int = 128
    list_length: int = 12  # clusters among which a vector is drawn
    evidence: float = 0.85  # the share of it that the dimensions of an inexact search must hold
    # An inexact search spares a vector whose cluster has this size, and these odds against all.
    sure_size: int = 4
    sure_log_odds: float = 3
    settled: float = 0.02  # a round that removes a smaller share of the clusters is the last
    # Neighbours that a vector keeps from each search, for merging. With none, each merge searches.
    remembered: int = 0

    @classmethod
    def for_pool(cls, count: int) -> Self:
        """A large pool's time goes to searching, so it makes fewer searches, and narrower."""
        if count <= SMALL_POOL:
            return cls()
        return cls(targets=1024, list_length=5, settled=0.1, remembered=3)

    def leading(self, psi: Floats) -> slice:
        """The diagonal coordinates for an inexact search. The rest cost more than they say."""
        evidence = np.cumsum(psi**2 / (2 * psi + 1))
        return slice(int(np.searchsorted(evidence, self.evidence * evidence[-1])) + 1)


def best_matches(
    queries: Floats,
    targets: Floats,
    count: int,
    effort: Effort,
    offsets: Floats | None = None,
    rows: Ints | None = None,
) -> Ints:
    """For each query in `rows`, the targets with the highest query . target + offset, or -1."""
    chosen, dim = np.arange(len(queries)) if rows is None else rows, queries.shape[1]
    if offsets is not None:  # one more dimension adds them within the product
        targets = np.column_stack([targets, offsets])
    cells = _Cells.of(targets, dim, effort) if len(targets) > effort.targets else None

    def search(block: slice) -> Ints:
        part = np.ones((block.stop - block.start, targets.shape[1]), targets.dtype)
        part[:, :dim] = queries[chosen[block]]
        if cells is None:
            return _among_all(part, targets, count)
        probes = max(FEWEST_PROBES, effort.targets * len(cells.centres) // len(targets))
        return cells.search(part, count, probes)

    found = np.empty((len(chosen), count), np.int32)
    parts = list(blocks(len(chosen), min(QUERIES_PER_BLOCK, len(chosen) // 4 + 1)))
    with progress("searching", len(chosen)) as advance:
        for block, best in zip(parts, parallel_map(search, parts), strict=True):
            found[block] = best
            advance(len(best))
    return found


def nearest_others(points: Floats, count: int, effort: Effort) -> Ints:
    """For each point, the others with the highest products, or itself if they are too few."""
    best, own = best_matches(points, points, count + 1, effort), np.arange(len(points))[:, None]
    others_first = np.argsort((best == own) | (best < 0), axis=1, kind="stable")
    best = np.take_along_axis(best, others_first[:, :count], axis=1)
    return np.where(best < 0, own, best)


def paired_products(points: Floats, firsts: Ints, seconds: Ints) -> Floats:
    products = np.empty(len(firsts), points.dtype)

    def fill(block: slice) -> None:
        products[block] = np.vecdot(points[firsts[block]], points[seconds[block]])

    for_each(fill, blocks(len(firsts), ROWS_PER_BLOCK // 2), len(firsts))
    return products


def nearest_paired(points: Floats, firsts: Ints, seconds: Ints) -> Ints:
    """For each point, the one with the highest product among those paired with it, or itself."""
    differ = firsts != seconds
    firsts, seconds = firsts[differ].astype(np.int64), seconds[differ]
    pairs = distinct(np.minimum(firsts, seconds) * len(points) + np.maximum(firsts, seconds))
    firsts, seconds = np.divmod(pairs, len(points))
    products = paired_products(points, firsts, seconds)
    highest, nearest = np.full(len(points), -np.inf, points.dtype), np.arange(len(points))
    for own in firsts, seconds:
        np.maximum.at(highest, own, products)
    for own, other in (firsts, seconds), (seconds, firsts):
        is_best = products == highest[own]
        nearest[own[is_best]] = other[is_best]
    return nearest


def neighbour_groups(nearest: Ints) -> Ints:
    """Small groups of points: two are linked if each is among the other's two `nearest`.

    The groups are chains and rings, so the overlapping windows of one turn stay together.
    """
    nearest, names = nearest[:, :2], np.arange(len(nearest))
    is_mutual = (nearest[nearest] == names[:, None, None]).any(axis=2)
    links = np.where(is_mutual, nearest, names[:, None])
    while not np.array_equal(lowest := np.minimum(names, names[links].min(axis=1)), names):
        names = lowest[lowest]
    return names


@dataclass(frozen=True, eq=False)
class _Cells:
    """Targets grouped by their direction in the first dimensions, by spherical k-means."""

    centres: Floats
    members: Sequence[Ints]
    targets: Sequence[Floats]

    @classmethod
    def of(cls, targets: Floats, dim: int, effort: Effort) -> Self:
        count = min(MOST_CELLS, len(targets) // effort.cell_size)
        sample = targets[:: max(1, len(targets) // (count * SAMPLE_A_CELL)), :dim]
        sample = with_length(sample)
        centres = sample[:: len(sample) // count]
        for _ in range(CELL_PASSES):
            sums = sum_by_label(sample, _among_all(sample, centres, 1)[:, 0])[2]
            centres = with_length(sums).astype(targets.dtype)
        nearest = _among_all(targets[:, :dim], centres, 1)[:, 0]
        used, sizes = np.unique(nearest, return_counts=True)
        members = np.split(np.argsort(nearest, kind="stable"), np.cumsum(sizes)[:-1])
        return cls(centres[used], members, [targets[rows] for rows in members])

    def search(self, queries: Floats, count: int, probes: int) -> Ints:
        probes, dim = min(probes, len(self.centres)), self.centres.shape[1]
        probed = _among_all(queries[:, :dim], self.centres, probes).ravel()
        visits = np.argsort(probed.astype(np.uint16), kind="stable")
        ends = np.cumsum(np.bincount(probed, minlength=len(self.centres)))
        kept = min(count, TARGETS_KEPT_A_CELL)
        found = np.empty((len(probed), kept), np.int32)
        values = np.empty(found.shape, queries.dtype)
        for cell, own in enumerate(np.split(visits, ends[:-1])):
            for part in blocks(len(own), SCORES_PER_TILE // len(self.members[cell])):
                scores = queries[own[part] // probes] @ self.targets[cell].T
                places, values[own[part]] = _best(scores, kept)
                found[own[part]] = self.members[cell][places]
        places, _ = _best(values.reshape(len(queries), -1), count)
        best = np.take_along_axis(found.reshape(len(queries), -1), places, axis=1)
        return np.where(places < 0, -1, best)


def _among_all(queries: Floats, targets: Floats, count: int) -> Ints:
    tiles = blocks(len(queries), min(max(SCORES_PER_TILE // len(targets), 128), 1024))
    found = parallel_map(lambda rows: _best(queries[rows] @ targets.T, count)[0], tiles)
    return np.concatenate([np.empty((0, count), np.int32), *found])


def _best(scores: Floats, count: int) -> tuple[Ints, Floats]:
    """Each row's highest places and values, which it overwrites. For a few, this beats sorting."""
    rows = np.arange(len(scores))
    places = np.empty((len(scores), count), np.int32)
    values = np.empty(places.shape, scores.dtype)
    for rank in range(count):
        best = places[:, rank] = scores.argmax(axis=1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    places[values == -np.inf] = -1
    return places, values
