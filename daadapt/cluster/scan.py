"""Each point's best few neighbours, from a scan of all pairs in tiles.

A point is a float32 row [u, q, 1], so that one product with rows [u, 1, q] gives a tile of scores.
A neighbour is one float64 entry: its float32 score, with its index in the bits that this leaves
empty. One plain sort then ranks both.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations_with_replacement, islice, product
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.progress import progress
from daadapt.threads import parallel_map

NEIGHBOURS = 12
TILE = 1024
ROWS_PER_RESCAN = 512
MOST_POINTS = 1 << 28  # a larger index would change the score that it is packed with

Hits = tuple[Ints, Ints]  # rows and columns of a tile
Offers = tuple[Ints, Floats]  # rows of a tile, ascending, and an entry for each


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each of `rows`, the entries of the best points seen so far, worst first.

    No other point that was seen scores above a row's first entry. An empty place holds -inf.
    """

    rows: Ints
    entries: Floats

    @classmethod
    def empty(cls, rows: Ints) -> Self:
        return cls(rows, np.full((len(rows), NEIGHBOURS), -np.inf))

    @property
    def scores(self) -> Floats:
        return self.entries.astype(np.float32)

    @property
    def indices(self) -> Ints:
        return self.entries.view(np.int64).astype(np.int32) & (MOST_POINTS - 1)

    def floors(self, places: slice) -> Floats:
        """The score that a point must beat to enter each of these lists."""
        return self.entries[places, 0].astype(np.float32)

    def add(self, places: Ints, entries: Floats) -> None:
        """Show the lists at these distinct places one row of entries each."""
        joined = np.hstack([self.entries.take(places, axis=0), entries])
        joined.sort(axis=1)
        self.entries[places] = joined[:, -NEIGHBOURS:]

    def offer(self, first_place: int, offers: Offers) -> None:
        """Like `add`, for any number of entries a list."""
        rows, entries = offers
        counts = np.bincount(rows)
        places = np.flatnonzero(counts)
        padded = np.full((len(places), counts.max(initial=0)), -np.inf)
        shifts = padded.shape[1] * np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
        padded.put(np.arange(len(rows)) + shifts.repeat(counts[places]), entries)
        self.add(first_place + places, padded)


def scan_pairs(points: Floats, job: int = 0, num_jobs: int = 1) -> Neighbours:
    """The neighbours among one job's share of all pairs. Jobs count from 0."""
    if len(points) > MOST_POINTS:
        raise DaadaptError(f"at most {MOST_POINTS:,} vectors can be clustered; take a subset")
    found = Neighbours.empty(np.arange(len(points)))

    def search(tile: tuple[slice, slice]) -> list[tuple[int, Offers]]:
        rows, columns = tile
        scores = _partners(points[rows]) @ points[columns].T
        if rows == columns:
            np.fill_diagonal(scores, -np.inf)
        # Floors only rise, so reading them while they are updated does no harm.
        floors = _raised(scores, found.floors(rows))
        if rows == columns:
            return [(rows.start, _offers(scores, floors, _hits(scores, floors), columns.start))]
        column_floors = _raised(scores.T, found.floors(columns))
        hits = _hits(scores, floors, column_floors)
        return [
            (rows.start, _offers(scores, floors, hits, columns.start)),
            (columns.start, _offers(scores.T, column_floors, hits and hits[::-1], rows.start)),
        ]

    bands = list(blocks(len(points), TILE))
    total = math.comb(len(bands) + 1, 2)
    first, last = total * job // num_jobs, total * (job + 1) // num_jobs
    with progress("scoring all pairs", last - first) as advance:
        for results in parallel_map(search, islice(_tiles(bands, num_jobs), first, last)):
            for first_row, offers in results:
                found.offer(first_row, offers)
            advance(1)
    seen = found.entries[:, -1] > -np.inf
    return found if seen.all() else Neighbours(found.rows[seen], found.entries[seen])


def scan_rows(points: Floats, rows: Ints) -> Iterator[Neighbours]:
    """The neighbours of a few points among all, for a block of these rows at a time."""

    def search(block: slice) -> Neighbours:
        found = Neighbours.empty(rows[block])
        left = _partners(points[found.rows])
        for columns in blocks(len(points), TILE * TILE // ROWS_PER_RESCAN):
            scores = left @ points[columns].T
            own = np.flatnonzero((columns.start <= found.rows) & (found.rows < columns.stop))
            scores[own, found.rows[own] - columns.start] = -np.inf
            floors = _raised(scores, found.floors(slice(None)))
            found.offer(0, _offers(scores, floors, _hits(scores, floors), columns.start))
        return found

    return parallel_map(search, blocks(len(rows), ROWS_PER_RESCAN))


def _partners(points: Floats) -> Floats:
    """Rows [u, 1, q] for rows [u, q, 1]."""
    swapped = points.copy()
    swapped[:, -2:] = points[:, :-3:-1]
    return swapped


def _tiles(bands: list[slice], num_jobs: int) -> Iterator[tuple[slice, slice]]:
    """The upper triangle, square by square, so that a job's run of tiles touches few points."""
    groups = [bands[group] for group in blocks(len(bands), len(bands) // math.isqrt(num_jobs))]
    for rows, columns in combinations_with_replacement(groups, 2):
        yield from (
            combinations_with_replacement(rows, 2) if rows is columns else product(rows, columns)
        )


def _hits(scores: Floats, floors: Floats, column_floors: Floats | None = None) -> Hits | None:
    """Where a tile is above its rows' floors or its columns'; None if ties make that a flood."""
    with np.errstate():  # restores numpy's buffer size; one longer than a row halves the speed
        np.setbufsize(256)
        above = scores > floors[:, None]
        if column_floors is not None:
            above |= scores > column_floors
    if np.count_nonzero(above) > 4 * NEIGHBOURS * sum(scores.shape):
        return None
    return np.divmod(np.flatnonzero(above), scores.shape[1])


def _offers(scores: Floats, floors: Floats, hits: Hits | None, first_column: int) -> Offers:
    """The hits that can enter their rows' lists; in a flood, each row's best few instead."""
    if hits is None:
        count = min(NEIGHBOURS, scores.shape[1])
        best = np.argpartition(scores, -count, axis=1)[:, -count:]
        hits = np.arange(len(scores)).repeat(count), best.ravel()
    rows, columns = hits
    values = scores[rows, columns]
    kept = np.flatnonzero(values > floors[rows])
    kept = kept[np.argsort(rows[kept].astype(np.int16), kind="stable")]  # a radix sort
    bits = values[kept].astype(np.float64).view(np.int64) | (first_column + columns[kept])
    return rows[kept], bits.view(np.float64)


def _raised(scores: Floats, floors: Floats) -> Floats:
    """Floors for empty lists: if k groups of a row's scores reach a value, k scores do."""
    groups = 4 * NEIGHBOURS
    if floors.min() > -np.inf or scores.shape[1] < groups:
        return floors
    whole_groups = scores[:, : scores.shape[1] // groups * groups]
    maxima = whole_groups.reshape(len(scores), -1, groups).max(axis=1)
    reached: Floats = np.sort(maxima, axis=1)[:, -NEIGHBOURS]
    return np.maximum(floors, np.nextafter(reached, -np.inf))
