"""One array in NumPy's .npy format, read in blocks and never unpickled."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any, Literal

import numpy as np
from numpy.lib import format as npy_format

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError, blaming
from daadapt.io.limits import MAX_ID_BYTES, MAX_LINE_BYTES
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner, seekable_file
from daadapt.io.vector_checks import as_floats, as_ids

_BYTES_PER_BLOCK = 1 << 19  # stays in the cache between reading and copying
_BYTES_PER_COLUMN_BLOCK = 1 << 22  # in Fortran order, a block takes a read for each column
_IDS_PER_BLOCK = 4096


@dataclass(frozen=True)
class Header:
    """What stands in the first `size` bytes."""

    size: int
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> list[int]:
        """The shape less its axes of length one, which extractors leave around their vectors."""
        return [size for size in self.shape if size != 1]

    def matrix_shape(self) -> tuple[int, int]:
        """The number of vectors and their dimension."""
        self.require_numbers()
        if not 1 <= len(self.axes) <= 2 or not self.count:
            raise DaadaptError(f"the shape is {self.shape}; save a matrix with a vector a row")
        dim = self.axes[-1]
        if dim * self.dtype.itemsize > MAX_LINE_BYTES:
            raise DaadaptError(f"a vector of {dim:,} values is over {MAX_LINE_BYTES >> 20} MB long")
        return self.count // dim, dim

    def require_numbers(self) -> None:
        if self.dtype.hasobject:
            raise DaadaptError(
                "this array holds Python objects, which are never unpickled; if you trust it, load "
                "it with allow_pickle=True and save plain arrays: numpy.savez('vectors.npz', "
                "ids=numpy.array(ids, dtype=str), vectors=numpy.stack(vectors))"
            )
        if self.dtype.kind not in "fiu":
            raise DaadaptError(f"this array holds {self.dtype}; save the vectors as float32")

    def values(self, data: bytes | memoryview, shape: tuple[int, ...]) -> Floats:
        order: Literal["C", "F"] = "F" if self.by_column else "C"
        return as_floats(np.frombuffer(data, self.dtype).reshape(shape, order=order))


def is_npy(scanner: Scanner) -> bool:
    return scanner.peek(len(npy_format.MAGIC_PREFIX)) == npy_format.MAGIC_PREFIX


def parse_header(data: bytes) -> Header:
    """The header that `data` starts with."""
    start = 10 if data[6:7] == b"\x01" else 12
    return _parsed(data[: start + int.from_bytes(data[8:start], "little")])


def read_header(scanner: Scanner) -> Header:
    head = scanner.peek(HEAD_BYTES)
    with blaming(scanner.name):
        header = parse_header(head)
    scanner.take(header.size)
    return header


def read_npy(scanner: Scanner) -> Floats:
    """An array of numbers, whole and in its own shape."""
    header = read_header(scanner)
    with blaming(scanner.name):
        header.require_numbers()
    data = scanner.take(header.count * header.dtype.itemsize)
    _require_end(scanner)
    return header.values(data, header.shape).copy()


def read_npy_vector(scanner: Scanner) -> Floats:
    """The one vector of a file such as mean_vec.npy."""
    header = read_header(scanner)
    with blaming(scanner.name):
        require_one_vector(header)
    (row,) = row_blocks(scanner, header)
    return row.flatten()


def require_one_vector(header: Header) -> None:
    count, dim = header.matrix_shape()
    if count > 1:
        raise DaadaptError(f"this is a {count} x {dim} matrix, but one vector is needed")


def row_blocks(scanner: Scanner, header: Header) -> Iterator[Floats]:
    """The matrix that follows its header, some rows at a time."""
    with blaming(scanner.name):
        count, dim = header.matrix_shape()
    row_bytes = dim * header.dtype.itemsize
    if header.by_column and count * row_bytes > _BYTES_PER_COLUMN_BLOCK:
        yield from _column_blocks(scanner, header, count, dim)
        return
    for rows in blocks(count, count if header.by_column else _BYTES_PER_BLOCK // row_bytes):
        height = rows.stop - rows.start
        yield header.values(scanner.take(height * row_bytes), (height, dim))
    _require_end(scanner)


def read_ids(scanner: Scanner, header: Header) -> Iterator[str]:
    """The strings or whole numbers that follow their header."""
    dtype = header.dtype
    if dtype.hasobject:
        raise scanner.error(
            "these ids are Python objects, which are never unpickled; save them as strings, with "
            "ids=numpy.array(ids, dtype=str)"
        )
    if dtype.kind not in "USiu" or len(header.axes) > 1 or not dtype.itemsize:
        raise scanner.error(f"ids are strings or whole numbers, not {header.shape} of {dtype}")
    if dtype.itemsize > 4 * MAX_ID_BYTES:  # numpy spends four bytes on a character
        raise scanner.error(f"an id may be {MAX_ID_BYTES} bytes long, and these are {dtype}")
    for block in blocks(header.count, _IDS_PER_BLOCK):
        data = bytes(scanner.take((block.stop - block.start) * dtype.itemsize))
        try:
            if dtype.kind == "U":  # numpy does not check its characters
                data.decode("utf-32-be" if dtype.str[0] == ">" else "utf-32-le")
            found = np.frombuffer(data, dtype).tolist()
            as_text = bytes.decode if dtype.kind == "S" else str
            names = found if dtype.kind == "U" else list(map(as_text, found))
        except UnicodeDecodeError as error:
            raise scanner.error("an id is not UTF-8 text; rename it") from error
        if block.stop == header.count:
            _require_end(scanner)
        yield from as_ids(names, scanner.name)


def encode_npy(
    shape: tuple[int, ...], dtype: np.dtype[Any], parts: Iterable[np.ndarray]
) -> Iterator[bytes | memoryview]:
    """The bytes of an array that is given in consecutive parts."""
    header = BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    npy_format.write_array_header_1_0(header, fields)
    yield header.getvalue()
    for part in parts:
        yield np.ascontiguousarray(part, dtype).reshape(-1).view(np.uint8).data


# The files of a folder share a header, and parsing one takes longer than reading the file.
@lru_cache(maxsize=64)
def _parsed(data: bytes) -> Header:
    stream = BytesIO(data)
    try:
        is_first = npy_format.read_magic(stream) == (1, 0)
        read = npy_format.read_array_header_1_0 if is_first else npy_format.read_array_header_2_0
        header = Header(len(data), *read(stream))
        if not all(0 <= size < 1 << 48 for size in header.shape) or len(header.shape) > 32:
            raise ValueError(header.shape)
    except Exception as error:  # numpy passes on whatever Python's own parser raises
        raise DaadaptError("this is not an .npy file, or it is corrupt; save it again") from error
    return header


def _column_blocks(scanner: Scanner, header: Header, count: int, dim: int) -> Iterator[Floats]:
    itemsize = header.dtype.itemsize
    with seekable_file(scanner) as (file, start):
        if file.seek(0, os.SEEK_END) - start != count * dim * itemsize:
            raise scanner.error(f"the data is not {count:,} x {dim:,} values long; save it again")
        for rows in blocks(count, _BYTES_PER_COLUMN_BLOCK // (dim * itemsize)):
            height = rows.stop - rows.start
            offsets = (start + (column * count + rows.start) * itemsize for column in range(dim))
            data = b"".join([os.pread(file.fileno(), height * itemsize, at) for at in offsets])
            matrix = header.values(data, (height, dim))
            for part in blocks(height, _BYTES_PER_BLOCK // (dim * itemsize)):
                yield np.ascontiguousarray(matrix[part])


def _require_end(scanner: Scanner) -> None:
    if scanner.peek(1):
        raise scanner.error("more data follows the array; save one array a file")
