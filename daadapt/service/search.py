"""Exact searches among many stored rows, in memory that does not grow with the pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.threads import for_each

QUERIES_PER_TILE, STORED_PER_TILE = 512, 1024
ROUNDING = 1e-5  # of a vector's length; a text archive or float32 changes it by less


def highest_products(
    queries: Floats, stored: Floats, count: int, skipped: Ints
) -> tuple[Ints, Floats]:
    """For each query, the `count` stored rows with the highest products, and those products.

    They come in no order. Query i passes over the row `skipped[i]`, unless that is -1. A place
    that no row fills holds -1 and -inf.
    """
    rows = np.full((len(queries), count), -1)
    values = np.full(rows.shape, -np.inf, queries.dtype)

    def search(block: slice) -> None:
        own = skipped[block]
        room = np.empty(len(own) * min(len(stored), STORED_PER_TILE), values.dtype)
        for tile in blocks(len(stored), STORED_PER_TILE):
            products = room[: len(own) * (tile.stop - tile.start)].reshape(len(own), -1)
            np.matmul(queries[block], stored[tile].T, out=products)
            is_inside = (own >= tile.start) & (own < tile.stop)
            products[is_inside, own[is_inside] - tile.start] = -np.inf
            _keep_highest(products, tile.start, rows[block], values[block])

    for_each(search, blocks(len(queries), QUERIES_PER_TILE), max(len(queries), len(stored)))
    return rows, values


def _keep_highest(products: Floats, first_row: int, rows: Ints, values: Floats) -> None:
    """Each query's highest product replaces the lowest that it has kept, until none is higher.

    After the first few tiles most queries drop out at once, so this takes about one pass.
    """
    active = np.arange(len(products))
    while len(active):
        best, lowest = products.argmax(axis=1), values[active].argmin(axis=1)
        places = np.arange(len(active))
        highest = products[places, best]
        gains = highest > values[active, lowest]
        products[places, best] = -np.inf
        active, lowest = active[gains], lowest[gains]
        rows[active, lowest], values[active, lowest] = first_row + best[gains], highest[gains]
        if rows.shape[1] == 1:
            return
        if not gains.all():
            products = products[gains]


@dataclass(frozen=True, eq=False)
class Lookup:
    """Finds vectors by their values. It sorts them by their product with a random direction."""

    vectors: Floats
    order: Ints
    keys: Floats  # ascending

    @classmethod
    def of(cls, vectors: Floats) -> Self:
        keys = _keys(vectors)
        order = np.argsort(keys)
        return cls(vectors, order, keys[order])

    def rows_of(self, wanted: Floats) -> Ints:
        """For each wanted vector, a row that equals it but for rounding, or else -1."""
        keys, slack = _keys(wanted), ROUNDING * np.linalg.vector_norm(wanted, axis=1)
        places, ends = np.searchsorted(self.keys, [keys - slack, keys + slack])
        found = np.full(len(wanted), -1)
        while len(unsettled := np.flatnonzero((found < 0) & (places < ends))):
            rows = self.order[places[unsettled]]
            distances = np.linalg.vector_norm(self.vectors[rows] - wanted[unsettled], axis=1)
            found[unsettled] = np.where(distances <= slack[unsettled], rows, -1)
            places += 1
        return found


def _keys(vectors: Floats) -> Floats:
    direction = np.random.default_rng(0).standard_normal(vectors.shape[1])
    keys: Floats = vectors @ (direction / np.linalg.norm(direction)).astype(vectors.dtype)
    return keys
