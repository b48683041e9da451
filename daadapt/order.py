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


def _keys(arrays: tuple[Floats, ...], random: np.random.Generator) -> Floats:
    keys = np.zeros(len(arrays[0]))
    for array in arrays:
        rows = array.reshape(len(array), -1)
        # Unlike BLAS, einsum rounds a row alike wherever it stands.
        keys += np.einsum("ij,j->i", rows, random.standard_normal(rows.shape[1]))
    return keys
