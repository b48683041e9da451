"""Sets of embeddings with their ids, in whichever form they are kept."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Self

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.formats import Format, format_for, format_of
from daadapt.io.hdf5.files import open_if_hdf5
from daadapt.io.hdf5.vectors import statserver_models
from daadapt.io.kaldi.archives import Run
from daadapt.io.numpy_files import folder_runs
from daadapt.io.runs import Spool, checked
from daadapt.io.streams.files import Name, is_plain_file
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import Source, Sources, parse_sources, parse_target

ROWS_PER_CHUNK = 4096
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
    if len(sources) == 1:
        sources = [replace(sources[0], is_read_whole=True)]
    # The rows are copied into arrays of `room` bytes. Unused room costs no memory, and if one array
    # holds all rows, they need no second copy. An scp file is far smaller than its vectors.
    room = _BYTES_PER_PIECE
    if all(map(is_plain_file, sources)):
        size = sum(map(os.path.getsize, sources))
        room = max(size, min(room, 100 * size))
    with closing(_checked_runs(sources, dim)) as runs:
        start = list(islice(runs, 2))
        if len(start) == 1:  # such as a matrix that was read whole, which is not copied again
            ids, rows = start[0]
            return Vectors(ids, np.require(rows, requirements=["C", "A", "W"]))
        rest = chain(iter(start), runs)
        del start  # so that those two runs are freed once they are copied
        return joined(list(_packed(rest, lambda row_bytes: room // row_bytes + 1)))


def read_chunks(
    specifiers: Sources, *, dim: int | None = None, skip_bad: bool = False
) -> Generator[Vectors]:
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

    Chunks are kept in memory up to a gigabyte, and in a temporary file beyond that.
    """

    def __init__(self, specifiers: Sources, *, dim: int | None = None) -> None:
        self._unread = read_chunks(specifiers, dim=dim)
        self._spool = Spool()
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
            yield Vectors(*self._spool[index])

    def _read_chunk(self) -> bool:
        if self._failure:  # else a second pass would take the good part for the whole
            raise self._failure
        try:
            if chunk := next(self._unread, None):
                self._spool.append(chunk.ids, chunk.values)
        except (DaadaptError, OSError) as error:
            self._failure = error
            raise
        return chunk is not None


def read_enrolment_models(specifiers: Sources) -> dict[str, list[str]]:
    """The spk2utt that SIDEKIT's StatServers carry. Other files, and pipes, have none."""
    models: dict[str, list[str]] = {}
    for source in parse_sources(specifiers):
        with open_if_hdf5(source) as reader:
            for model, members in statserver_models(reader).items() if reader else ():
                models.setdefault(model, []).extend(members)
    return models


def write_vectors(specifier: Name, chunks: Iterable[Vectors]) -> None:
    """Writes what a plain name's suffix says (.h5, .npz, .npy, .csv), or else a Kaldi archive."""
    target = parse_target(specifier)
    write = format_for(target).write
    assert write
    write(target, ((chunk.ids, chunk.values) for chunk in chunks))


def runs_by_source(
    sources: list[Source],
    stack: ExitStack,
    read: Callable[[Format, Scanner, Source], Iterator[Run]] = Format.runs,
) -> Iterator[tuple[Source, Iterator[Run]]]:
    """Each source with its unchecked runs, which must be used up before the next is asked for.

    The source stays open on `stack`. If its vectors are cut short because a command failed or a
    gzip file is broken, the error then names that cause.
    """
    rows_read = 0

    def runs_of(source: Source) -> Iterator[Run]:
        nonlocal rows_read
        if os.path.isdir(source) and not source.id_list and source.name != "-":
            runs = folder_runs(source.name)
        else:
            scanner = stack.enter_context(scan(source))
            runs = read(format_of(scanner, source), scanner, replace(source, first_row=rows_read))
        for run in runs:
            rows_read += len(run[0])
            yield run

    for source in sources:
        yield source, runs_of(source)
        stack.close()


def _checked_runs(sources: list[Source], dim: int | None, skip_bad: bool = False) -> Generator[Run]:
    with ExitStack() as stack:
        yield from checked(runs_by_source(sources, stack), dim, skip_bad)


def _packed(runs: Iterable[Run], rows_per_chunk: Callable[[int], int]) -> Iterator[Vectors]:
    """The runs, copied into chunks as they come. `rows_per_chunk` is given the bytes of a row."""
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
