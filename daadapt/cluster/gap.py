"""Ward's clusters, counted by a gap statistic (after Tibshirani et al. 2001).

Cutting any cloud of points into clusters explains some of its variance. The gap is how much more
Ward's cut explains than it does for a cloud of the same shape that has no clusters. Unlike the
silhouette, it peaks near the true count even when speakers overlap, and is near 0 without them.
"""

from collections.abc import Iterator

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ward import ward_linkage
from daadapt.plda.preprocessing import with_length
from daadapt.progress import progress

MOST_POINTS_A_PART = 5000
SPEAKERLESS_GAP = 0.01  # sets in which no speaker recurs reach this much


def gap_clusters(points: Floats, random: np.random.Generator) -> tuple[Ints, float]:
    """Labels for unit-length points, and the gap: the share of variance that only they explain.

    A large set is clustered in parts, in linear time. A speaker on a border then gets two
    clusters, so the labels are a start for `redraw_labels`, which joins them again.
    """
    labels, gap, num_clusters = np.empty(len(points), np.intp), 0.0, 0
    with progress("clustering", len(points)) as advance:
        for rows, coordinates in _parts(points, np.arange(len(points))):
            dendrogram = ward_linkage(points[rows])
            shuffled = with_length(random.permuted(coordinates, axis=0))
            gaps = _unexplained(ward_linkage(shuffled)) - _unexplained(dendrogram)
            count = int(gaps[: max(len(rows) // 2, 1)].argmax()) + 1
            labels[rows] = num_clusters + dendrogram.cut(count)
            num_clusters += count
            gap += float(gaps[count - 1]) * len(rows) / len(points)
            advance(len(rows))
    return labels, gap


def _parts(points: Floats, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    """Rows, halved along their widest axis until few enough, with their principal coordinates."""
    centred = points[rows] - points[rows].mean(axis=0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    if len(rows) <= MOST_POINTS_A_PART:
        yield rows, centred @ axes
        return
    halves = np.array_split(rows[np.argsort(centred @ axes[:, -1], kind="stable")], 2)
    del centred
    for half in halves:
        yield from _parts(points, half)


def _unexplained(ward: Dendrogram) -> Floats:
    """The share of the variance that lies within clusters, for 1, 2, ... N clusters."""
    sums = np.append(0, np.cumsum(-ward.scores))[::-1]
    shares: Floats = sums / max(sums[0], np.finfo(float).tiny)
    return shares
