"""The sequential information bottleneck (Slonim et al. 2002), as a refinement of a clustering.

Each item in turn leaves its cluster and joins the one where it loses least. The objective never
falls, and the number of clusters stays, since an item that is alone does not move.
"""

import logging

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.cluster.ib.divergence import (
    VALUES_IN_CACHE,
    Extent,
    compression,
    loss_bounds,
    mixed,
    negentropy,
)
from daadapt.cluster.ib.relevance import LEAST_VALUE, RelevanceRows
from daadapt.memory import require_memory
from daadapt.progress import progress

log = logging.getLogger(__name__)

ITEMS_BOUNDED_TOGETHER = 128


def refined(rows: RelevanceRows, labels: Ints, beta: float, passes: int) -> Ints:
    """The labels after so many passes over the items, or as soon as a pass moves none."""
    labels = labels.copy()
    clusters = _Clusters(rows, labels, beta)
    for number in range(1, passes + 1):
        before = labels.copy()
        with progress(f"refining, pass {number}", len(rows)) as advance:
            for block in blocks(len(rows), ITEMS_BOUNDED_TOGETHER):
                clusters.reassign(rows[block], labels[block])
                advance(block.stop - block.start)
        moved = np.count_nonzero(labels != before)
        log.info("refinement pass %d moved %d of %d vectors", number, moved, len(rows))
        if not moved:
            break
    return labels


class _Clusters:
    """Each cluster's sum of rows, in float64 so that items can leave, and what follows from it."""

    def __init__(self, rows: RelevanceRows, labels: Ints, beta: float) -> None:
        self._beta = beta
        self._sizes = np.bincount(labels).astype(np.float64)
        shape = len(self._sizes), rows.width
        size = shape[0] * shape[1] * (8 + rows.points.itemsize)
        require_memory(size, f"refining {shape[0]:,} clusters", "leave out --refine-passes")
        self._sums, self._roots = np.zeros(shape), np.empty(shape, rows.points.dtype)
        for block in blocks(len(rows), ITEMS_BOUNDED_TOGETHER):
            clusters, _, sums = sum_by_label(rows[block], labels[block])
            self._sums[clusters] += sums
        self._mean_row = self._sums.sum(axis=0) / len(rows)
        self._negentropies, self._lows, self._highs = np.empty((3, shape[0]))
        for cluster in range(shape[0]):
            self._update(cluster)

    def reassign(self, rows: Floats, labels: Ints) -> None:
        """Moves each of these items in turn, and updates `labels`."""
        roots, ratios = np.sqrt(rows), rows / self._mean_row
        products = roots @ self._roots.T
        for item, row in enumerate(rows):
            if self._sizes[own := labels[item]] == 1:
                continue
            extent = Extent.of(np.ones(1), ratios[item])
            distances = 2 - 2 * products[item] / len(row)
            others = Extent(self._sizes, self._lows, self._highs)
            best = self._best(row, own, loss_bounds(extent, others, distances, self._beta))
            if best != own:
                labels[item] = best
                for cluster, sign in ((own, -1), (best, 1)):
                    self._sums[cluster] += sign * row
                    self._sizes[cluster] += sign
                    self._update(cluster)
                    products[item:, cluster] = roots[item:] @ self._roots[cluster]

    def _best(self, row: Floats, own: int, bounds: Floats) -> int:
        """The cluster where the item loses least; its own on a tie."""
        own_negentropy = negentropy(row)

        def losses(sizes: Floats, without: Floats, joined: Floats) -> Floats:
            lost: Floats = own_negentropy + sizes * without - (sizes + 1) * joined
            return lost - compression(sizes, 1.0, self._beta)

        rest = self._sizes[own] - 1
        remainder = _mean(self._sums[own] - row, rest).astype(row.dtype)
        best, least = own, float(losses(rest, negentropy(remainder), self._negentropies[own]))
        least -= np.finfo(row.dtype).eps * self._sizes[own]  # or duplicates would move for ever
        bounds[own] = np.inf
        rivals = np.flatnonzero(bounds < least)
        rivals = rivals[bounds[rivals].argsort()]
        for block in blocks(len(rivals), VALUES_IN_CACHE // len(row)):
            if bounds[rivals[block.start]] >= least:
                break
            sizes = self._sizes[clusters := rivals[block]]
            unions = mixed(row, np.square(self._roots[clusters]), sizes / (sizes + 1))
            found = losses(sizes, self._negentropies[clusters], negentropy(unions))
            if found.min() < least:
                best, least = int(clusters[found.argmin()]), float(found.min())
        return best

    def _update(self, cluster: int) -> None:
        row = _mean(self._sums[cluster], self._sizes[cluster]).astype(self._roots.dtype)
        self._roots[cluster], self._negentropies[cluster] = np.sqrt(row), negentropy(row)
        extent = Extent.of(self._sizes[cluster], row / self._mean_row)
        self._lows[cluster], self._highs[cluster] = extent.low, extent.high


def _mean(total: Floats, size: float) -> Floats:
    mean: Floats = np.maximum(total / size, LEAST_VALUE)
    return mean
