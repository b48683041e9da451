"""Kaldi's scp files, whose lines give a key and the place of its object, and Hyperion's indexes.

`read_runs` and `read_entries` take an scp file or an archive, whichever the input is.
"""

import csv
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any, Self

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.kaldi import archives
from daadapt.io.kaldi.archives import Run, as_row, gather, row_layout
from daadapt.io.kaldi.objects import ROW_HEADER, read_array
from daadapt.io.kaldi.stale import KEY_ROOM, KeyCheck
from daadapt.io.limits import MAX_ID_BYTES, MAX_LINE_BYTES
from daadapt.io.numpy_files import file_runs, is_npy, read_npy
from daadapt.io.streams.files import is_command, is_plain_file, note_input, split_offset
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.lines import line_error
from daadapt.progress import progress

log = logging.getLogger(__name__)

_RELATIVE_HINT = (
    " (paths in an scp file start from the current folder; if this is another kind of file, check "
    "the order of the arguments)"
)
_STALE_HINT = " (if the archive was written again, so must its index be)"
_BYTES_PER_BATCH = 1 << 17
_LARGEST_GAP = 2048  # reading this many bytes in vain costs less than another system call
_RANGE_TOLERANCE = 3  # Kaldi lets rows end this far past the last, for the rounding of times
# The surrogates stand for bytes that are not UTF-8.
_KEY = rf"([^\0- \udc80-\udcff]{{1,{MAX_ID_BYTES}}}+)[ \t]++"
_LINE = re.compile(_KEY + r"([^\0]+?)(?:\[([0-9:, ]*)\])?")
_PLAIN_LINES = re.compile(rf"^{_KEY}(.+):([0-9]{{1,18}})[ \t\r]*$", re.MULTILINE)
_NPY_LINES = re.compile(rf"^{_KEY}(.+\.npy)[ \t\r]*$", re.MULTILINE)
# A key, then a command or `file:offset`, with a range or not.
_SCP_LINE = re.compile(
    rb"\s*+\S++[ \t]++([^\0\r\n]+?)(?:(\|)|:[0-9]+(?:\[[0-9:,]*\])?)[ \t]*(?:[\r\n]|\Z)"
)
_NPY_LINE = re.compile(rb"\s*+\S++(?<!\.npy)[ \t]++\S+\.npy[ \t]*(?:[\r\n]|\Z)")
_PATH_HEADING = re.compile(rb'\s*+[^\0\r\n]*([,;\t]) *"?storage_path\b', re.IGNORECASE)


def is_scp(scanner: Scanner, source: Source) -> bool:
    return source.kind == "scp" or source.name.endswith(".scp") or _looks_like_scp(scanner)


def _looks_like_scp(scanner: Scanner) -> bool:
    """Three fields that end in `:number` are a scored trial, unless two of them name a file."""
    if scanner.match(_NPY_LINE) or scanner.match(_PATH_HEADING):
        return True
    line = scanner.match(_SCP_LINE)
    return bool(line and (line[2] or len(line[1].split()) == 1 or os.path.isfile(line[1])))


def is_archive(scanner: Scanner) -> bool:
    return bool(scanner.match(archives.ENTRY_START) or scanner.match(archives.KEYLESS_START))


def read_entries[Object](
    scanner: Scanner, source: Source, read: Callable[[Scanner], Object]
) -> Iterator[tuple[str, Object | Floats]]:
    """Each key with the object that `read` finds."""
    if not _is_followed(scanner, source):
        yield from archives.archive_entries(scanner, read, source.permissive)
        return
    with _ScpReader(scanner, source) as scp:
        yield from scp.entries(read)


def read_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    """Keys with their vectors, unchecked, in runs of one length and precision."""
    if not _is_followed(scanner, source):
        yield from archives.archive_runs(scanner, source.permissive)
        return
    with _ScpReader(scanner, source) as scp:
        yield from scp.runs()


def _is_followed(scanner: Scanner, source: Source) -> bool:
    archive = is_archive(scanner)
    if source.kind == "scp" and archive:
        raise scanner.error("this is an archive, not an scp file; write ark: for scp:")
    if source.kind == "ark" and not archive and _looks_like_scp(scanner):
        raise scanner.error("this is an scp file, not an archive; write scp: for ark:")
    return not archive and source.kind != "ark"


class _ScpReader:
    """Follows the lines of an scp file. Use it in a `with` block."""

    def __init__(self, scanner: Scanner, source: Source) -> None:
        self._scanner, self._source = scanner, source
        self._keys = KeyCheck(scanner.name)
        # The file that the last line pointed into stays open for the next.
        self._open_files = ExitStack()
        self._path: str | None = None
        self._file: Scanner | hdf5.Hdf5Reader

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._open_files.__exit__(*error)

    def entries[Object](
        self, read: Callable[[Scanner], Object]
    ) -> Iterator[tuple[str, Object | Floats]]:
        """Each key with the object that `read` finds at its place."""
        for first_line, text in _as_scp(self._scanner, self._batches()):
            yield from self._follow(first_line, text, read)
        self._keys.refuse_stale()

    def runs(self) -> Iterator[Run]:
        """The vectors, many at a time where they are binary and of one length."""
        for first_line, text in _as_scp(self._scanner, self._batches()):
            if runs := _read_at_once(text, self._keys) or _read_npy_files(text):
                yield from runs
                continue
            for key, array in self._follow(first_line, text, read_array):
                self._scanner.key = key
                yield [key], as_row(array, self._scanner.error)
            self._scanner.key = None
        self._keys.refuse_stale()

    def _batches(self) -> Iterator[tuple[int, str]]:
        """Whole lines, some thousand at a time, with the number of the first."""
        scanner, line, blank = self._scanner, 1, 0
        with ExitStack() as stack:
            is_long = (size := scanner.size or 0) > _BYTES_PER_BATCH
            advance = is_long and stack.enter_context(progress(f"reading {scanner.name}", size))
            while scanner.fill(_BYTES_PER_BATCH):
                if b"\0" in scanner.peek(_BYTES_PER_BATCH):
                    raise scanner.unexpected("an archive, HDF5, .npy, .npz or lines of text")
                data = scanner.read(_BYTES_PER_BATCH) + scanner.take_through(b"\n")
                if (blank := blank + len(data) if data.isspace() else 0) > MAX_LINE_BYTES:
                    raise scanner.too_blank()
                if not blank:
                    # File names are bytes to the system, so they may be in any encoding.
                    yield line, data.decode(errors="surrogateescape").replace("\ufeff", "")
                line += data.count(b"\n")
                if advance:
                    advance(len(data))

    def _follow[Object](
        self, first_line: int, text: str, read: Callable[[Scanner], Object]
    ) -> Iterator[tuple[str, Object | Floats]]:
        for number, line in enumerate(re.split(r"\r\n?|\n", text), first_line):
            if not (line := line.strip()) or line.split(maxsplit=1)[0] == "#":
                continue
            where = f"{self._scanner.name}, line {number}"
            if not (match := _LINE.fullmatch(line)):
                raise DaadaptError(
                    f"{where}: {line[:60]!r} is not `key file:offset` in UTF-8, with a key of at "
                    f"most {MAX_ID_BYTES} bytes"
                )
            key, place, ranges = match.groups()
            if is_command(place) and not self._source.allow_commands:
                raise DaadaptError(
                    f"{where}: {place!r} is a command; if you trust this file, give "
                    "--allow-scp-commands"
                )
            try:
                found = self._read(key, place, read)
                yield key, found if ranges is None else _select(found, ranges)
            except (DaadaptError, OSError) as error:
                problem = f"{where}, entry {key!r}: {_describe(error, place)}"
                if not self._source.permissive:
                    raise DaadaptError(problem) from error
                log.warning("skipping, as the flag p asks: %s", problem)

    def _read[Object](
        self, key: str, place: str, read: Callable[[Scanner], Object]
    ) -> Object | Floats:
        path, offset = split_offset(place)
        if is_command(place) or not is_plain_file(path):
            with scan(Source(place)) as scanner:
                return read_npy(scanner) if is_npy(scanner) else read(scanner)
        if path != self._path:
            self._open_files.close()
            self._path = None
            self._file = self._open_files.enter_context(scan(Source(path)))
            if hdf5.is_hdf5(self._file):  # Hyperion's: a dataset for each key
                self._file = self._open_files.enter_context(hdf5.read_hdf5(self._file))
            self._path = path
        if isinstance(self._file, hdf5.Hdf5Reader):
            return self._file.floats(key, 1, 2)
        self._file.seek(offset)
        found = read_npy(self._file) if is_npy(self._file) else read(self._file)
        if offset:
            self._keys.note_one(path, key, offset, self._file.file.fileno())
        return found


def _describe(error: Exception, place: str) -> str:
    if not isinstance(error, OSError):
        return f"{error}{_STALE_HINT if split_offset(place)[1] else ''}"
    hint = "" if os.path.isabs(place) else _RELATIVE_HINT
    return f"cannot read {place[:300]!r}: {error.strerror}{hint}"


def _select(found: object, ranges: str) -> Floats:
    """Applies `first:last` or `first:last,first:last`, whose ends are included."""
    parts = ranges.replace(" ", "").split(",")
    if not isinstance(found, np.ndarray) or len(parts) > found.ndim:
        raise DaadaptError(f"the range [{ranges}] does not apply to this object")
    slices: list[slice] = []
    for part, size in zip(parts, found.shape, strict=False):
        ends = re.fullmatch(r"([0-9]{1,9}):([0-9]{1,9})", f"0:{size - 1}" if part == ":" else part)
        tolerance = 0 if slices else _RANGE_TOLERANCE
        if not ends or int(ends[1]) >= size or not int(ends[1]) <= int(ends[2]) < size + tolerance:
            raise DaadaptError(f"the range [{ranges}] must be first:last, within 0:{size - 1}")
        if int(ends[2]) >= size:
            log.warning("the range [%s] is cut at %d, the last there is", ranges, size - 1)
        slices.append(slice(int(ends[1]), int(ends[2]) + 1))
    return found[tuple(slices)]


def _whole_batch(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    """The fields of each line, if all lines match."""
    lines = pattern.findall(text)
    return lines if len(lines) == text.rstrip().count("\n") + 1 else []


def _read_npy_files(text: str) -> list[Run] | None:
    """The vectors of these lines, if each names a sound .npy file."""
    if lines := _whole_batch(_NPY_LINES, text):
        with suppress(DaadaptError, OSError):
            return list(file_runs(*zip(*lines, strict=True)))
    return None


def _read_at_once(text: str, check: KeyCheck) -> list[Run] | None:
    """The vectors of these lines, if all point at the same binary header in plain files.

    Anything else, faults included, is left to the reader of single lines, which can name it.
    """
    if not (lines := _whole_batch(_PLAIN_LINES, text)):
        return None
    keys, paths, numbers = zip(*lines, strict=True)
    files = {path: index for index, path in enumerate(dict.fromkeys(paths))}
    if not all(map(is_plain_file, files)):
        return None
    offsets = np.array(numbers, np.int64)
    file_of_line = np.fromiter(map(files.__getitem__, paths), np.int64, len(paths))
    order = np.lexsort((offsets, file_of_line))
    groups = np.split(order, np.flatnonzero(np.diff(file_of_line[order])) + 1)
    with suppress(OSError):
        with open(paths[0], "rb") as file:
            match = ROW_HEADER.match(os.pread(file.fileno(), 32, offsets[0]))
        if not match:
            return None
        header = match[0]
        dtype, size = row_layout(header)
        if not 0 < size < min(os.path.getsize(paths[0]), 1 << 18):
            return None
        parts = []
        for path, members in zip(files, groups, strict=True):
            data, starts = _read_spans(path, offsets[members], len(header) + size)
            whole = len(data) == starts[-1] + len(header) + size
            if not whole or gather(data, starts, len(header)).tobytes() != header * len(starts):
                return None
            parts.append(gather(data, starts + len(header), size).view(dtype))
            check.note(path, [keys[at] for at in members.tolist()], offsets[members], data, starts)
        rows = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return [(list(keys), rows if (np.diff(order) == 1).all() else rows[np.argsort(order)])]
    return None


def _read_spans(path: str, offsets: Ints, size: int) -> tuple[bytes, Ints]:
    """Bytes that cover `size` at each ascending offset, and where in them each one starts.

    They also cover the key and the entry before each, for `KeyCheck`.
    """
    lead = size + KEY_ROOM
    is_first = np.append(True, np.diff(offsets) > lead + size + _LARGEST_GAP)
    firsts = np.maximum(offsets[is_first] - lead, 0)
    lengths = offsets[np.append(is_first[1:], True)] + size - firsts
    note_input(path)
    with open(path, "rb", buffering=0) as file:
        spans = zip(lengths.tolist(), firsts.tolist(), strict=True)
        data = b"".join([os.pread(file.fileno(), *span) for span in spans])
    shifts = np.cumsum(lengths) - lengths - firsts
    return data, offsets + shifts[np.cumsum(is_first) - 1]


def _as_scp(scanner: Scanner, batches: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Numbered batches of the lines ahead, with the rows of Hyperion's CSV as scp lines."""
    if not (match := scanner.match(_PATH_HEADING)):
        yield from batches
        return
    headings: list[str] = []
    for first_line, text in batches:
        rows = csv.reader(text.splitlines(), delimiter=match[1].decode(), skipinitialspace=True)
        lines = []
        try:
            for row in rows:
                is_entry = bool(headings) and any(row)
                lines.append(_scp_line(dict(zip(headings, row, strict=True))) if is_entry else "")
                headings = headings or [cell.strip().lower() for cell in row]
        except (csv.Error, KeyError, ValueError) as error:
            raise line_error(
                scanner.name,
                first_line + rows.line_num - 1,
                "expected a cell for each heading, among them id and storage_path",
            ) from error
        if not lines[0]:  # the header
            first_line, lines = first_line + 1, lines[1:]
        yield first_line, "\n".join(lines)


def _scp_line(cells: dict[str, str]) -> str:
    offset = cells.get("storage_byte")  # HDF5 has none
    return (
        f"{'_'.join(cells['id'].split())} {cells['storage_path']}{f':{offset}' if offset else ''}"
    )
