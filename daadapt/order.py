"""An order of items that their values decide, so that ties and samples ignore the input order."""

import numpy as np

from daadapt.arrays import Floats, Ints


def value_order(*arrays: Floats) -> Ints:
    """A pseudo-random order of the items; each array holds one row, or one value, an item."""
    rng = np.random.default_rng(0)
    keys = np.zeros(len(arrays[0]))
    for array in arrays:
        rows = array.reshape(len(array), -1)
        # Unlike BLAS, einsum rounds a row alike wherever it stands.
        keys += np.einsum("ij,j->i", rows, rng.standard_normal(rows.shape[1]))
    return np.argsort(keys, kind="stable")[rng.permutation(len(keys))]
