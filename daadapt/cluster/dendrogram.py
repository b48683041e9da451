"""The record of an agglomerative clustering, from which any number of clusters can be cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError

# A score that equals a threshold may be held a few float32 steps below it.
THRESHOLD_TOLERANCE = 5e-7


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """The N - 1 merges of N items, in order, and their scores; higher means more alike.

    A cluster goes by the index of one of its items. Each row of `merges` is (kept, absorbed): two
    clusters, whose union goes by `kept` from then on.
    """

    merges: Ints
    scores: Floats

    @classmethod
    def from_unordered(cls, merges: Ints, scores: Floats) -> Self:
        """For a linkage whose scores never rise, from merges that each follow their parts'."""
        # Rounding can lift a merge above one that it builds on, which sorting would put after it.
        ceilings = [np.inf] * (len(merges) + 1)
        capped = []
        for (kept, absorbed), score in zip(merges.tolist(), scores.tolist(), strict=True):
            ceilings[kept] = min(score, ceilings[kept], ceilings[absorbed])
            capped.append(ceilings[kept])
        order = np.argsort(np.negative(capped), kind="stable")
        return cls(merges[order], np.array(capped)[order])

    @property
    def num_items(self) -> int:
        return len(self.merges) + 1

    def cut(self, num_clusters: int) -> Ints:
        """Each item's cluster, numbered from 0 in order of first appearance."""
        if not 1 <= num_clusters <= self.num_items:
            raise DaadaptError(
                f"cannot make {num_clusters} clusters of {self.num_items} vectors; "
                f"ask for 1 to {self.num_items}"
            )
        names = cluster_names(self.num_items, self.merges[: self.num_items - num_clusters])
        _, first_items, labels = np.unique(names, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first_items))[labels]

    def cut_by_age(self, num_clusters: int) -> Ints:
        """`cut`, numbered as Kaldi does: lone items first, then clusters by their last merge."""
        labels = self.cut(num_clusters)
        kept = self.merges[: self.num_items - num_clusters, 0]
        last_merges = np.full(num_clusters, -1)
        np.maximum.at(last_merges, labels[kept], np.arange(len(kept)))
        renumbered: Ints = np.argsort(np.argsort(last_merges, kind="stable"))[labels]
        return renumbered

    def count_at(self, threshold: float) -> int:
        """The number of clusters when merging stops at the first score below `threshold`."""
        below = self.scores + THRESHOLD_TOLERANCE * np.abs(self.scores) < threshold
        return self.num_items - int(below.argmax()) if below.any() else 1

    def layout(self) -> tuple[Ints, Ints]:
        """The items in an order that keeps every cluster together, and where each merge lies.

        With (start, middle, stop) a merge's row, it joins order[start:middle] and
        order[middle:stop].
        """
        merges = self.merges.tolist()
        sizes = [1] * self.num_items
        for kept, absorbed in merges:
            sizes[kept] += sizes[absorbed]
        starts = [0] * self.num_items
        spans = []
        for kept, absorbed in reversed(merges):
            sizes[kept] -= sizes[absorbed]
            middle = starts[absorbed] = starts[kept] + sizes[kept]
            spans.append((starts[kept], middle, middle + sizes[absorbed]))
        return np.argsort(starts), np.array(spans[::-1], dtype=np.intp).reshape(-1, 3)


def cluster_names(num_items: int, merges: Ints) -> Ints:
    """The item that each item's cluster goes by after these (kept, absorbed) merges."""
    names = np.arange(num_items)
    names[merges[:, 1]] = merges[:, 0]
    while not np.array_equal(further := names[names], names):
        names = further
    return names
