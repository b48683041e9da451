"""Sets of embeddings with their ids, in whichever form they are kept."""

import os
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from typing import BinaryIO, Self

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io.arrays.matrix import write_matrix_and_list
from daadapt.io.arrays.npy import encode_npy
from daadapt.io.arrays.npz import write_members
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.vectors import IDS, VALUES, statserver_models
from daadapt.io.kaldi.archives import Run, write_archive
from daadapt.io.streams.files import Name, is_plain_file, using_temporary_folder
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source, Sources, parse_sources, parse_target
from daadapt.io.text.vector_rows import (
    write_rows,
)
from daadapt.io.vector_checks import checked
from daadapt.io.vector_forms import open_runs

ROWS_PER_CHUNK = 4096
BYTES_KEPT_IN_MEMORY = 1 << 30
_BYTES_PER_PIECE = 1 << 28


@dataclass(frozen=True, eq=False)
class Vectors:
    """`values` has a row for each id."""

    ids: list[str]
    values: Floats

    def __len__(self) -> int:
        return len(self.ids)


def read_vectors(specifiers: Sources, *, dim: int | None = None) -> Vectors:
    """All the vectors of one source or several, checked.

    `dim` is the dimension that a model takes; None and 0 allow any.
    """
    sources = parse_sources(specifiers)
    # Reserving costs nothing until it is filled, and saves a copy when one piece holds it all.
    # An scp line, or compressed data, stands for many times its own size.
    room = _BYTES_PER_PIECE
    if all(map(is_plain_file, sources)):
        size = sum(map(os.path.getsize, sources))
        room = max(size, min(room, 100 * size))
    with closing(_checked_runs(sources, dim)) as runs:
        return joined(list(_packed(runs, lambda row_bytes: room // row_bytes + 1)))


def read_chunks(
    specifiers: Sources, *, dim: int | None = None, skip_bad: bool = False
) -> Generator[Vectors, None, None]:
    """The vectors, checked, a few thousand at a time, in one pass."""
    with closing(_checked_runs(parse_sources(specifiers), dim, skip_bad)) as runs:
        yield from _packed(runs, lambda row_bytes: min(ROWS_PER_CHUNK, 1 + (1 << 26) // row_bytes))


def joined(chunks: list[Vectors]) -> Vectors:
    """All chunks as one. It empties the list as it goes, so that the data is not held twice."""
    if len(chunks) == 1:
        return chunks.pop()
    ids = [name for chunk in chunks for name in chunk.ids]
    dtype = np.result_type(*{chunk.values.dtype for chunk in chunks})
    values, end = np.empty((len(ids), chunks[0].values.shape[1]), dtype), len(ids)
    while chunks:
        rows = chunks.pop().values
        values[end - len(rows) : end] = rows
        end -= len(rows)
    return Vectors(ids, values)


class VectorStream:
    """Chunks of vectors that can be iterated several times, though the input is read only once.

    Chunks are kept in memory up to `BYTES_KEPT_IN_MEMORY`, and in a temporary file beyond that.
    """

    def __init__(self, specifiers: Sources, *, dim: int | None = None) -> None:
        self._unread = read_chunks(specifiers, dim=dim)
        self._spool = _Spool()
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._unread.close()
        self._spool.close()

    def __iter__(self) -> Iterator[Vectors]:
        for index in count():
            if index == len(self._spool) and not self._read_chunk():
                return
            yield self._spool[index]

    def _read_chunk(self) -> bool:
        if self._failure:  # else a second pass would take the good part for the whole
            raise self._failure
        try:
            if chunk := next(self._unread, None):
                self._spool.append(chunk)
        except (DaadaptError, OSError) as error:
            self._failure = error
            raise
        return chunk is not None


def read_enrolment_models(specifiers: Sources) -> dict[str, list[str]]:
    """The spk2utt that SIDEKIT's StatServers carry. Other files, and pipes, have none."""
    models: dict[str, list[str]] = {}
    for source in parse_sources(specifiers):
        if source.can_reread and not os.path.isdir(source):
            with scan(source) as scanner:
                if hdf5.is_hdf5(scanner):
                    with hdf5.read_hdf5(scanner) as reader:
                        for model, members in statserver_models(reader).items():
                            models.setdefault(model, []).extend(members)
    return models


def write_vectors(specifier: Name, chunks: Iterable[Vectors]) -> None:
    """Writes what a plain name's suffix says (.h5, .npz, .npy, .csv), or else a Kaldi archive."""
    target = parse_target(specifier)
    if not target.hdf5 and target.form not in ("npy", "npz"):
        runs = ((chunk.ids, chunk.values) for chunk in chunks)
        if target.form:
            write_rows(target.name, "," if target.form == "csv" else "\t", runs)
        else:
            write_archive(target, runs)
        return
    with closing(_Spool()) as spool:  # the header needs the number of rows
        ids, dtypes, dim = [], set(), 0
        for chunk in chunks:
            spool.append(chunk)
            ids += chunk.ids
            dtypes.add(chunk.values.dtype)
            dim = chunk.values.shape[1]
        rows = (spool[index].values for index in range(len(spool)))
        shape, dtype = (len(ids), dim), np.result_type(*dtypes)
        if target.hdf5:
            matrix = hdf5.StreamedMatrix(VALUES, shape, dtype, rows)
            hdf5.write_hdf5(target.name, "vectors", {IDS: hdf5.encode_strings(ids)}, matrix)
        elif target.form == "npy":
            write_matrix_and_list(target.name, ids, encode_npy(shape, dtype, rows))
        else:
            names = (np.array(ids[block]) for block in blocks(len(ids), ROWS_PER_CHUNK))
            id_array = encode_npy(shape[:1], np.dtype(f"U{max(map(len, ids))}"), names)
            write_members(target.name, {IDS: id_array, VALUES: encode_npy(shape, dtype, rows)})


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
        with using_temporary_folder():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (see close)
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(np.ascontiguousarray(chunk.values).data)
            self._file.flush()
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


def _checked_runs(
    sources: list[Source], dim: int | None, skip_bad: bool = False
) -> Generator[Run, None, None]:
    rows_read = 0
    # An error unwinds through the open source, which blames a failed command or a broken gzip.
    with ExitStack() as stack:

        def runs_of(source: Source) -> Iterator[Run]:
            nonlocal rows_read
            for run in open_runs(source, stack, rows_read):
                rows_read += len(run[0])
                yield run
            stack.close()

        yield from checked(((source, runs_of(source)) for source in sources), dim, skip_bad)


def _packed(runs: Iterable[Run], rows_per_chunk: Callable[[int], int]) -> Iterator[Vectors]:
    """Copies each run, while it is still in the cache, into chunks sized by their row's bytes."""
    ids: list[str] = []
    values: Floats = np.empty((0, 0), np.float32)
    for run_ids, rows in runs:
        while run_ids:
            if len(ids) == len(values) or rows.itemsize > values.itemsize:
                if ids:
                    yield Vectors(ids, values[: len(ids)])
                dim, dtype = rows.shape[1], np.result_type(rows, values)
                ids, values = [], np.empty((rows_per_chunk(dim * dtype.itemsize), dim), dtype)
            taken = min(len(run_ids), len(values) - len(ids))
            values[len(ids) : len(ids) + taken] = rows[:taken]
            ids += run_ids[:taken]
            run_ids, rows = run_ids[taken:], rows[taken:]
    yield Vectors(ids, values[: len(ids)])
