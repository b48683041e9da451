"""Joining clusters that are one speaker in two moods, calls or rooms.

Look-alike speakers resemble each other along the few directions in which the pool varies most.
Parts of one speaker do so in all directions. So clusters are compared after whitening.
"""

from dataclasses import dataclass

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Bools, Floats, Ints, blocks, distinct, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.linalg import symmetric_power
from daadapt.plda.shrinkage import shrunk_cov
from daadapt.threads import parallel_map

STRANGERS = 2000  # clusters enough to show how alike strangers are


@dataclass(frozen=True)
class Merging:
    """Two clusters merge if each is the other's nearest, and their cosine passes both tests."""

    # * Of the cosine that two random halves of one speaker would have, for a union of the usual
    # size. A larger union needs more, by the root of its size.
    likeness: float = 0.45
    margin: float = 1.0  # * standard deviations above the nearest of as many strangers
    # A few close pairs are look-alikes. Speakers are split only if this share of clusters has one.
    common: float = 0.15
    passes: int = 3
    floor: float = 0.05  # of the mean variance; it keeps whitening from blowing up empty directions


class Merger:
    def __init__(self, points: Floats, cov: Floats, is_pinned: Bools, settings: Merging) -> None:
        """For centred points. Two clusters that both hold pinned points stay apart."""
        self._points, self._is_pinned, self._settings = points, is_pinned, settings
        self._are_split = False
        self._whitener = symmetric_power(shrunk_cov(cov, settings.floor), -0.5).astype(points.dtype)

        def scales(block: slice) -> Floats:
            white = points[block] @ self._whitener
            inverse_lengths: Floats = np.maximum(np.vecdot(white, white), 1e-30) ** -0.5
            return inverse_lengths

        self._scales = np.concatenate(
            list(parallel_map(scales, blocks(len(points), ROWS_PER_BLOCK)))
        )

    def merged(self, labels: Ints, rivals: Ints) -> Ints:
        """`rivals` has, for each point, rows whose clusters may be its speaker's too, or -1."""
        names, sizes, sums = sum_by_label(self._points, labels, self._scales, self._points.dtype)
        sums = sums @ self._whitener  # of whitened unit vectors
        labels = np.searchsorted(names, labels)
        rows, columns = np.nonzero(rivals >= 0)
        pairs = np.stack([labels[rows], labels[rivals[rows, columns]]])
        for _ in range(self._settings.passes):
            if len(sizes) < 2 or sizes.max() < 2:
                break
            codes = distinct(pairs.min(axis=0) * len(sizes) + pairs.max(axis=0))
            pairs = np.stack(np.divmod(codes, len(sizes)))
            is_pinned = np.bincount(labels[self._is_pinned], minlength=len(sizes)) > 0
            pairs = pairs[:, (pairs[0] != pairs[1]) & ~is_pinned[pairs].all(axis=0)]
            partners, own = self._partners(sums, sizes, pairs), np.arange(len(sizes))
            unions = np.where(partners[partners] == own, np.minimum(own, partners), own)
            self._are_split |= bool(np.mean(partners != own) > self._settings.common)
            if not self._are_split or (unions == own).all():
                break
            is_kept = unions == own
            sums[unions[~is_kept]] += sums[~is_kept]
            sums, sizes = sums[is_kept], np.bincount(unions, sizes)[own[is_kept]].astype(int)
            renamed = (np.cumsum(is_kept) - 1)[unions]
            labels, pairs = renamed[labels], renamed[pairs]
        return labels

    def _partners(self, sums: Floats, sizes: Ints, pairs: Ints) -> Ints:
        """The cluster that each would merge with, or itself."""
        count, own, means = len(sizes), np.arange(len(sizes)), with_length(sums)
        # From the mean cosine within clusters: the cosine of each cluster's mean with its speaker.
        alike = np.clip(np.sum(np.vecdot(sums, sums) / sizes - 1) / np.sum(sizes - 1), 1e-3, 1)
        precision = np.sqrt(sizes * alike / (sizes * alike + 1 - alike))
        some = means[:STRANGERS]
        squared_cosines = np.square(some.T @ some, dtype=np.float64).sum() - len(some)
        deviation = np.sqrt(max(squared_cosines, 0) / (len(some) * (len(some) - 1)))
        by_chance = deviation * (np.sqrt(2 * np.log(count)) + self._settings.margin)

        def cosines_of(block: slice) -> Floats:
            first, second = means[pairs[0, block]], means[pairs[1, block]]
            cosines: Floats = np.vecdot(first, second)
            return cosines

        parts = parallel_map(cosines_of, blocks(pairs.shape[1], ROWS_PER_BLOCK))
        cosines = np.concatenate([np.empty(0), *parts])
        rising = np.flatnonzero(cosines > by_chance)
        rising = rising[np.argsort(cosines[rising])]
        places = np.full(count, -1)  # in `rising`, of each cluster's best pair
        for side in pairs[:, rising]:
            np.maximum.at(places, side, np.arange(len(rising)))
        nearest, best = own.copy(), np.zeros(count)
        found, chosen = places >= 0, rising[places[places >= 0]]
        nearest[found], best[found] = pairs[:, chosen].sum(axis=0) - own[found], cosines[chosen]

        usual_union = 1.5 * (sizes @ sizes) / sizes.sum()
        likeness = self._settings.likeness * np.sqrt((sizes + sizes[nearest]) / usual_union)
        return np.where(best > likeness * precision * precision[nearest], nearest, own)
