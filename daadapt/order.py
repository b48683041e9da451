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
    keys = np.array([_keys((vectors,), random) for _ in range(3)])
    step = 2.0 ** np.floor(np.log2(keys.std(axis=1).mean() / 16 + np.finfo(np.float32).tiny))
    cells = np.floor(keys / step + random.random())
    places = np.einsum("i,ij->j", random.random(len(keys)), cells) % 1
    return np.lexsort((keys[0], places))


def _keys(arrays: tuple[Floats, ...], random: np.random.Generator) -> Floats:
    keys = np.zeros(len(arrays[0]))
    for array in arrays:
        rows = array.reshape(len(array), -1)
        # Unlike BLAS, einsum rounds a row alike wherever it stands.
        keys += np.einsum("ij,j->i", rows, random.standard_normal(rows.shape[1]))
    return keys
