"""Each point's best few neighbours, from a scan of all pairs in tiles.

A point is a float32 row [u, q, 1], so that one product with rows [u, 1, q] gives a tile of scores.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice, product
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.progress import progress
from daadapt.threads import parallel_map

NEIGHBOURS = 12
TILE = 1024
ROWS_PER_RESCAN = 256

Offers = tuple[Ints, Ints, Floats]  # rows of a tile, ascending, with a neighbour and a score each


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each of `rows`, the best points seen so far and their scores, best first.

    No other point that was seen scores above a row's last. An empty place scores -inf.
    """

    rows: Ints
    indices: Ints
    scores: Floats

    @classmethod
    def empty(cls, rows: Ints) -> Self:
        shape = (len(rows), NEIGHBOURS)
        return cls(rows, np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32))

    def add(self, places: Ints, indices: Ints, scores: Floats) -> None:
        """Show the rows at these distinct places some more points, one row of points each."""
        scores = np.hstack([self.scores[places], scores])
        best = np.argsort(-scores, axis=1)[:, :NEIGHBOURS]
        best += scores.shape[1] * np.arange(len(places))[:, None]
        self.indices[places] = np.hstack([self.indices[places], indices]).take(best)
        self.scores[places] = scores.take(best)

    def offer(self, first_place: int, offers: Offers) -> None:
        """Like `add`, for any number of points a row."""
        rows, indices, scores = offers
        counts = np.bincount(rows)
        places = np.flatnonzero(counts)
        filled = np.arange(counts.max(initial=0)) < counts[places, None]
        padded_indices = np.zeros(filled.shape, np.int32)
        padded_scores = np.full(filled.shape, -np.inf, np.float32)
        padded_indices[filled], padded_scores[filled] = indices, scores
        self.add(first_place + places, padded_indices, padded_scores)


def _partners(points: Floats) -> Floats:
    """Rows [u, 1, q] for rows [u, q, 1]."""
    swapped = points.copy()
    swapped[:, -2:] = points[:, :-3:-1]
    return swapped


def scan_pairs(points: Floats, job: int = 0, num_jobs: int = 1) -> Neighbours:
    """The neighbours among one job's share of all pairs. Jobs count from 0."""
    found = Neighbours.empty(np.arange(len(points)))
    floors = found.scores[:, -1]  # only ever rise, so a thread may read them at any time

    def search(tile: tuple[slice, slice]) -> list[tuple[int, Offers]]:
        rows, columns = tile
        scores = _partners(points[rows]) @ points[columns].T
        sides = [(scores, rows, columns), (scores.T, columns, rows)]
        if rows == columns:
            np.fill_diagonal(scores, -np.inf)
            sides.pop()
        return [(own.start, _offers(side, floors[own], other.start)) for side, own, other in sides]

    bands = list(blocks(len(points), TILE))
    total = math.comb(len(bands) + 1, 2)
    first, last = total * job // num_jobs, total * (job + 1) // num_jobs
    with progress("scoring all pairs", last - first) as advance:
        for results in parallel_map(search, islice(_tiles(bands, num_jobs), first, last)):
            for first_row, offers in results:
                found.offer(first_row, offers)
            advance(1)
    seen = found.scores[:, 0] > -np.inf
    return Neighbours(found.rows[seen], found.indices[seen], found.scores[seen])


def scan_rows(points: Floats, rows: Ints) -> Iterator[Neighbours]:
    """The neighbours of a few points among all, for a block of these rows at a time."""

    def search(block: slice) -> Neighbours:
        found = Neighbours.empty(rows[block])
        left = _partners(points[found.rows])
        for columns in blocks(len(points), TILE * TILE // ROWS_PER_RESCAN):
            scores = left @ points[columns].T
            own = np.flatnonzero((columns.start <= found.rows) & (found.rows < columns.stop))
            scores[own, found.rows[own] - columns.start] = -np.inf
            found.offer(0, _offers(scores, found.scores[:, -1], columns.start))
        return found

    return parallel_map(search, blocks(len(rows), ROWS_PER_RESCAN))


def _tiles(bands: list[slice], num_jobs: int) -> Iterator[tuple[slice, slice]]:
    """The upper triangle, square by square, so that a job's run of tiles touches few points."""
    groups = [bands[group] for group in blocks(len(bands), len(bands) // math.isqrt(num_jobs))]
    for rows, columns in combinations_with_replacement(groups, 2):
        yield from (
            combinations_with_replacement(rows, 2) if rows is columns else product(rows, columns)
        )


def _offers(scores: Floats, floors: Floats, first_column: int) -> Offers:
    """The scores of a tile that can enter their rows' lists, which end at `floors`."""
    above = scores > np.ascontiguousarray(floors)[:, None]
    if np.count_nonzero(above) > 3 * NEIGHBOURS * len(scores):
        columns = np.argpartition(scores, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:].ravel()
        rows = np.arange(len(scores)).repeat(NEIGHBOURS)
    elif above.flags.c_contiguous:
        rows, columns = np.divmod(np.flatnonzero(above), scores.shape[1])
    else:  # a transposed tile is searched as it lies in memory
        columns, rows = np.divmod(np.flatnonzero(above.T), len(scores))
        order = np.argsort(rows.astype(np.int16), kind="stable")
        rows, columns = rows[order], columns[order]
    return rows, first_column + columns, scores[rows, columns]
