"""Names for array types, and cutting arrays into blocks."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

ROWS_PER_BLOCK = 1024  # a block of vectors and its temporaries stay in the cache
MOST_VECTORS_IN_FLOAT64 = 1500  # up to here, the extra digits cost no noticeable time


def working_dtype(num_vectors: int) -> type[np.floating[Any]]:
    """The precision in which every clusterer computes."""
    return np.float64 if num_vectors <= MOST_VECTORS_IN_FLOAT64 else np.float32


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` items that cover `length` items."""
    size = max(size, 1)
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def numbered(row_blocks: Iterable[Floats]) -> Iterator[tuple[slice, Floats]]:
    """Consecutive blocks of a matrix, each with the rows that it covers."""
    start = 0
    for block in row_blocks:
        yield slice(start, start + len(block)), block
        start += len(block)


def distinct(values: Ints) -> Ints:
    """`np.unique`, without the 10 ms for which its plain form imports masked arrays."""
    return np.unique(values, return_counts=True)[0]


def sum_by_label(
    rows: Floats, labels: Ints, weights: Floats | None = None, dtype: DTypeLike = np.float64
) -> tuple[Ints, Ints, Floats]:
    """The distinct labels, ascending, the number of rows of each, and their weighted sums."""
    order = np.argsort(labels, kind="stable")
    names, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    sums = np.empty((len(names), *rows.shape[1:]), dtype)
    # Labels of one size are summed together: several times faster than np.add.reduceat on rows.
    for count in distinct(counts):
        same_size = np.flatnonzero(counts == count)
        for block in blocks(len(same_size), 4096 // int(count)):
            members = order[starts[same_size[block], None] + np.arange(count)]
            terms = rows[members] if weights is None else rows[members] * weights[members, None]
            sums[same_size[block]] = terms.sum(axis=1, dtype=dtype)
    return names, counts, sums
