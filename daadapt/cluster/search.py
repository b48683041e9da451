"""Each query's best few targets by inner product: all are tried, or only those in nearby cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.threads import parallel_map

SCORES_PER_TILE = 2**19
QUERIES_PER_BLOCK = 2**14
CELL_PASSES = 4
TARGETS_KEPT_A_CELL = 3


@dataclass(frozen=True)
class Effort:
    """A query tries about `cells` x `cell_size` targets. With no more than that, it is exact."""

    cells: int = 24
    cell_size: int = 128
    list_length: int = 12  # the clusters among which a vector is drawn


def best_matches(
    queries: Floats, targets: Floats, offsets: Floats, count: int, effort: Effort
) -> Ints:
    """For each query, the targets with the highest query . target + offset, or else -1."""
    if len(targets) <= effort.cells * effort.cell_size:
        tiles = blocks(len(queries), min(SCORES_PER_TILE // len(targets), 1024))
        found = parallel_map(
            lambda rows: _best(queries[rows] @ targets.T + offsets, count)[0], tiles
        )
    else:
        cells = _Cells.of(targets, offsets, effort)
        parts = blocks(len(queries), QUERIES_PER_BLOCK)
        found = parallel_map(lambda rows: cells.search(queries[rows], count, effort.cells), parts)
    return np.concatenate(list(found))


@dataclass(frozen=True, eq=False)
class _Cells:
    """Targets grouped by direction, by spherical k-means."""

    centres: Floats
    members: Sequence[Ints]
    targets: list[Floats]
    offsets: list[Floats]

    @classmethod
    def of(cls, targets: Floats, offsets: Floats, effort: Effort) -> Self:
        units = with_length(targets)
        centres = units[:: effort.cell_size]
        everywhere = Effort(len(centres), 1)
        for _ in range(CELL_PASSES):
            nearest = best_matches(units, centres, np.zeros(1, units.dtype), 1, everywhere)[:, 0]
            _, sizes, sums = sum_by_label(units, nearest)
            centres = with_length(sums).astype(units.dtype)
        members = np.split(np.argsort(nearest, kind="stable"), np.cumsum(sizes)[:-1])
        return cls(centres, members, [targets[m] for m in members], [offsets[m] for m in members])

    def search(self, queries: Floats, count: int, probes: int) -> Ints:
        probes = min(probes, len(self.centres))
        probed = np.argpartition(queries @ self.centres.T, -probes, axis=1)[:, -probes:].ravel()
        visits = np.argsort(probed.astype(np.min_scalar_type(len(self.centres))), kind="stable")
        ends = np.cumsum(np.bincount(probed, minlength=len(self.centres)))
        kept = min(count, TARGETS_KEPT_A_CELL)
        found = np.empty((len(probed), kept), np.int32)
        values = np.empty(found.shape, queries.dtype)
        for cell, own in enumerate(np.split(visits, ends[:-1])):
            for part in blocks(len(own), SCORES_PER_TILE // len(self.members[cell])):
                scores = queries[own[part] // probes] @ self.targets[cell].T
                scores += self.offsets[cell]
                places, values[own[part]] = _best(scores, kept)
                found[own[part]] = self.members[cell][places]
        places, _ = _best(values.reshape(len(queries), -1), count)
        best = np.take_along_axis(found.reshape(len(queries), -1), places, axis=1)
        return np.where(places < 0, -1, best)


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
