"""The merges of the agglomerative information bottleneck, in exact greedy order.

Evaluating every pair's divergence takes cubic time. Instead, the distance between the rows' square
roots bounds each loss from below, and only a pair whose bound leads is evaluated. The roots of a
softmax are nearly linear in the vectors, so at first their projection on that subspace serves.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.cluster.greedy import BoundRow, Merge, Upcoming, greedy_merges
from daadapt.cluster.ib.divergence import (
    VALUES_IN_CACHE,
    Extent,
    compression,
    loss_bounds,
    mixed,
    negentropy,
)
from daadapt.cluster.ib.relevance import RelevanceRows
from daadapt.cluster.products import Columns, room_for
from daadapt.linalg import principal_axes
from daadapt.progress import progress
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

WIDE_ROWS_PER_THREAD = 256
LISTED_PAIRS = 1 << 23
SHORTEST_LIST = 64
PAIRS_AHEAD = 64
WORKING_ROWS = 1024
PAIRS_PER_EVALUATION = 50  # what one divergence costs, in pairs that are bounded without a basis


class _LooseBoundsError(Exception):
    """The evaluations have cost as much as bounds without the projection would."""


def memory_needed(rows: RelevanceRows) -> int:
    """About the most bytes that `bottleneck_merges` holds at once."""
    wide_rows = room_for(len(rows)) + WORKING_ROWS
    values = wide_rows * rows.width + 4 * rows.points.size + WORKING_ROWS * len(rows)
    return values * rows.points.itemsize + 16 * min(LISTED_PAIRS, len(rows) ** 2)


def bottleneck_merges(rows: RelevanceRows, beta: float) -> Iterator[Merge]:
    """Each merge, by the items' places in `rows`, with N times its loss."""
    roots, centre = _roots(rows)
    sizes = np.ones(len(rows))
    if rows.sharpness is not None and rows.width > 4 * rows.points.shape[1]:
        losses = _Losses(roots, sizes, centre, beta, _basis(rows.points, centre))
        with suppress(_LooseBoundsError):
            for kept, absorbed, loss in greedy_merges(losses, np.arange(len(rows))):
                sizes[kept], sizes[absorbed] = sizes[kept] + sizes[absorbed], 0
                yield kept, absorbed, loss
        log.debug("%d divergences brought it to %d clusters", losses.evaluations, (sizes > 0).sum())
    names = np.flatnonzero(sizes)
    for place, name in enumerate(names):
        roots[place] = roots[name]
    losses = _Losses(roots, sizes[names], centre, beta, None)
    yield from greedy_merges(losses, names)
    log.debug("%d divergences finished it", losses.evaluations)


def _roots(rows: RelevanceRows) -> tuple[Floats, Floats]:
    """The square roots of all rows, with room for unions, and those of the mean row."""
    roots = np.empty((room_for(len(rows)), rows.width), rows.points.dtype)

    def fill(block: slice) -> Floats:
        values = rows[block]
        np.sqrt(values, out=roots[block])
        sums: Floats = values.sum(axis=0, dtype=np.float64)
        return sums

    total = np.zeros(rows.width)
    with progress("relevance", len(rows)) as advance:
        for sums in parallel_map(fill, blocks(len(rows), WIDE_ROWS_PER_THREAD)):
            total += sums
            advance(WIDE_ROWS_PER_THREAD)
    return roots, np.sqrt(total / len(rows)).astype(roots.dtype)


def _basis(points: Floats, centre: Floats) -> Floats:
    """Orthonormal columns that span the roots of the softmax, to first order in the cosines."""
    spanning = np.column_stack([centre, points]).astype(np.float64)
    spanning[:, 1:] *= centre[:, None]
    variances, axes = principal_axes(spanning.T @ spanning)
    basis: Floats = spanning @ (axes / np.sqrt(variances))
    return basis.astype(points.dtype)


class _Losses:
    """Costs for `greedy_merges`, of the clusters whose rows have the first of these roots.

    With a basis, a union's roots replace those of its older part. Without one, the roots are
    themselves the points of `Columns`, so that the one large array is never copied.
    """

    def __init__(
        self, roots: Floats, sizes: Floats, centre: Floats, beta: float, basis: Floats | None
    ) -> None:
        self._roots, self._centre, self._beta, self._basis = roots, centre, beta, basis
        self._mean_row = np.square(centre)
        count = self._live = self._next_cluster = len(sizes)
        self._slots = np.arange(2 * count)
        self._sizes, self._negentropies = np.resize(sizes, 2 * count), np.empty(2 * count)
        self.evaluations = 0
        self.list_length = max(LISTED_PAIRS // count, SHORTEST_LIST)
        self.rounding = float(np.finfo(roots.dtype).eps) / 8

        points = roots
        if basis is not None:
            points = np.empty((room_for(count), basis.shape[1] + 1), roots.dtype)

        def describe(block: slice) -> Floats:
            if basis is not None:
                points[block] = self._points(roots[block])
            clusters = range(block.start, block.stop)
            return np.array([self._describe(c, roots[c], points[c]) for c in clusters])

        terms = np.concatenate(list(parallel_map(describe, blocks(count, WIDE_ROWS_PER_THREAD))))
        self._columns = Columns(points, terms.T, 4 * PAIRS_AHEAD)

    def bounds(self, clusters: Ints) -> Iterator[BoundRow]:
        columns = self._columns
        for products in columns.older_products(clusters):
            yield self._bound_row(columns.terms[:, len(products)], products)

    def costs(self, cluster: int, others: Ints, bounds: Floats) -> Floats:
        self.evaluations += len(others)
        if self._basis is not None and self.evaluations * PAIRS_PER_EVALUATION > self._live**2:
            raise _LooseBoundsError
        size, sizes = self._sizes[cluster], self._sizes[others]
        totals = size + sizes
        losses: Floats = size * self._negentropies[cluster] + sizes * self._negentropies[others]
        for block in blocks(len(others), VALUES_IN_CACHE // len(self._centre)):
            losses[block] -= totals[block] * negentropy(self._unions(cluster, others[block]))
        return np.maximum(losses, 0) - compression(size, sizes, self._beta)

    def merge(self, older: int, younger: int, upcoming: Upcoming) -> BoundRow:
        columns = self._columns
        if (older, younger) not in columns:
            ahead = upcoming(min(PAIRS_AHEAD, self._live // 16 + 1))
            pairs = [(older, younger), *(pair for pair in ahead if pair not in columns)]
            columns.prepare(pairs, self._points(np.array([self._union_roots(*p) for p in pairs])))
        point, products = columns.take((older, younger))
        union, roots = self._next_cluster, point
        if self._basis is not None:
            slot = self._slots[union] = self._slots[older]
            roots = self._roots[slot] = self._union_roots(older, younger)
        self._next_cluster += 1
        self._live -= 1
        self._sizes[union] = self._sizes[older] + self._sizes[younger]
        terms = self._describe(union, roots, point)
        columns.remove(older)
        columns.remove(younger)
        clusters, bounds = self._bound_row(terms, products)
        clusters = clusters.copy()
        columns.append(point, terms)
        return clusters, bounds

    def _describe(self, cluster: int, roots: Floats, point: Floats) -> Floats:
        """Notes a cluster's negentropy, and returns half its point's square and its `Extent`."""
        row = np.square(roots)
        self._negentropies[cluster] = negentropy(row)
        extent = Extent.of(self._sizes[cluster], row / self._mean_row)
        return np.array([point @ point / 2, *extent], roots.dtype)

    def _points(self, roots: Floats) -> Floats:
        """Points that are no farther apart than the roots: a projection, and the rest's length."""
        if self._basis is None:
            return roots
        centred = roots - self._centre
        projected = centred @ self._basis
        rest = np.maximum(np.vecdot(centred, centred) - np.vecdot(projected, projected), 0)
        return np.column_stack([projected, np.sqrt(rest)])

    def _bound_row(self, own: Floats, products: Floats) -> BoundRow:
        terms = self._columns.terms[:, : len(products)]
        distances = (terms[0] - products + own[0]) * (2 / len(self._centre))
        bounds = loss_bounds(Extent(*own[1:]), Extent(*terms[1:]), distances, self._beta)
        return self._columns.clusters[: len(products)], bounds

    def _unions(self, cluster: int, others: Ints) -> Floats:
        places: Any = (
            self._columns.clusters.searchsorted if self._basis is None else self._slots.take
        )
        rows = self._roots[places(others)]
        shares = self._sizes[others] / (self._sizes[others] + self._sizes[cluster])
        return mixed(np.square(self._roots[places(cluster)]), np.square(rows, out=rows), shares)

    def _union_roots(self, older: int, younger: int) -> Floats:
        roots: Floats = np.sqrt(self._unions(younger, np.array([older]))[0])
        return roots
