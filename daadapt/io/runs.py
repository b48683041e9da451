"""Checking runs of vectors, and keeping them for a second pass.

A run is what every reader yields: the ids and the matrix of some consecutive vectors of a file.
"""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.inputs import unusable_row
from daadapt.io.ids import check_distinct
from daadapt.io.kaldi.archives import Run
from daadapt.io.streams.files import using_temporary_folder

log = logging.getLogger(__name__)

BYTES_KEPT_IN_MEMORY = 1 << 30
_MOST_NAMED = 20


class Spool:
    """A list of runs whose values overflow into a temporary file."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.dtype: np.dtype[Any] = np.dtype(np.float32)
        self.shape = 0, 0
        # Each run's ids, and its rows or else their precision and their offset in the file.
        self._runs: list[tuple[list[str], Floats | tuple[np.dtype[Any], int]]] = []
        self._file: BinaryIO | None = None

    @staticmethod
    @contextmanager
    def of(runs: Iterable[Run]) -> Iterator[Spool]:
        """For a format whose header needs the number of rows."""
        with closing(Spool()) as spool:
            for ids, rows in runs:
                spool.append(ids, rows)
            yield spool

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[Run]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Run:
        ids, rows = self._runs[index]
        if isinstance(rows, np.ndarray):
            return ids, rows
        assert self._file
        dtype, offset = rows
        self._file.seek(offset)
        return ids, np.fromfile(self._file, dtype, len(ids) * self.shape[1]).reshape(len(ids), -1)

    def append(self, ids: list[str], rows: Floats) -> None:
        self.ids += ids
        self.shape, self.dtype = (len(self.ids), rows.shape[1]), np.result_type(self.dtype, rows)
        if len(self.ids) * rows.shape[1] * self.dtype.itemsize <= BYTES_KEPT_IN_MEMORY:
            self._runs.append((ids, rows))
            return
        with using_temporary_folder():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115  (see close)
            self._runs.append((ids, (rows.dtype, self._file.seek(0, os.SEEK_END))))
            self._file.write(np.ascontiguousarray(rows).data)
            self._file.flush()

    def close(self) -> None:
        self._runs.clear()
        if self._file:
            self._file.close()


def as_floats(values: Any, least: DTypeLike = np.float32) -> Floats:
    """Half and single precision as `least`, and all other numbers as float64."""
    single = values.dtype.kind == "f" and values.dtype.itemsize <= 4
    with np.errstate(all="ignore"):  # whoever uses the values checks that they are finite
        return np.asarray(values, least if single else np.float64)


def checked(
    parts: Iterable[tuple[object, Iterable[Run]]], dim: int | None = None, skip_bad: bool = False
) -> Iterator[Run]:
    """The runs of each source in turn, as one set.

    Refuses an empty source, repeated ids and mixed dimensions. Vectors that are zero or not finite
    are refused at the end, so that all can be named; `skip_bad` leaves them out instead.
    """
    faults: list[tuple[object, str]] = []
    rule = (
        f"the model takes {dim}; use vectors from the model's extractor, and for a Kaldi model "
        "apply its transform first, or join the two with `daadapt convert`"
    )
    distinct: set[str] = set()
    ids_by_source: list[tuple[object, list[str]]] = []
    for source, runs in parts:
        its_ids: list[str] = []
        ids_by_source.append((source, its_ids))
        for ids, rows in runs:
            if not rows.size:
                raise DaadaptError(f"{source}: the vector {ids[0]!r} is empty; give embeddings")
            if not dim:
                dim = rows.shape[1]
                rule = f"{ids[0]!r} has {dim}; all vectors must come from one extractor"
            if rows.shape[1] != dim:
                raise DaadaptError(
                    f"{source}: the vector {ids[0]!r} has {rows.shape[1]} dimensions but {rule}"
                )
            expected = len(distinct) + len(ids)
            its_ids += ids
            distinct.update(ids)
            if len(distinct) < expected:
                _refuse_repeat(ids_by_source)
            if unusable_row(rows):
                ids, rows = _usable(ids, rows, source, faults)
            if ids and (skip_bad or not faults):
                yield ids, rows
        if not its_ids:
            raise DaadaptError(f"{source} holds no vectors; check the step that made it")
    if not faults:
        return
    listed = _listed(faults[:_MOST_NAMED]) + (", ..." if len(faults) > _MOST_NAMED else "")
    if not skip_bad or len(faults) == len(distinct):
        raise DaadaptError(
            f"{listed}. In all, {len(faults):,} of the {len(distinct):,} vectors cannot be used; "
            "extract them again, or leave them out with `daadapt convert --skip-bad IN OUT`"
        )
    log.warning("left out %d of the %d vectors: %s", len(faults), len(distinct), _listed(faults))


def _usable(ids: list[str], rows: Floats, source: object, faults: list[tuple[object, str]]) -> Run:
    """The run without its bad vectors, which are added to `faults`."""
    kept = []
    for index, name in enumerate(ids):
        if found := unusable_row(rows[index, None]):
            faults.append((source, f"the vector {name!r} {found[1]}"))
        else:
            kept.append(index)
    return [ids[index] for index in kept], rows[kept]


def _listed(faults: list[tuple[object, str]]) -> str:
    by_source = groupby(faults, key=lambda fault: fault[0])
    return "; ".join(f"{one}: {', '.join(text for _, text in its)}" for one, its in by_source)


def _refuse_repeat(ids_by_source: list[tuple[object, list[str]]]) -> None:
    source, ids = ids_by_source.pop()
    check_distinct(ids, source)
    latest = set(ids)
    for other, other_ids in ids_by_source:
        if shared := latest.intersection(other_ids):
            raise DaadaptError(
                f"{source}: duplicate id {min(shared)!r}, which {other} has too; name each file "
                "once, and give each entry its own id"
            )
