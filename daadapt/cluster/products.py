"""The points of the live clusters, and their products with others, made in batches.

One product with all points is bound by memory, so it takes as long as many. Rows of products are
therefore made ahead of need, and kept.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from daadapt.arrays import Floats, Ints, blocks

SPARE_COLUMNS = 1 / 8  # for unions; when they are used up, the dead columns are dropped


class Columns:
    """A point and some `terms` for each cluster, in order of age. Term 0 is inf once it is gone."""

    def __init__(self, points: Floats, terms: Floats, kept_rows: int) -> None:
        """Takes over `points`, which has `room_for` the clusters; `terms` has a row a term."""
        self._end = self._next_cluster = len(terms[0])
        self._limit = room_for(self._end)
        self._points = points
        self._terms = np.empty((len(terms), self._limit), points.dtype)
        self._terms[:, : self._end] = terms
        self._clusters = np.arange(self._limit)
        self._kept_rows = kept_rows
        self._rows: dict[Hashable, tuple[Floats, Floats]] = {}  # a point and its products

    @property
    def clusters(self) -> Ints:
        return self._clusters[: self._end]

    @property
    def points(self) -> Floats:
        return self._points[: self._end]

    @property
    def terms(self) -> Floats:
        return self._terms[:, : self._end]

    def place(self, cluster: int) -> int:
        return int(self.clusters.searchsorted(cluster))

    def older_products(self, clusters: Ints) -> list[Floats]:
        """Each cluster's products with the columns before its own."""
        places = self.clusters.searchsorted(clusters)
        products = self._points[places] @ self._points[: places.max(initial=0)].T
        return [row[:place] for row, place in zip(products, places, strict=True)]

    def __contains__(self, key: Hashable) -> bool:
        return key in self._rows

    def prepare(self, keys: Sequence[Hashable], points: Floats) -> None:
        """Makes and keeps these points' products with all columns."""
        for key, point, row in zip(keys, points, points @ self.points.T, strict=True):
            self.keep(key, point.copy(), row.copy())

    def keep(self, key: Hashable, point: Floats, products: Floats) -> None:
        self._rows[key] = point, products

    def take(self, key: Hashable) -> tuple[Floats, Floats]:
        """Gives up a kept point and its products, which now cover the newer columns too."""
        point, products = self._rows.pop(key)
        return point, np.concatenate([products, self.points[len(products) :] @ point])

    def remove(self, cluster: int) -> None:
        self._terms[0, self.place(cluster)] = np.inf

    def append(self, point: Floats, terms: Floats) -> int:
        """Adds the next cluster, and returns its number. The other columns may move."""
        self._points[self._end], self._terms[:, self._end] = point, terms
        self._clusters[self._end] = self._next_cluster
        self._end += 1
        self._next_cluster += 1
        while len(self._rows) > self._kept_rows:
            del self._rows[next(iter(self._rows))]
        if self._end == self._limit:
            self._drop_dead_columns()
        return self._next_cluster - 1

    def _drop_dead_columns(self) -> None:
        is_live = self.terms[0] < np.inf
        live = np.flatnonzero(is_live)
        for block in blocks(len(live), 64):
            self._points[block] = self._points[live[block]]
        self._end, self._limit = len(live), room_for(len(live))
        self._terms[:, : self._end] = self._terms[:, live]
        self._clusters[: self._end] = self._clusters[live]
        for key, (point, products) in self._rows.items():
            self._rows[key] = point, products[is_live[: len(products)]]


def room_for(count: int) -> int:
    return count + int(SPARE_COLUMNS * count) + 32
