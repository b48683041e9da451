"""Sets of embeddings with their ids, in Kaldi archives, scp files and HDF5."""

import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from typing import BinaryIO, Self

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io import hdf5
from daadapt.io.archives import Run, write_archive
from daadapt.io.containers import read_runs
from daadapt.io.hdf5_vectors import IDS, VALUES, hdf5_runs
from daadapt.io.scanner import scan
from daadapt.io.specifiers import Source, parse_source, parse_target
from daadapt.io.streams import Name

ROWS_PER_CHUNK = 4096
BYTES_KEPT_IN_MEMORY = 1 << 30
LONGEST_VECTOR = 1e18  # its square, like that of its inverse, still fits in float32


@dataclass(frozen=True, eq=False)
class Vectors:
    """`values` has a row for each id."""

    ids: list[str]
    values: Floats

    def __len__(self) -> int:
        return len(self.ids)


def read_vectors(
    specifier: Name, *, allow_commands: bool = False, dim: int | None = None
) -> Vectors:
    """All the vectors, checked. `dim` is the dimension that a model takes, if there is one."""
    chunks = list(read_chunks(specifier, allow_commands=allow_commands, dim=dim))
    ids = [name for chunk in chunks for name in chunk.ids]
    dtype = np.result_type(*{chunk.values.dtype for chunk in chunks})
    values = np.empty((len(ids), chunks[0].values.shape[1]), dtype)
    end = len(ids)
    while chunks:  # each chunk is freed once copied, so the data is not held twice
        rows = chunks.pop().values
        values[end - len(rows) : end] = rows
        end -= len(rows)
    return Vectors(ids, values)


def read_chunks(
    specifier: Name, *, allow_commands: bool = False, dim: int | None = None
) -> Generator[Vectors, None, None]:
    """The vectors, checked, a few thousand at a time, in one pass."""
    source = parse_source(specifier)
    with scan(source) as scanner, ExitStack() as stack:
        if hdf5.is_hdf5(scanner):
            runs = hdf5_runs(stack.enter_context(hdf5.read_hdf5(scanner)))
        else:
            runs = read_runs(scanner, source, allow_commands)
        yield from checked_chunks(runs, source, dim)


def checked_chunks(runs: Iterable[Run], source: Source, dim: int | None) -> Iterator[Vectors]:
    """Refuses an empty set, repeated ids, and vectors that are ragged, zero or not finite."""
    seen: set[str] = set()
    earlier: list[list[str]] = []
    for chunk in _regrouped(_of_one_dimension(runs, source, dim)):
        _check_values(chunk, source)
        expected = len(seen) + len(chunk)
        seen.update(chunk.ids)
        earlier.append(chunk.ids)
        if len(seen) < expected:
            check_distinct((name for ids in earlier for name in ids), source)
        yield chunk
    if not seen:
        raise DaadaptError(f"{source} holds no vectors; check the step that made it")


def check_distinct(ids: Iterable[str], source: object) -> None:
    seen = set()
    for name in ids:
        if name in seen:
            raise DaadaptError(f"{source}: duplicate id {name!r}; give each entry its own id")
        seen.add(name)


class VectorStream:
    """Chunks of vectors that can be iterated several times, though the input is read only once.

    Chunks are kept in memory up to `BYTES_KEPT_IN_MEMORY`, and in a temporary file beyond that.
    """

    def __init__(
        self, specifier: Name, *, allow_commands: bool = False, dim: int | None = None
    ) -> None:
        self._unread = read_chunks(specifier, allow_commands=allow_commands, dim=dim)
        self._spool = _Spool()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._unread.close()
        self._spool.close()

    def __iter__(self) -> Iterator[Vectors]:
        for index in count():
            if index < len(self._spool):
                yield self._spool[index]
            elif (chunk := next(self._unread, None)) is not None:
                self._spool.append(chunk)
                yield chunk
            else:
                return


def write_vectors(specifier: Name, chunks: Iterable[Vectors]) -> None:
    """Writes HDF5 to a plain name that ends in .h5 or .hdf5, and otherwise a Kaldi archive."""
    target = parse_target(specifier)
    if not target.hdf5:
        write_archive(target, ((chunk.ids, chunk.values) for chunk in chunks))
        return
    with closing(_Spool()) as spool:  # HDF5's header needs the number of rows
        ids, dtypes, dim = [], set(), 0
        for chunk in chunks:
            spool.append(chunk)
            ids += chunk.ids
            dtypes.add(chunk.values.dtype)
            dim = chunk.values.shape[1]
        rows = (spool[index].values for index in range(len(spool)))
        matrix = hdf5.StreamedMatrix(VALUES, (len(ids), dim), np.result_type(*dtypes), rows)
        hdf5.write_hdf5(target.name, "vectors", {IDS: hdf5.encode_strings(ids)}, matrix)


class _Spool:
    """A list of chunks whose values overflow into a temporary file."""

    def __init__(self) -> None:
        # A chunk on disk is its ids, no rows (which keeps the width and precision) and an offset.
        self._chunks: list[tuple[Vectors, int | None]] = []
        self._bytes = 0
        self._file: BinaryIO | None = None

    def __len__(self) -> int:
        return len(self._chunks)

    def append(self, chunk: Vectors) -> None:
        self._bytes += chunk.values.nbytes
        if self._bytes <= BYTES_KEPT_IN_MEMORY:
            self._chunks.append((chunk, None))
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (see close)
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(chunk.values).data)
        except OSError as error:
            raise DaadaptError(
                f"cannot keep vectors in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room for them"
            ) from error
        self._chunks.append((Vectors(chunk.ids, chunk.values[:0].copy()), offset))

    def __getitem__(self, index: int) -> Vectors:
        chunk, offset = self._chunks[index]
        if offset is None or self._file is None:
            return chunk
        self._file.seek(offset)
        values = np.fromfile(self._file, chunk.values.dtype, len(chunk) * chunk.values.shape[1])
        return Vectors(chunk.ids, values.reshape(len(chunk), -1))

    def close(self) -> None:
        self._chunks.clear()
        if self._file:
            self._file.close()


def _of_one_dimension(runs: Iterable[Run], source: Source, dim: int | None) -> Iterator[Run]:
    rule = (
        f"the model takes {dim}; use vectors from the model's extractor, and for a Kaldi model "
        "apply its transform first"
    )
    for ids, rows in runs:
        if not rows.size:
            raise DaadaptError(f"{source}: the vector {ids[0]!r} is empty")
        if dim is None:
            dim = rows.shape[1]
            rule = f"{ids[0]!r} has {dim}; all vectors must come from one extractor"
        if rows.shape[1] != dim:
            raise DaadaptError(
                f"{source}: the vector {ids[0]!r} has {rows.shape[1]} dimensions but {rule}"
            )
        yield ids, rows


def _regrouped(runs: Iterable[Run]) -> Iterator[Vectors]:
    ids: list[str] = []
    parts: list[Floats] = []
    for run_ids, rows in runs:
        for block in blocks(len(run_ids), ROWS_PER_CHUNK):
            ids += run_ids[block]
            parts.append(rows[block])
            if len(ids) >= ROWS_PER_CHUNK:
                yield Vectors(ids, np.concatenate(parts))
                ids, parts = [], []
    if ids:
        yield Vectors(ids, np.concatenate(parts))


def _check_values(chunk: Vectors, source: Source) -> None:
    with np.errstate(all="ignore"):
        squares = np.vecdot(chunk.values, chunk.values)
        usable = (squares > LONGEST_VECTOR**-2) & (squares < LONGEST_VECTOR**2)
    if usable.all():
        return
    index = int(np.argmin(usable))
    row = chunk.values[index]
    if not np.isfinite(row).all():
        fault = "holds NaN or infinity"
    elif not row.any():
        fault = "is all zeros"
    else:
        fault = f"has a length outside {1 / LONGEST_VECTOR:g} to {LONGEST_VECTOR:g}"
    raise DaadaptError(
        f"{source}: the vector {chunk.ids[index]!r} {fault}; extract it again, or leave it out"
    )
