"""Ward's clusters, counted by a gap statistic (after Tibshirani et al. 2001).

Cutting any cloud of points into clusters explains some of its variance. The gap is how much more
Ward's cut explains than it does for a cloud of the same shape that has no clusters. Unlike the
silhouette, it peaks near the true count even when speakers overlap, and is near 0 without them.
"""

from collections.abc import Iterator

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ward import ward_linkage
from daadapt.progress import progress
from daadapt.threads import parallel_map

MOST_POINTS_A_PART = 5000
SPEAKERLESS_GAP = 0.01  # sets in which no speaker recurs reach this much


def gap_clusters(
    points: Floats, random: np.random.Generator, part_size: int = MOST_POINTS_A_PART
) -> tuple[Ints, float]:
    """Labels for unit-length points, and the gap: the share of variance that only they explain.

    A large set is clustered in parts, in linear time. A speaker on a border then gets two
    clusters, so the labels are a start for `redraw_labels`, which joins them again.
    """
    labels, gap, num_clusters = np.empty(len(points), np.intp), 0.0, 0
    parts = list(_parts(points, np.arange(len(points)), part_size))

    def clouds() -> Iterator[Floats]:
        for rows in parts:
            yield points[rows]
            centred, axes = _centred_with_axes(points[rows])
            yield with_length(random.permuted(centred @ axes, axis=0))

    # A linkage of this size is mostly small steps, so the cores gain most from one cloud each.
    trees = parallel_map(ward_linkage, clouds())
    with progress("clustering", len(points)) as advance:
        for dendrogram, by_chance, rows in zip(trees, trees, parts, strict=True):
            gaps = _unexplained(by_chance) - _unexplained(dendrogram)
            count = int(gaps[: max(len(rows) // 2, 1)].argmax()) + 1
            labels[rows] = num_clusters + dendrogram.cut(count)
            num_clusters += count
            gap += float(gaps[count - 1]) * len(rows) / len(points)
            advance(len(rows))
    return labels, gap


def _parts(points: Floats, rows: Ints, size: int) -> Iterator[Ints]:
    """Rows, halved along their widest axis until few enough."""
    if len(rows) <= size:
        yield rows
        return
    centred, axes = _centred_with_axes(points[rows])
    halves = np.array_split(rows[np.argsort(centred @ axes[:, -1], kind="stable")], 2)
    del centred
    for half in halves:
        yield from _parts(points, half, size)


def _centred_with_axes(points: Floats) -> tuple[Floats, Floats]:
    """The points less their mean, and their principal axes as columns, the widest last."""
    centred = points - points.mean(axis=0)
    return centred, np.linalg.eigh(centred.T @ centred)[1]


def _unexplained(ward: Dendrogram) -> Floats:
    """The share of the variance that lies within clusters, for 1, 2, ... N clusters."""
    sums = np.append(0, np.cumsum(-ward.scores))[::-1]
    shares: Floats = sums / max(sums[0], np.finfo(float).tiny)
    return shares
