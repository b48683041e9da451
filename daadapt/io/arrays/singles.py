"""An .npy array for each vector: in a folder, behind an scp file, or inside an .npz."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import numpy as np

from daadapt.errors import DaadaptError
from daadapt.io.arrays.npy import Header, parse_header, require_one_vector
from daadapt.io.kaldi.archives import Run
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.streams.files import note_input
from daadapt.io.streams.specifiers import natural_order
from daadapt.io.vector_checks import as_floats, as_ids
from daadapt.progress import progress

log = logging.getLogger(__name__)

MOST_CROPS = 32  # ESPnet embeds five or ten crops of an utterance; more rows are a set of vectors
_MEAN_FILE = "mean_vec.npy"  # WeSpeaker leaves it beside the vectors
_BYTES_PER_RUN = 1 << 19
_FIRST_READ = 1 << 16


def npy_files(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """The .npy files at any depth, in natural order, less hidden ones. Links are followed."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: natural_order(entry.name))
    for entry in entries:
        if entry.name.startswith(".") or entry.name == _MEAN_FILE:
            continue
        if entry.is_dir():
            yield from npy_files(entry.path, (*parents, real))
        elif entry.name.lower().endswith(".npy"):
            yield entry.path


def folder_runs(folder: str) -> Iterator[Run]:
    """A vector's id is its file's path in the folder, less the suffix."""
    if not (paths := list(npy_files(folder))):
        raise DaadaptError(
            f"{folder} is a folder without a vector in an .npy file; name the file that holds the "
            f"vectors, or several at once, as in '{os.path.join(folder, '*.ark')}'"
        )
    start = len(os.path.join(folder, ""))
    ids = as_ids([path[start : -len(".npy")] for path in paths], folder)
    with progress(f"reading {len(paths):,} files", len(paths)) as advance:
        for run in file_runs(ids, paths):
            yield run
            advance(len(run[0]))


def file_runs(ids: Iterable[str], paths: Iterable[str]) -> Iterator[Run]:
    return stacked_runs(ids, ((path, _read_file(path)) for path in paths))


def stacked_runs(
    ids: Iterable[str], arrays: Iterable[tuple[str, bytes]], crops_in: str | None = None
) -> Iterator[Run]:
    """Each array comes as its place and its bytes. Rows are averaged in the file `crops_in`."""
    unused_ids, warned = iter(ids), False
    for header, group in groupby(_split(arrays, bool(crops_in)), key=lambda pair: pair[0]):
        crops, dim = header.matrix_shape()
        if crops > 1 and not warned:
            log.warning("%s has several rows for an id; they are averaged, as crops", crops_in)
            warned = True
        per_run = 1 + _BYTES_PER_RUN // (header.count * header.dtype.itemsize)
        while pieces := [values for _, values in islice(group, per_run)]:
            rows = as_floats(np.frombuffer(b"".join(pieces), header.dtype))
            if crops > 1:
                shape, axis = ((-1, dim, crops), 2) if header.by_column else ((-1, crops, dim), 1)
                with np.errstate(all="ignore"):  # the mean is checked later
                    rows = rows.reshape(shape).mean(axis)
            yield list(islice(unused_ids, len(pieces))), rows.reshape(-1, dim)


def _split(arrays: Iterable[tuple[str, bytes]], has_crops: bool) -> Iterator[tuple[Header, bytes]]:
    """Each array's header and values. A header like the last needs no second look."""
    start, length = b"", -1
    for place, data in arrays:
        if len(data) != length or not data.startswith(start):
            try:
                header = parse_header(data)
                if not has_crops or header.matrix_shape()[0] > MOST_CROPS:
                    require_one_vector(header)
            except DaadaptError as error:
                raise DaadaptError(f"{place}: {error}") from error
            start, length = data[: header.size], header.size + header.count * header.dtype.itemsize
            if len(data) != length:
                raise DaadaptError(f"{place}: it is not {length:,} bytes long; save it again")
        yield header, data[header.size :]


def _read_file(path: str) -> bytes:
    note_input(path)
    descriptor = os.open(path, os.O_RDONLY)  # three times as fast as `open`
    try:
        data = os.read(descriptor, _FIRST_READ)
        return data + os.read(descriptor, MAX_LINE_BYTES) if len(data) == _FIRST_READ else data
    finally:
        os.close(descriptor)
