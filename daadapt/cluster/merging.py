"""Joining clusters that are one speaker in two moods, calls or rooms.

Look-alike speakers resemble each other along the few directions in which the pool varies most.
Parts of one speaker do so in all directions. So clusters are compared after whitening.
"""

from dataclasses import dataclass

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Bools, Floats, Ints, blocks, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.search import Effort, best_matches
from daadapt.linalg import symmetric_power
from daadapt.plda.shrinkage import shrunk_cov
from daadapt.threads import parallel_map


@dataclass(frozen=True)
class Merging:
    """Two clusters merge if each is the other's nearest, and their cosine passes both tests."""

    likeness: float = 0.45  # of what two random halves of one speaker would reach
    margin: float = 1.5  # standard deviations above the nearest of as many strangers
    passes: int = 3
    floor: float = 0.05  # of the mean variance; it keeps whitening from blowing up empty directions


class Merger:
    def __init__(self, points: Floats, cov: Floats, is_pinned: Bools, settings: Merging) -> None:
        """For centred points. Two clusters that both hold pinned points stay apart."""
        self._points, self._is_pinned, self._settings = points, is_pinned, settings
        self._whitener = symmetric_power(shrunk_cov(cov, settings.floor), -0.5).astype(points.dtype)

        def scales(block: slice) -> Floats:
            white = points[block] @ self._whitener
            inverse_lengths: Floats = np.maximum(np.vecdot(white, white), 1e-30) ** -0.5
            return inverse_lengths

        self._scales = np.concatenate(
            list(parallel_map(scales, blocks(len(points), ROWS_PER_BLOCK)))
        )

    def merged(self, labels: Ints, effort: Effort) -> Ints:
        names, sizes, sums = sum_by_label(self._points, labels, self._scales)
        sums = sums.astype(self._points.dtype) @ self._whitener  # of whitened unit vectors
        labels = np.searchsorted(names, labels)
        for _ in range(self._settings.passes):
            if len(sizes) < 2 or sizes.max() < 2:
                break
            is_pinned = np.bincount(labels[self._is_pinned], minlength=len(sizes)) > 0
            partners, own = self._partners(sums, sizes, is_pinned, effort), np.arange(len(sizes))
            unions = np.where(partners[partners] == own, np.minimum(own, partners), own)
            if (unions == own).all():
                break
            kept, _, wide_sums = sum_by_label(sums, unions)
            sums, sizes = wide_sums.astype(sums.dtype), np.bincount(unions, sizes)[kept].astype(int)
            labels = np.searchsorted(kept, unions)[labels]
        return labels

    def _partners(self, sums: Floats, sizes: Ints, is_pinned: Bools, effort: Effort) -> Ints:
        """The cluster that each would merge with, or itself."""
        count, own, means = len(sizes), np.arange(len(sizes)), with_length(sums)
        # From the mean cosine within clusters: the cosine of each cluster's mean with its speaker.
        alike = np.clip(np.sum(np.vecdot(sums, sums) / sizes - 1) / np.sum(sizes - 1), 1e-3, 1)
        precision = np.sqrt(sizes * alike / (sizes * alike + 1 - alike))
        squared_cosines = np.square(means.T @ means, dtype=np.float64).sum() - count
        deviation = np.sqrt(max(squared_cosines, 0) / (count * (count - 1)))
        by_chance = deviation * (np.sqrt(2 * np.log(count)) + self._settings.margin)

        best_two = best_matches(means, means, np.zeros(count, means.dtype), 2, effort)
        nearest = np.where(best_two[:, 0] == own, best_two[:, 1], best_two[:, 0])
        least = np.maximum(by_chance, self._settings.likeness * precision * precision[nearest])
        is_close = (nearest >= 0) & (np.vecdot(means, means[nearest]) > least)
        return np.where(is_close & ~(is_pinned & is_pinned[nearest]), nearest, own)
