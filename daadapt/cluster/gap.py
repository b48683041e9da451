"""Ward's clusters, counted by a gap statistic (after Tibshirani et al. 2001).

Cutting any cloud of points into clusters explains some of its variance. The gap is how much more
Ward's cut explains than it does for a cloud of the same shape that has no clusters. Unlike the
silhouette, it peaks near the true count even when speakers overlap, and is near 0 without them.
"""

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.ward import unexplained_shares, ward_linkage
from daadapt.threads import parallel_map

CENTRES_TRIED = 16


def gap_clusters(points: Floats, random: np.random.Generator) -> tuple[Ints, float]:
    """Labels for unit-length points, and the gap: the share of variance that only they explain."""
    centred = points - points.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    without_clusters = with_length(random.permuted(centred @ axes, axis=0))
    # A linkage of this size is mostly small steps, so the cores gain most from one cloud each.
    dendrogram, by_chance = parallel_map(ward_linkage, [points, without_clusters])
    gaps = unexplained_shares(by_chance) - unexplained_shares(dendrogram)
    count = int(gaps[: max(len(points) // 2, 1)].argmax()) + 1
    return dendrogram.cut(count), float(gaps[count - 1])


def region(points: Floats, size: int) -> Ints:
    """`size` unit points that lie together, so that speakers recur among them as in no sample.

    They surround one of the first few points: the one with the nearest neighbour, since a noisy
    point is surrounded by noisy ones.
    """
    cosines = points[:CENTRES_TRIED] @ points.T
    np.fill_diagonal(cosines, -1)
    around = cosines[cosines.max(axis=1).argmax()]
    return np.sort(np.argsort(-around, kind="stable")[:size])
