"""The precision in which every clusterer computes."""

from typing import Any

import numpy as np

MOST_VECTORS_IN_FLOAT64 = 1500  # up to here, the extra digits cost no noticeable time


def working_dtype(num_vectors: int) -> type[np.floating[Any]]:
    return np.float64 if num_vectors <= MOST_VECTORS_IN_FLOAT64 else np.float32
