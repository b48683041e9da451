"""Kaldi archives: entries of a key, a space and an object."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import PurePath
from typing import Any

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.kaldi.objects import (
    BINARY,
    MAX_VECTOR_BYTES,
    PRECISIONS,
    ROW_HEADER,
    binary_header,
    encode_array,
    parse_numbers,
    read_array,
)
from daadapt.io.limits import MAX_ID_BYTES
from daadapt.io.streams.files import appearing_together, is_plain_output, open_output
from daadapt.io.streams.scanner import Scanner
from daadapt.io.streams.specifiers import Target

log = logging.getLogger(__name__)

type Run = tuple[list[str], Floats]  # keys, and a row for each

KEY_PATTERN = rb"[^\0- ]{1,%d}+" % MAX_ID_BYTES
ENTRY_START = re.compile(rb"\s*%b(?:[ \t]\0B|[ \t]+\[)" % KEY_PATTERN)
KEYLESS_START = re.compile(rb"\0B|\s*\[\s")

# Text files joined by `cat` may have a byte-order mark before any key.
_KEY = re.compile(rb"(?:\xef\xbb\xbf)?(%b)[ \t]" % KEY_PATTERN)
_LONG_KEY = re.compile(KEY_PATTERN + rb"[^\0- ]")
_ROW_ENTRY = re.compile(rb"%b (%b)" % (KEY_PATTERN, ROW_HEADER.pattern), re.DOTALL)
_TEXT_ENTRY = re.compile(rb"\s*+((?!\xef\xbb\xbf)%b)[ \t]++\[([^\]]*+)\]" % KEY_PATTERN)
_OTHER_FORMATS = ("json", "parquet", "pickle", "pkl", "pt", "pth", "safetensors", "xlsx")
_ENTRIES_BETWEEN_TRIES = 100
_BYTES_PER_RUN = 1 << 19  # stays in the cache between reading and copying


def archive_entries[Object](
    scanner: Scanner, read: Callable[[Scanner], Object], permissive: bool = False
) -> Iterator[tuple[str, Object]]:
    """Each key with the object that `read` finds. A keyless object is named after its file."""
    if scanner.match(KEYLESS_START):
        yield keyless_id(scanner), read_keyless(scanner, read)
    while not scanner.at_end():
        try:
            key = _read_key(scanner)
            found = read(scanner)
        except DaadaptError as error:
            if not permissive:
                raise
            log.warning("ignoring the rest, as the flag p asks: %s", error)
            return
        scanner.key = None
        yield key, found


def keyless_id(scanner: Scanner) -> str:
    return "_".join(PurePath(scanner.name).stem.split())


def read_keyless[Object](scanner: Scanner, read: Callable[[Scanner], Object]) -> Object:
    """The one object of a file such as mean.vec."""
    found = read(scanner)
    if not scanner.at_end():
        raise scanner.unexpected("nothing more after an object without a key")
    return found


def archive_runs(scanner: Scanner, permissive: bool = False) -> Iterator[Run]:
    """An archive's vectors, many at a time where they are of one kind and length."""
    singly = 0
    for key, row in archive_entries(scanner, read_row, permissive):
        yield [key], row
        while run := _read_run(scanner):
            yield run
        # A failed try at a run of text is wasted parsing, so the next waits for some entries.
        if (singly := singly - 1) < 0:
            while run := _read_text_run(scanner):
                yield run
            singly = _ENTRIES_BETWEEN_TRIES


def read_row(scanner: Scanner) -> Floats:
    return as_row(read_array(scanner, most_bytes=MAX_VECTOR_BYTES), scanner.error)


def as_row(array: Floats, error: Callable[[str], DaadaptError]) -> Floats:
    """A vector or a 1 x D matrix, as the latter."""
    if array.ndim == 2 and len(array) > 1:
        raise error(f"this is a {len(array)} x {array.shape[1]} matrix, but a vector is needed")
    return array.reshape(1, -1)


def row_layout(header: bytes) -> tuple[np.dtype[np.floating], int]:
    """The precision and the size in bytes of the values that follow a `ROW_HEADER`."""
    dtype = np.dtype(PRECISIONS[header[2:3]])
    return dtype, int.from_bytes(header[-4:], "little") * dtype.itemsize


def gather(buffer: bytes, starts: Ints, size: int) -> np.ndarray:
    """The `size` bytes at each start, as the rows of a new array."""
    windows = np.ndarray((len(buffer) - size + 1,), f"V{size}", buffer, strides=(1,))
    rows: np.ndarray = windows[starts].view(np.uint8).reshape(len(starts), size)
    return rows


def write_archive(target: Target, runs: Iterable[Run]) -> None:
    """Writes a vector for each key."""
    write_entries(target, ((ids, _encode_rows(rows, target.text)) for ids, rows in runs))


def write_entries(target: Target, batches: Iterable[tuple[list[str], list[bytes]]]) -> None:
    """Writes keys with their encoded objects, and the scp file if the target names one."""
    if target.plain and target.name.lower().endswith(".scp"):
        raise DaadaptError(f"an scp file needs an archive: write ark,scp:FILE.ark,{target.name}")
    if target.form or target.suffix in _OTHER_FORMATS:
        raise DaadaptError(
            f"this output cannot be written as .{target.suffix}; give {target.name} another "
            "suffix, such as .ark or .h5, or for vectors .npz"
        )
    if target.index and not is_plain_output(target.name):
        raise DaadaptError(f"an scp file cannot point into '{target.name}'; name a plain file")
    if target.index and os.path.realpath(target.index) == os.path.realpath(target.name):
        raise DaadaptError(f"{target.name} cannot be both the archive and its scp file")
    with appearing_together(), open_output(target.name) as archive:
        written, index_lines = 0, []
        index_line = b"%b" + os.fsencode(target.name).replace(b"%", b"%%") + b":%d\n"
        for ids, objects in batches:
            keys = [f"{key} ".encode() for key in ids]
            pieces = _interleaved(keys, objects)
            archive.write(b"".join(pieces))
            if target.index:
                starts = list(accumulate(map(len, pieces), initial=written))
                places, written = _interleaved(keys, starts[1::2]), starts[-1]
                index_lines.append(index_line * len(keys) % tuple(places))
        if target.index:
            with open_output(target.index) as index:
                index.writelines(index_lines)


def _encode_rows(rows: Floats, text: bool) -> list[bytes]:
    if text:
        return [encode_array(row, text=True) for row in rows]
    header = BINARY + binary_header(rows.dtype, rows.shape[1:])
    entries = np.empty(
        len(rows), [("header", f"V{len(header)}"), ("row", rows.dtype, rows.shape[1:])]
    )
    entries["header"], entries["row"] = header, rows
    encoded: list[bytes] = entries.view(f"V{entries.itemsize}").tolist()
    return encoded


def _interleaved(first: list[Any], second: list[Any]) -> list[Any]:
    both = first + second
    both[::2], both[1::2] = first, second
    return both


def _read_key(scanner: Scanner) -> str:
    match = scanner.accept(_KEY)
    if not match:
        if scanner.match(_LONG_KEY):
            raise scanner.error(f"a key is over {MAX_ID_BYTES} bytes long; check the file")
        raise scanner.unexpected("an archive entry (a key, a space and an object)")
    scanner.key = _decode_keys(scanner, [match[1]])[0]
    return scanner.key


def _decode_keys(scanner: Scanner, keys: list[bytes]) -> list[str]:
    try:
        return b" ".join(keys).decode().split(" ")
    except UnicodeDecodeError as error:
        key = keys[error.object.count(b" ", 0, error.start)]
        raise scanner.error(f"the key {repr(key[:60])[1:]} is not UTF-8 text") from error


def _read_run(scanner: Scanner) -> Run | None:
    """The whole entries ahead that share one binary header. All else is left to `read_row`."""
    if not (first := scanner.match(_ROW_ENTRY)):
        return None
    header = first[1]
    dtype, size = row_layout(header)
    if not 0 < size < _BYTES_PER_RUN // 2:
        return None
    scanner.fill(_BYTES_PER_RUN)
    # One search finds all the keys: `.{size}` jumps over the values in constant time, and `.+`
    # swallows everything from the first entry that does not fit, leaving an empty key.
    entry = re.compile(rb"(%b) %b.{%d}|.+" % (KEY_PATTERN, re.escape(header), size), re.DOTALL)
    keys = entry.findall(scanner.buffer, scanner.position)
    if not keys[-1]:
        keys.pop()
    if not keys:
        return None
    lengths = np.fromiter(map(len, keys), np.int64, len(keys)) + (1 + len(header) + size)
    ends = scanner.position + np.cumsum(lengths)
    scanner.position = int(ends[-1])
    return _decode_keys(scanner, keys), gather(scanner.buffer, ends - size, size).view(dtype)


def _read_text_run(scanner: Scanner) -> Run | None:
    """The whole text vectors ahead that are like the first. All else is left to `read_row`."""
    scanner.fill(_BYTES_PER_RUN)
    keys, lines, end = [], [], scanner.position
    while (entry := _TEXT_ENTRY.match(scanner.buffer, end)) and b"\n" not in entry[2]:
        keys.append(entry[1])
        lines.append(entry[2])
        end = entry.end()
    try:
        rows = parse_numbers(scanner, lines)
    except DaadaptError:
        return None
    if not keys or len(rows) != len(keys):
        return None
    scanner.position = end
    return _decode_keys(scanner, keys), rows
