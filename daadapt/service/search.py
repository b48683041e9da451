"""Exact searches among many stored rows, in memory that does not grow with the pairs."""

from collections.abc import Sequence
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

    The highest comes first. Query i passes over the row `skipped[i]`, unless that is -1. A place
    that no row fills holds -1 and -inf.
    """
    rows = np.full((len(queries), count), -1)
    values = np.full(rows.shape, -np.inf, queries.dtype)

    def search(block: slice) -> None:
        own, finds = skipped[block], []
        room = np.empty(len(own) * min(len(stored), STORED_PER_TILE), values.dtype)
        for tile in blocks(len(stored), STORED_PER_TILE):
            products = room[: len(own) * (tile.stop - tile.start)].reshape(len(own), -1)
            np.matmul(queries[block], stored[tile].T, out=products)
            is_inside = (own >= tile.start) & (own < tile.stop)
            products[is_inside, own[is_inside] - tile.start] = -np.inf
            # Only a product above the lowest that is kept can matter, and few are.
            bars = values[block, -1] if tile.start else _first_bars(products, count)
            places = np.flatnonzero(products > bars[:, None])
            owners, columns = np.divmod(places, products.shape[1])
            finds.append((owners, tile.start + columns, room[places]))
            if tile.stop == len(stored) or sum(len(find[0]) for find in finds) >= count * len(own):
                _merge(finds, rows[block], values[block])
                finds.clear()

    for_each(search, blocks(len(queries), QUERIES_PER_TILE), max(len(queries), len(stored)))
    return rows, values


def _first_bars(products: Floats, count: int) -> Floats:
    """For each query, a value that `count` products exceed: the best of as many groups do."""
    size = products.shape[1] // count
    groups = products[:, : count * size].reshape(len(products), count, size)
    bars: Floats = np.nextafter(groups.max(axis=2, initial=-np.inf).min(axis=1), -np.inf)
    return bars


def _merge(finds: Sequence[tuple[Ints, Ints, Floats]], rows: Ints, values: Floats) -> None:
    """Keeps each query's best in `rows` and `values`. A find has queries, rows and products."""
    queries, count = np.arange(len(rows)), rows.shape[1]
    kept = queries.repeat(count), rows.ravel(), values.ravel()
    owners, found, products = (np.concatenate(parts) for parts in zip(kept, *finds, strict=True))
    order = np.lexsort((-products, owners))
    best = order[np.searchsorted(owners[order], queries)[:, None] + np.arange(count)]
    rows[:], values[:] = found[best], products[best]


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
