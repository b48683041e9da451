"""Vectors in NumPy's files: a matrix or a folder of .npy files, and .npz. Nothing is unpickled.

numpy believes a header and allocates what it claims, so each header is checked here first.
"""

import itertools
import logging
import math
import os
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import groupby, islice
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.lib import format as npy_format

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import as_ids, samples
from daadapt.io.kaldi.archives import Run, keyless_id
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.runs import Spool, as_floats
from daadapt.io.streams.files import appearing_together, note_input, open_output
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner, scan, seekable_file
from daadapt.io.streams.specifiers import Source, Target, natural_order
from daadapt.io.text.heads import read_head
from daadapt.io.text.words import id_column
from daadapt.progress import progress

if TYPE_CHECKING:
    from zipfile import ZipFile

log = logging.getLogger(__name__)

# Embeddings shrink a few times at best. Past both of these, an .npz is taken for a zip bomb.
MOST_COMPRESSION = 200
BYTES_ALWAYS_UNPACKED = 1 << 26

_BYTES_PER_RUN = 1 << 19  # stays in the cache between reading and copying
_MATRIX_NAMES = {"vectors", "data", "embeddings", "embedding", "embs", "emb", "embeds", "x"}
_MATRIX_NAMES |= {"xvectors", "ivectors", "features", "feats", "stat1"}
_MOST_ARRAYS_BESIDE_A_MATRIX = 20
_MEAN_FILE = "mean_vec.npy"  # WeSpeaker leaves it beside the vectors
_SAVE = "numpy.savez(FILE, ids=numpy.array(ids, dtype=str), vectors=numpy.stack(vectors))"
_ZIP_ERRORS = (zlib.error, struct.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


@dataclass(frozen=True)
class _Header:
    """What the first `size` bytes of an .npy file say."""

    size: int
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    @staticmethod
    def of(data: bytes, place: str) -> _Header:
        stream = BytesIO(data[:HEAD_BYTES])
        try:
            if npy_format.read_magic(stream) == (1, 0):
                shape, by_column, dtype = npy_format.read_array_header_1_0(stream)
            else:
                shape, by_column, dtype = npy_format.read_array_header_2_0(stream)
            if not all(0 <= size < 1 << 48 for size in shape) or len(shape) > 32:
                raise ValueError(shape)
        except Exception as error:  # numpy passes on whatever Python's own parser raises
            raise DaadaptError(f"{place}: this is not an .npy file, or it is corrupt") from error
        return _Header(stream.tell(), shape, by_column, dtype)

    @property
    def file_size(self) -> int:
        return self.size + math.prod(self.shape) * self.dtype.itemsize

    @property
    def axes(self) -> list[int]:
        """The shape less its axes of length one, which extractors leave around their vectors."""
        return [size for size in self.shape if size != 1]

    def matrix_shape(self, place: str) -> tuple[int, int]:
        """The number of vectors and their dimension."""
        self._refuse_objects(place)
        if self.dtype.kind not in "fiu" or not 1 <= len(self.axes) <= 2 or 0 in self.shape:
            raise DaadaptError(
                f"{place}: this array is {self.shape} of {self.dtype}; save a matrix of float32 "
                "with a vector a row"
            )
        if self.axes[-1] * self.dtype.itemsize > MAX_LINE_BYTES:
            raise DaadaptError(f"{place}: a vector is over {MAX_LINE_BYTES >> 20} MB long")
        return math.prod(self.axes[:-1]), self.axes[-1]

    def check_size(self, size: int, place: str) -> None:
        self._refuse_objects(place)
        if size != self.file_size or not self.dtype.itemsize:
            raise DaadaptError(f"{place}: it is not {self.file_size:,} bytes long; save it again")

    def _refuse_objects(self, place: str) -> None:
        if self.dtype.hasobject:
            raise DaadaptError(
                f"{place}: this array holds Python objects, which are never unpickled; if you "
                f"trust it, load it with allow_pickle=True and save plain arrays: {_SAVE}"
            )


def is_npy(scanner: Scanner) -> bool:
    return scanner.peek(len(npy_format.MAGIC_PREFIX)) == npy_format.MAGIC_PREFIX


def read_npy(scanner: Scanner) -> Floats:
    """A lone vector, or a matrix with a vector a row."""
    header = _Header.of(scanner.peek(HEAD_BYTES), scanner.name)
    rows = np.concatenate(list(_row_blocks(scanner, header)))
    return rows[0] if len(rows) == 1 else rows


def npy_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    """The ids come from a list, or else are row numbers. A lone vector is named after its file."""
    header = _Header.of(scanner.peek(HEAD_BYTES), scanner.name)
    count, dim = header.matrix_shape(scanner.name)
    beside = _list_beside(source.name)
    ids: Iterable[str]
    if id_list := source.id_list or (os.path.lexists(beside) and beside):
        if len(ids := _read_id_list(id_list)) != count:
            raise scanner.error(
                f"it has {count:,} rows of {dim:,} values, but {id_list} has {len(ids):,} ids; "
                "list one for each row, a line each"
            )
        if not source.id_list:
            log.info("%s: the ids are taken from %s", source, id_list)
    elif count == 1:
        ids = [keyless_id(scanner)]
    else:
        ids = _row_numbers(source, f"list them in {beside}, or write npy:{source.name},LIST")
    if source.is_read_whole and scanner.size is not None:
        scanner.file.seek(scanner.position - len(scanner.buffer), os.SEEK_CUR)
        matrix = _load(scanner.file, scanner.size - scanner.file.tell(), scanner.name)
        return _labelled(ids, [as_floats(matrix.reshape(count, dim))])
    return _labelled(ids, _row_blocks(scanner, header))


def npz_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    """A matrix beside its ids, or an array for each id."""
    with read_npz(scanner) as npz:
        is_few = len(npz.members) <= _MOST_ARRAYS_BESIDE_A_MATRIX
        headers = {name: npz.header(name) for name in npz.members} if is_few else {}
        if not (matrix := _matrix_name(npz, headers)):
            arrays = ((npz.place(name), npz.start(name, MAX_LINE_BYTES)) for name in npz.members)
            yield from _stacked(as_ids(list(npz.members), npz.name), arrays)
            return
        shape = headers[matrix].matrix_shape(npz.place(matrix))
        ids: Iterable[str]
        if not (ids_name := _ids_name(npz, headers, matrix)):
            ids = _row_numbers(source, "save an array 'ids' in it")
        elif len(ids := _as_strings(npz.load(ids_name), npz.place(ids_name))) != shape[0]:
            raise scanner.error(
                f"it holds {len(ids):,} ids for a matrix of the shape {headers[matrix].shape}; "
                "save a row for each id"
            )
        if source.is_read_whole:
            yield from _labelled(ids, [as_floats(npz.load(matrix).reshape(shape))])
            return
        with npz.archive.open(npz.members[matrix]) as member:
            rows = Scanner(cast(BinaryIO, member), npz.place(matrix))
            yield from _labelled(ids, _row_blocks(rows, headers[matrix]))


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
    """From an .npy file for each vector."""
    return _stacked(ids, ((path, _read_small_file(path)) for path in paths))


def write_npy(target: Target, runs: Iterable[Run]) -> None:
    beside = _list_beside(target.name)
    with Spool.of(runs) as spool:
        is_anothers = os.path.isfile(beside) and not os.path.exists(target)
        if is_anothers and _read_id_list(beside) != spool.ids:
            raise DaadaptError(
                f"the ids of {target.name} would replace the other ids in {beside}; remove that "
                "file, or name another output"
            )
        with appearing_together(), open_output(target) as matrix, open_output(beside) as id_list:
            _write_matrix(matrix, spool)
            id_list.write("\n".join([*spool.ids, ""]).encode())
    log.info("wrote the ids of %s to %s", target.name, beside)


def write_npz(target: Target, runs: Iterable[Run]) -> None:
    """As `numpy.savez` would, which needs all the vectors in one array."""
    from zipfile import ZipFile

    with Spool.of(runs) as spool, open_output(target) as output:
        # Given no way to seek, which an output cannot do, zipfile puts each size after its data.
        forward: Any = SimpleNamespace(write=output.write, flush=output.flush)
        with ZipFile(forward, "w") as archive:
            with archive.open("ids.npy", "w", force_zip64=True) as member:
                np.save(member, np.array(spool.ids))
            with archive.open("vectors.npy", "w", force_zip64=True) as member:
                _write_matrix(member, spool)


class Npz:
    """An .npz file whose arrays are safe to unpack."""

    def __init__(self, archive: ZipFile, name: str, size: int) -> None:
        from zipfile import ZIP_DEFLATED, ZIP_STORED

        self.archive, self.name = archive, name
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        self.members = {member.filename.removesuffix(".npy"): member for member in members}
        if len(self.members) < len(members) or not all(
            one.filename.endswith(".npy") and one.compress_type in (ZIP_STORED, ZIP_DEFLATED)
            for one in members
        ):
            raise DaadaptError(
                f"{name} is a zip file but not an .npz; unpack it, or save arrays with numpy.savez"
            )
        unpacked = sum(member.file_size for member in members)
        if unpacked > max(BYTES_ALWAYS_UNPACKED, MOST_COMPRESSION * size):
            raise DaadaptError(
                f"{name} unpacks to over {MOST_COMPRESSION} times its size, which no embeddings "
                "do; if it is sound, save it with numpy.savez, which does not compress"
            )

    def place(self, name: str) -> str:
        return f"{self.name}, array {name[:200]!r}"

    def start(self, name: str, count: int) -> bytes:
        with self.archive.open(self.members[name]) as member:
            return member.read(count)

    def header(self, name: str) -> _Header:
        return _Header.of(self.start(name, HEAD_BYTES), self.place(name))

    def load(self, name: str) -> Any:
        if name not in self.members:
            raise DaadaptError(f"{self.place(name)} is missing")
        with self.archive.open(self.members[name]) as member:
            return _load(member, self.members[name].file_size, self.place(name))


@contextmanager
def read_npz(scanner: Scanner) -> Iterator[Npz]:
    """Opens the file that `scanner` is at the start of. A pipe is copied to disk first."""
    from zipfile import BadZipFile, ZipFile

    with seekable_file(scanner) as file:
        try:
            with ZipFile(file) as archive:
                yield Npz(archive, scanner.name, file.seek(0, os.SEEK_END))
        except (BadZipFile, *_ZIP_ERRORS) as error:
            raise scanner.error(f"cannot read this .npz file ({error}); save it again") from error


def _load(file: IO[bytes], size: int, place: str) -> Any:
    """`numpy.load` of the `size` bytes ahead, if the header claims just that many."""
    start = file.tell()
    _Header.of(file.read(HEAD_BYTES), place).check_size(size, place)
    file.seek(start)
    try:
        return np.load(file, allow_pickle=False)
    except ValueError as error:
        raise DaadaptError(f"{place}: {error}; save it again") from error


def _row_blocks(scanner: Scanner, header: _Header) -> Iterator[Floats]:
    """Some rows at a time, which `numpy.load` cannot give, so that a huge matrix streams."""
    count, dim = header.matrix_shape(scanner.name)
    row_bytes = dim * header.dtype.itemsize
    scanner.take(header.size)
    for rows in blocks(count, count if header.by_column else _BYTES_PER_RUN // row_bytes):
        values = np.frombuffer(scanner.take((rows.stop - rows.start) * row_bytes), header.dtype)
        yield as_floats(values.reshape(-1, dim, order="F" if header.by_column else "C"))
    if scanner.peek(1):
        raise scanner.error("more data follows the array; save one array a file")


def _write_matrix(file: IO[bytes], spool: Spool) -> None:
    fields = {"descr": spool.dtype.str, "fortran_order": False, "shape": spool.shape}
    npy_format.write_array_header_1_0(file, fields)
    for _, rows in spool:
        file.write(np.ascontiguousarray(rows, spool.dtype).view(np.uint8).ravel().data)


def _stacked(ids: Iterable[str], arrays: Iterable[tuple[str, bytes]]) -> Iterator[Run]:
    """From the place and the bytes of each vector's array. `numpy.load` takes ten times as long."""
    unused_ids = iter(ids)
    for header, group in groupby(_split(arrays), key=lambda pair: pair[0]):
        per_run = 1 + _BYTES_PER_RUN // header.file_size
        while pieces := [values for _, values in islice(group, per_run)]:
            rows = as_floats(np.frombuffer(b"".join(pieces), header.dtype))
            yield list(islice(unused_ids, len(pieces))), rows.reshape(len(pieces), -1)


def _split(arrays: Iterable[tuple[str, bytes]]) -> Iterator[tuple[_Header, bytes]]:
    """Each array's header and values. A header like the last is not parsed again."""
    start, length = b"", -1
    for place, data in arrays:
        if len(data) != length or not data.startswith(start):
            header = _Header.of(data, place)
            count, dim = header.matrix_shape(place)
            if count > 1:
                raise DaadaptError(
                    f"{place}: this is a {count} x {dim} matrix, but one vector is needed; if "
                    "its rows are crops of one utterance, save their mean(axis=0)"
                )
            header.check_size(len(data), place)
            start, length = data[: header.size], len(data)
        yield header, data[header.size :]


def _read_small_file(path: str) -> bytes:
    note_input(path)
    descriptor = os.open(path, os.O_RDONLY)  # three times as fast as `open`
    try:
        data = os.read(descriptor, HEAD_BYTES)
        return data + os.read(descriptor, MAX_LINE_BYTES) if len(data) == HEAD_BYTES else data
    finally:
        os.close(descriptor)


def _matrix_name(npz: Npz, headers: dict[str, _Header]) -> str | None:
    """The array that is named like vectors, or else the only matrix. None if there is no matrix."""
    found = [name for name, header in headers.items() if len(header.axes) > 1]
    named = [name for name in headers if name.lower() in _MATRIX_NAMES]
    has_ids = any(header.dtype.kind in "USO" for header in headers.values())
    named = [name for name in named if has_ids or len(headers[name].shape) > 1]
    # Without names or ids, a matrix beside floats that are no labels may be a model's parameter.
    is_unclear = False
    if found and not named and not has_ids:
        count, *_, dim = headers[found[0]].axes
        floats = [one.axes for one in headers.values() if one.dtype.kind == "f"]
        is_unclear = sum(axes != [count] or count == dim for axes in floats) > 1
    if len(found := named or found) > 1 or is_unclear:
        raise DaadaptError(
            f"{npz.name}: cannot tell which of its arrays ({samples(headers)}) holds the vectors; "
            f"save them as {_SAVE}. If each holds the crops of an utterance, save its mean(axis=0)"
        )
    return found[0] if found else None


def _ids_name(npz: Npz, headers: dict[str, _Header], matrix: str) -> str | None:
    """The array that is named like ids, or else the only list of strings."""
    others = [name for name in headers if name != matrix]
    if (named := id_column(others)) is not None:
        return others[named]
    found = [name for name in others if headers[name].dtype.kind in "USO" and headers[name].shape]
    if len(found) > 1:
        raise DaadaptError(f"{npz.name}: the ids could be any of {samples(found)}; name one 'ids'")
    if found:
        log.info("%s: the ids are taken from the array %r", npz.name, found[0])
    return found[0] if found else None


def _as_strings(ids: Any, place: str) -> list[str]:
    if ids.dtype.kind not in "USiu" or ids.squeeze().ndim > 1:
        raise DaadaptError(f"{place}: ids are a list of strings, not {ids.shape} of {ids.dtype}")
    try:
        if ids.dtype.kind == "U":  # numpy does not check its characters
            ids.tobytes().decode("utf-32-be" if ids.dtype.str[0] == ">" else "utf-32-le")
            return as_ids(ids.ravel().tolist(), place)
        as_text: Any = bytes.decode if ids.dtype.kind == "S" else str
        return as_ids(list(map(as_text, ids.ravel().tolist())), place)
    except UnicodeDecodeError as error:
        raise DaadaptError(f"{place}: an id is not UTF-8 text; rename it") from error


def _read_id_list(name: str) -> list[str]:
    """An .npy of ids, or a table's first column or the one so headed."""
    with scan(Source(name)) as scanner:
        if is_npy(scanner):
            with seekable_file(scanner) as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(0)
                return _as_strings(_load(file, size, name), name)
        head, body = read_head(cast(BinaryIO, scanner), name)
        column, ids = id_column(head.header) or 0, []
        for text in body:
            if head.delimiter == " " and not any(mark in text.data for mark in b' \t"'):
                ids += text.data.decode().split()
            else:
                ids += [row[column] if column < len(row) else "" for _, row in text.rows()]
    return as_ids(ids, name)


def _list_beside(name: str) -> str:
    """Where the ids of x.npy are kept: x.ids."""
    return re.sub(r"(?i)(\.npy)?(\.gz)?$", ".ids", name, count=1)


def _row_numbers(source: Source, remedy: str) -> Iterator[str]:
    first = source.first_row
    log.info(
        "%s has no ids, so its rows are numbered from %d; for others, %s", source, first, remedy
    )
    return map(str, itertools.count(first))


def _labelled(ids: Iterable[str], row_blocks: Iterable[Floats]) -> Iterator[Run]:
    unused = iter(ids)
    return ((list(islice(unused, len(rows))), rows) for rows in row_blocks)
