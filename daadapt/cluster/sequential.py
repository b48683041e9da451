"""The sequential information bottleneck (Slonim et al. 2002), as a refinement of a clustering.

Each item in turn leaves its cluster and joins the one where it loses least. The objective never
falls, and the number of clusters stays, since an item that is alone does not move.
"""

import logging

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.cluster.divergence import Extent, compression, loss_bounds, mixed, negentropy
from daadapt.cluster.memory import require_memory
from daadapt.cluster.relevance import LEAST_VALUE, RelevanceRows
from daadapt.progress import progress

log = logging.getLogger(__name__)

ROWS_PER_BLOCK = 128


def refined(rows: RelevanceRows, labels: Ints, beta: float, passes: int) -> Ints:
    """The labels after so many passes over the items, or as soon as a pass moves none."""
    labels = labels.copy()
    clusters = _Clusters(rows, labels, beta)
    for number in range(1, passes + 1):
        before = labels.copy()
        with progress(f"refining, pass {number}", len(rows)) as advance:
            for block in blocks(len(rows), ROWS_PER_BLOCK):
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
        for block in blocks(len(rows), ROWS_PER_BLOCK):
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
        slack = 32 * np.finfo(rows.dtype).eps
        for item, row in enumerate(rows):
            if self._sizes[own := labels[item]] == 1:
                continue
            extent = Extent(np.ones(1), ratios[item].min(), ratios[item].max())
            distances = np.maximum(2 - 2 * products[item] / len(row) - slack, 0)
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

        def loss(size: Floats, negentropy_without: Floats, negentropy_with: Floats) -> float:
            lost = own_negentropy + size * negentropy_without - (size + 1) * negentropy_with
            return float((lost - compression(size, np.ones(1), self._beta)).item())

        rest = self._sizes[own] - 1
        without = _mean(self._sums[own] - row, rest).astype(row.dtype)
        best, least = own, loss(rest, negentropy(without), self._negentropies[own])
        least -= np.finfo(row.dtype).eps * self._sizes[own]  # or duplicates would move for ever
        bounds[own] = np.inf
        while bounds[cluster := int(bounds.argmin())] < least:
            size, bounds[cluster] = self._sizes[cluster, None], np.inf
            union = mixed(row, np.square(self._roots[cluster, None]), size / (size + 1))
            if (value := loss(size, self._negentropies[cluster], negentropy(union))) < least:
                best, least = cluster, value
        return best

    def _update(self, cluster: int) -> None:
        row = _mean(self._sums[cluster], self._sizes[cluster]).astype(self._roots.dtype)
        self._roots[cluster], self._negentropies[cluster] = np.sqrt(row), negentropy(row)
        ratios = row / self._mean_row
        self._lows[cluster], self._highs[cluster] = ratios.min(), ratios.max()


def _mean(total: Floats, size: float) -> Floats:
    mean: Floats = np.maximum(total / size, LEAST_VALUE)
    return mean
