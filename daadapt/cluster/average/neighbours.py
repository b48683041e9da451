"""Each point's best few neighbours, from a search of all pairs in tiles.

A point is a float32 row [u, q, 1], so that one product with rows [u, 1, q] gives a tile of scores.
A neighbour is one float64 entry: its float32 score, with its index in the bits that this leaves
empty. One plain sort then ranks both.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement, islice, product
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.progress import progress
from daadapt.threads import parallel_map

NEIGHBOURS = 12
TILE = 1024
RUN_ALONG_MEMORY = 256
RUN_ACROSS_MEMORY = 16
ROWS_PER_REFRESH = 512
MOST_POINTS = 1 << 28  # a larger index would change the score that it is packed with

Offers = tuple[Ints, Floats]  # rows of a tile, ascending, and an entry for each


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each of `rows`, the entries of the best points seen so far, worst first.

    No other point that was seen scores above a row's first entry. An empty place holds -inf.
    """

    rows: Ints
    entries: Floats

    @classmethod
    def empty(cls, rows: Ints, length: int = NEIGHBOURS) -> Self:
        return cls(rows, np.full((len(rows), length), -np.inf))

    @property
    def scores(self) -> Floats:
        return self.entries.astype(np.float32)

    @property
    def indices(self) -> Ints:
        return self.entries.view(np.int64).astype(np.int32) & (MOST_POINTS - 1)

    def add(self, places: Ints, entries: Floats) -> None:
        """Show the lists at these distinct places one row of entries each."""
        joined = np.hstack([self.entries.take(places, axis=0), entries])
        joined.sort(axis=1)
        self.entries[places] = joined[:, entries.shape[1] :]

    def offer(self, first_place: int, offers: Offers) -> None:
        """Like `add`, for any number of entries a list."""
        rows, entries = offers
        counts = np.bincount(rows)
        places = np.flatnonzero(counts)
        padded = np.full((len(places), counts.max(initial=0)), -np.inf)
        shifts = padded.shape[1] * np.arange(len(places)) - (np.cumsum(counts) - counts)[places]
        padded.put(np.arange(len(rows)) + shifts.repeat(counts[places]), entries)
        self.add(first_place + places, padded)


def search_pairs(
    points: Floats, job: int = 0, num_jobs: int = 1, length: int = NEIGHBOURS
) -> Neighbours:
    """Lists of `length` neighbours, among one job's share of all pairs. Jobs count from 0."""
    if len(points) > MOST_POINTS:
        raise DaadaptError(f"at most {MOST_POINTS:,} vectors can be clustered; take a subset")
    found = Neighbours.empty(np.arange(len(points)), length)

    @lru_cache(2)  # consecutive tiles share their rows
    def partners(start: int, stop: int) -> Floats:
        return _partners(points[start:stop])

    def search(tile: tuple[slice, slice]) -> list[tuple[int, Offers]]:
        rows, columns = tile
        scores = partners(rows.start, rows.stop) @ points[columns].T
        sides = [(rows, columns, scores), (columns, rows, scores.T)]
        if rows == columns:
            np.fill_diagonal(scores, -np.inf)
            del sides[1]
        return [
            (own.start, _offers(side, found.entries[own], others.start))
            for own, others, side in sides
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


def search_rows(points: Floats, rows: Ints, length: int) -> Iterator[Neighbours]:
    """The neighbours of a few points among all, for a block of these rows at a time."""

    def search(block: slice) -> Neighbours:
        found = Neighbours.empty(rows[block], length)
        left = _partners(points[found.rows])
        for columns in blocks(len(points), TILE * TILE // ROWS_PER_REFRESH):
            scores = left @ points[columns].T
            own = np.flatnonzero((columns.start <= found.rows) & (found.rows < columns.stop))
            scores[own, found.rows[own] - columns.start] = -np.inf
            found.offer(0, _offers(scores, found.entries, columns.start))
        return found

    return parallel_map(search, blocks(len(rows), ROWS_PER_REFRESH))


def _partners(points: Floats) -> Floats:
    """Rows [u, 1, q] for rows [u, q, 1]."""
    swapped = points.copy()
    swapped[:, -2], swapped[:, -1] = points[:, -1], points[:, -2]
    return swapped


def _tiles(bands: list[slice], num_jobs: int) -> Iterator[tuple[slice, slice]]:
    """The upper triangle, square by square, so that a job's run of tiles touches few points."""
    groups = [bands[group] for group in blocks(len(bands), len(bands) // math.isqrt(num_jobs))]
    for rows, columns in combinations_with_replacement(groups, 2):
        yield from (
            combinations_with_replacement(rows, 2) if rows is columns else product(rows, columns)
        )


def _offers(scores: Floats, lists: Floats, first_column: int) -> Offers:
    """The scores of a tile that can enter its rows' lists, which are rows of entries."""
    length = lists.shape[1]
    # A list's worst score only rises, so reading it while it is updated does no harm.
    floors = _raised(scores, lists[:, 0].astype(np.float32), length)
    # Few scores pass, so the tile is read just once, for the maxima of runs of a row's scores.
    runs, maxima = _runs(scores)
    rows, places = np.divmod(np.flatnonzero(maxima > floors[:, None]), maxima.shape[1])
    values = runs[rows, places]
    above = values > floors[rows, None]
    if np.count_nonzero(above) > 4 * length * len(scores):  # ties: take each row's best few
        columns = np.argpartition(scores, -length, axis=1)[:, -length:].ravel()
        rows = np.arange(len(scores)).repeat(length)
        passed = scores[rows, columns]
    else:
        hits = np.flatnonzero(above)
        run, step = np.divmod(hits, runs.shape[2])
        rows, columns, passed = rows[run], places[run] * runs.shape[2] + step, values.take(hits)
    bits = passed.astype(np.float64).view(np.int64) | (first_column + columns)
    return rows, bits.view(np.float64)


def _runs(scores: Floats) -> tuple[Floats, Floats]:
    """Each row cut into equal runs, and their maxima. numpy is fast on long stretches of memory."""
    count, width = scores.shape
    if scores.flags.c_contiguous:
        size = RUN_ALONG_MEMORY if width % RUN_ALONG_MEMORY == 0 else width
        maxima = np.maximum.reduceat(scores.ravel(), np.arange(0, scores.size, size))
        return scores.reshape(count, -1, size), maxima.reshape(count, -1)
    runs = scores.reshape(count, -1, math.gcd(width, RUN_ACROSS_MEMORY))
    return runs, runs.max(axis=2)


def _raised(scores: Floats, floors: Floats, length: int) -> Floats:
    """Floors for empty lists: if k groups of a row's scores reach a value, k scores do."""
    groups = 4 * length
    if floors.min() > -np.inf or scores.shape[1] < groups:
        return floors
    whole_groups = scores[:, : scores.shape[1] // groups * groups]
    maxima = whole_groups.reshape(len(scores), -1, groups).max(axis=1)
    reached: Floats = np.sort(maxima, axis=1)[:, -length]
    return np.maximum(floors, np.nextafter(reached, -np.inf))
