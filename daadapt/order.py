"""An order of items that their values decide, so that ties and samples ignore the input order."""

import numpy as np

from daadapt.arrays import Floats, Ints


def value_keys(*arrays: Floats) -> Floats:
    """A number for each item: its values' sum under fixed random weights."""
    return _keys(arrays, np.random.default_rng(0))


def value_order(*arrays: Floats) -> Ints:
    """A pseudo-random order of the items; each array holds one row, or one value, an item."""
    random = np.random.default_rng(0)
    keys = _keys(arrays, random)
    return np.argsort(keys, kind="stable")[random.permutation(len(keys))]


def steady_order(vectors: Floats) -> Ints:
    """A pseudo-random order that rounding the vectors, as a text archive does, seldom changes.

    The place of a vector comes from its cell in a coarse grid, and it is seldom near a border.
    """
    random = np.random.default_rng(0)
    keys, cells = _grid(vectors, 2.0**-4, random)
    places = np.einsum("i,ij->j", random.random(len(keys)), cells) % 1
    order: Ints = np.lexsort((keys[0], places))
    return order


def copy_numbers(vectors: Floats) -> Ints:
    """A number from 0 for each row, shared by rows that differ only by rounding."""
    cells = _grid(vectors, 2.0**-13, np.random.default_rng(0))[1].astype(np.int64)
    ranks: Ints = np.unique(cells[0] + (cells[1] << 21) + (cells[2] << 42), return_inverse=True)[1]
    return ranks


def _grid(vectors: Floats, width: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Three keys a row, and their cells in a grid of about `width` standard deviations."""
    keys = np.array([_keys((vectors,), random) for _ in range(3)])
    spread = max(keys.std(axis=1).mean(), 1e-3 * np.abs(keys).max())
    return keys, np.floor(keys / 2.0 ** np.floor(np.log2(spread * width)) + random.random())


def _keys(arrays: tuple[Floats, ...], random: np.random.Generator) -> Floats:
    keys = np.zeros(len(arrays[0]))
    for array in arrays:
        rows = array.reshape(len(array), -1)
        # Unlike BLAS, einsum rounds a row alike wherever it stands.
        keys += np.einsum("ij,j->i", rows, random.standard_normal(rows.shape[1]))
    return keys
