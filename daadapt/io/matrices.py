"""Score matrices, streamed in blocks of rows.

Ours carry their ids. In an archive they are a vector for each row, under the row's id; unless the
columns have the rows' ids, an empty vector for each column's id comes first. Kaldi's own are a
matrix for each recording, without ids. A table has the ids as its headings and its first column.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Self

import numpy as np

from daadapt.arrays import Floats, blocks, numbered
from daadapt.errors import DaadaptError
from daadapt.io.formats import HDF5, TABLE, Kind, format_of, table_kind
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.trials import COLUMN_IDS, ROW_IDS, SCORES, is_whole_matrix, read_axes
from daadapt.io.ids import check_distinct, samples
from daadapt.io.kaldi.archives import Run, write_archive, write_entries
from daadapt.io.kaldi.objects import encode_file, read_array
from daadapt.io.kaldi.scp import read_entries, read_runs
from daadapt.io.streams.files import Name
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import Source, parse_source, parse_target
from daadapt.io.text.heads import peek_head
from daadapt.io.text.lines import write_table
from daadapt.io.text.trial_lists import Trials, trial_lines
from daadapt.io.text.vector_rows import holds_score_matrix, score_rows

if TYPE_CHECKING:
    from daadapt.calibration.origin import Origin

VALUES_PER_BLOCK = 1 << 20


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    """`name` is the recording of one of Kaldi's matrices, and otherwise the file."""

    name: str
    shape: tuple[int, int]
    row_ids: list[str] | None
    column_ids: list[str] | None
    _read: Callable[[], Iterable[Floats]]
    _place: str  # for messages

    @property
    def axes(self) -> tuple[list[str], list[str]]:
        """The ids of the rows and of the columns, for a caller that cannot do without."""
        if self.row_ids is None or self.column_ids is None:
            raise DaadaptError(
                f"{self._place} is one of Kaldi's matrices, which name no trials; give the output "
                "of score-matrix, or name them with `daadapt convert --reco2utt`"
            )
        return self.row_ids, self.column_ids

    def of_recording(self, groups: Mapping[str, list[str]], reco2utt: str) -> Self:
        """One of Kaldi's matrices, with its recording's utterances as ids."""
        remedy = "give the reco2utt that was scored"
        if (ids := groups.get(self.name)) is None:
            raise DaadaptError(
                f"{self._place}: the recording is repeated, or missing from {reco2utt} "
                f"({samples(groups)}); {remedy}"
            )
        if self.shape != (len(ids), len(ids)):
            raise DaadaptError(
                f"{self._place}: the matrix is {self.shape[0]} x {self.shape[1]}, but {reco2utt} "
                f"lists {len(ids)} utterances for it; {remedy}"
            )
        return replace(self, row_ids=ids, column_ids=ids)

    def blocks(self) -> Iterator[Floats]:
        """Consecutive blocks of rows, all finite. It may be called more than once."""
        for place, rows in numbered(self._read()):
            if not np.isfinite(rows).all():
                row, column = np.argwhere(~np.isfinite(rows))[0] + (place.start, 0)
                pair = f"row {row + 1} and column {column + 1}"
                if self.row_ids and self.column_ids:
                    pair = f"{self.row_ids[row]!r} and {self.column_ids[column]!r}"
                raise DaadaptError(f"{self._place}: the score of {pair} is NaN or infinite")
            yield rows

    def listed_blocks(self) -> Iterator[tuple[Trials, Floats]]:
        """Each block as a list of trials and their scores."""
        row_ids, column_ids = self.axes
        for rows, block in numbered(self.blocks()):
            yield Trials.all_pairs(row_ids[rows], column_ids), block.ravel()


def write_matrix(
    specifier: Name,
    row_ids: Sequence[str],
    column_ids: Sequence[str],
    row_blocks: Iterable[Floats],
    origin: Origin | None = None,
) -> None:
    """Writes float32 scores: HDF5 to a plain name that ends in .h5 or .hdf5, else an archive.

    A plain `-` is for people to read, and gets `enrol test score` lines.
    """
    target = parse_target(specifier)
    if target.plain and target.name in ("-", "/dev/stdout"):
        matrix = _with_ids(target.name, list(row_ids), list(column_ids), lambda: row_blocks)
        write_list(target, [matrix])
        return
    if target.hdf5:
        ids = {ROW_IDS: hdf5.encode_strings(row_ids), COLUMN_IDS: hdf5.encode_strings(column_ids)}
        if origin:
            ids[hdf5.ORIGIN] = hdf5.encode_strings([origin.encode()])
        shape = len(row_ids), len(column_ids)
        hdf5.write_hdf5(
            target.name, "scores", ids, hdf5.StreamedMatrix(SCORES, shape, np.float32, row_blocks)
        )
        return

    def runs() -> Iterator[Run]:
        if list(column_ids) != list(row_ids):
            yield list(column_ids), np.empty((len(column_ids), 0), np.float32)
        for rows, block in numbered(row_blocks):
            yield list(row_ids[rows]), np.asarray(block, np.float32)

    write_archive(target, runs())


def write_recording_matrices(
    specifier: Name, recordings: Iterable[str], matrices: Iterable[Floats]
) -> None:
    """Writes Kaldi's archive of one score matrix a recording."""
    target = parse_target(specifier)
    if target.hdf5:
        raise DaadaptError("a matrix for each recording needs an archive; write ark:FILE")
    encoded = (encode_file(matrix, text=target.text) for matrix in matrices)
    write_entries(target, (([key], [data]) for key, data in zip(recordings, encoded, strict=True)))


def write_list(specifier: Name, matrices: Iterable[ScoreMatrix]) -> None:
    """Lines `enrol test score`, row by row, holding one block at a time."""
    lines = (trial_lines(*listed) for matrix in matrices for listed in matrix.listed_blocks())
    write_table(specifier, chain.from_iterable(lines))


def is_matrix_file(specifier: Name) -> bool:
    """Whether scores are a matrix rather than a list. A pipe is one if it has `ark:` before it.

    To have a pipe's content decide, pass `parse_source(name).kept()` here and to the reader.
    """
    source = parse_source(specifier)
    if not (source.can_reread or source.name.lower().endswith(".gz")):
        return source.kind is not None
    with scan(source) as scanner:
        found = format_of(scanner, source)
        if found is TABLE:
            with suppress(DaadaptError):  # which the reader of lists will raise
                return holds_score_matrix(peek_head(scanner))
        return found.read is read_runs or (
            found is HDF5 and found.kinds(scanner, source) == [Kind.SCORE_MATRIX]
        )


def read_matrices(specifier: Name) -> Iterator[ScoreMatrix]:
    """Our one matrix, or each of Kaldi's."""
    source = parse_source(specifier).kept()
    with scan(source) as scanner:
        found = format_of(scanner, source)
        if scanner.at_end():
            raise DaadaptError(f"{source} holds no scores; check the step that made it")
        if found is HDF5:
            with hdf5.read_hdf5(scanner) as reader:
                row_ids, column_ids = read_axes(reader, SCORES)
                if not is_whole_matrix(reader):
                    raise reader.error("some pairs have no score, but a whole matrix is needed")
            yield _with_ids(source, row_ids, column_ids, partial(_hdf5_blocks, source))
        elif found is TABLE and table_kind(peek_head(scanner)) in (Kind.SCORE_MATRIX, Kind.VECTORS):
            yield _matrix_of_rows(source, score_rows)
        elif found.read is read_runs or source.kind:
            entries = read_entries(scanner, source, read_array)
            first = list(islice(entries, 1))
            if first and first[0][1].ndim == 2:
                yield from _kaldi_matrices(chain(first, entries), source)
            else:
                yield _matrix_of_rows(source, partial(read_runs, source=source))
        else:
            raise DaadaptError(
                f"{source} is not a matrix of scores; run score-matrix without trials, or give a "
                "list of every pair to `daadapt convert LIST matrix.h5`"
            )


def _with_ids(
    source: Name, row_ids: list[str], column_ids: list[str], read: Callable[[], Iterable[Floats]]
) -> ScoreMatrix:
    check_distinct(row_ids, source)
    check_distinct(column_ids, source)
    shape = len(row_ids), len(column_ids)
    return ScoreMatrix(str(source), shape, row_ids, column_ids, read, str(source))


def _hdf5_blocks(source: Source) -> Iterator[Floats]:
    with scan(source) as scanner, hdf5.read_hdf5(scanner) as reader:
        yield from reader.row_blocks(SCORES)


def _kaldi_matrices(entries: Iterable[tuple[str, Floats]], source: Source) -> Iterator[ScoreMatrix]:
    recordings = []
    for key, scores in entries:
        if scores.ndim != 2 or not scores.size:
            raise DaadaptError(f"{source}: the entry {key!r} is not a matrix of scores")
        recordings.append(key)
        rows = [scores[block] for block in blocks(len(scores), VALUES_PER_BLOCK // scores.shape[1])]
        shape = len(scores), scores.shape[1]
        yield ScoreMatrix(key, shape, None, None, rows.copy, f"{source}, entry {key!r}")
    check_distinct(recordings, source)


def _matrix_of_rows(source: Source, read: Callable[[Scanner], Iterator[Run]]) -> ScoreMatrix:
    def runs() -> Iterator[Run]:
        with scan(source) as scanner:
            yield from read(scanner)

    def row_blocks() -> Iterator[Floats]:
        parts: list[Floats] = []
        held = 0
        for _, rows in runs():
            if held >= VALUES_PER_BLOCK:
                yield np.concatenate(parts)
                parts, held = [], 0
            if rows.size:
                parts.append(rows)
                held += rows.size
        yield np.concatenate(parts)

    row_ids: list[str] = []
    column_ids: list[str] = []
    widths = set()
    for ids, rows in runs():
        if rows.size or row_ids:
            row_ids += ids
            widths.add(rows.shape[1])
        else:
            column_ids += ids
    column_ids = column_ids or row_ids
    if widths != {len(column_ids)}:
        raise DaadaptError(
            f"{source} is not a whole score matrix: it has {len(row_ids):,} rows of "
            f"{sorted(widths)[:3]} values for {len(column_ids):,} columns; give the output of "
            "score-matrix"
        )
    return _with_ids(source, row_ids, column_ids, row_blocks)
