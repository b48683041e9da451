"""The tokeniser of every text table: blocks of lines, cut into fields by array operations.

Fields are separated by any white space, or by the commas or semicolons of a spreadsheet. Blank
lines, and lines whose first field is a lone `#`, are skipped.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.text.decimals import parse_decimals

# One field a row, padded with zero bytes to whole 64-bit words.
Packed: TypeAlias = NDArray[np.uint64]

BLOCK_BYTES = 1 << 21
MAX_FIELD_BYTES = 1024
_WORD_BYTES = 8
_SPACE, _NEWLINE, _TAB = b" \n\t"
_COMMENT = re.compile(rb"^[ \t]*#(?:[ \t#].*)?$", re.MULTILINE)
_CSV_LINE = re.compile(rb"[^\s,;]* *([,;]) *(?:[^\s,;]*(?: *[,;] *|\s*$))*+")


@dataclass(frozen=True)
class Text:
    """Whole lines of a table, not yet cut, so that threads can share that work."""

    name: str
    data: bytes
    first_line: int

    def as_cells(self) -> "Text":
        """With tabs as the only separators: a space in a cell becomes `_`, an empty cell `-`."""
        rows = (
            [b"_".join(cell.split()) for cell in line.split(b"\t")]
            for line in self.data.splitlines()
        )
        lines = (b" ".join(cell or b"-" for cell in row) if any(row) else b"" for row in rows)
        return replace(self, data=b"\n".join(lines) + b"\n")

    def split(self) -> "Fields":
        characters = np.frombuffer(self.data, np.uint8)
        gaps = np.flatnonzero(characters <= _SPACE)
        gap_characters = characters[gaps]
        ends_line = gap_characters == _NEWLINE
        if not (ends_line | (gap_characters == _SPACE) | (gap_characters == _TAB)).all():
            raise _not_text(self.name)
        starts = np.concatenate([[0], gaps[:-1] + 1])
        lengths = gaps - starts
        fields_so_far = np.flatnonzero(ends_line) + 1
        if not lengths.all():
            is_field = lengths > 0
            fields_so_far = np.cumsum(is_field)[ends_line]
            starts, lengths = starts[is_field], lengths[is_field]
        widths = np.diff(fields_so_far, prepend=0)
        filled = np.flatnonzero(widths)
        padded = self.data + bytes(MAX_FIELD_BYTES)
        return Fields(self.name, padded, starts, lengths, widths[filled], self.first_line + filled)


@dataclass(frozen=True)
class Fields:
    """Where each field lies in `data`; and for each line, its number and how many it has."""

    name: str
    data: bytes
    starts: Ints
    lengths: Ints
    widths: Ints
    lines: Ints

    def words(self) -> list[str]:
        """Every field, in order."""
        if not len(self.starts):
            return []
        return self.data[self.starts[0] : -MAX_FIELD_BYTES].decode().split()

    def rows(self, count: int) -> list[list[str]]:
        """The fields of the first `count` lines."""
        spans = zip(self.starts, self.lengths, strict=True)
        words = (self.data[start : start + length].decode() for start, length in spans)
        return [[next(words) for _ in range(width)] for width in self.widths[:count]]

    def without_line(self, number: int) -> "Fields":
        """Drops the first line if it has this number, which is how a header is skipped."""
        if not len(self.lines) or self.lines[0] != number:
            return self
        skipped = self.widths[0]
        return replace(
            self,
            starts=self.starts[skipped:],
            lengths=self.lengths[skipped:],
            widths=self.widths[1:],
            lines=self.lines[1:],
        )

    def column(self, index: int) -> Packed:
        """One field of every line. All lines must have the same width."""
        width = self.widths[0]
        starts, lengths = self.starts[index::width], self.lengths[index::width]
        if (longest := int(lengths.max())) > MAX_FIELD_BYTES:
            raise self.error(int(lengths.argmax()), f"a field is over {MAX_FIELD_BYTES} bytes long")
        size = -(-longest // _WORD_BYTES) * _WORD_BYTES
        windows = np.ndarray(len(self.data) - size + 1, f"V{size}", self.data, strides=(1,))
        packed = windows[starts].view(np.uint64).reshape(len(starts), -1)
        packed &= _masks(size).take(lengths, axis=0)
        return packed

    def numbers(self, index: int) -> Floats:
        """One column as finite floats."""
        texts = as_strings(self.column(index))
        numbers = parse_decimals(texts)
        if not (finite := np.isfinite(numbers)).all():
            row = int(finite.argmin())
            raise self.error(
                row,
                f"{texts[row].decode()!r} in `{' '.join(self.rows(row + 1)[row])}` is not a finite "
                "number such as -1.25; mend the line, or the step that wrote it",
            )
        return numbers

    def error(self, row: int, problem: str) -> DaadaptError:
        return line_error(self.name, self.lines[row], problem)


def line_error(name: str, line: int, problem: str) -> DaadaptError:
    return DaadaptError(f"{name}, line {line}: {problem}")


def as_strings(packed: Packed) -> NDArray[np.bytes_]:
    return packed.view(f"S{packed.shape[1] * _WORD_BYTES}")[:, 0]


def read_text(stream: BinaryIO, name: str) -> Iterator[Text]:
    """The stream in blocks of whole lines, with every separator a space, a tab or a newline."""
    line, first_line = 1, None
    while data := stream.read(BLOCK_BYTES):
        if b"\0" in data:
            raise _not_text(name)
        data = _plain(data + stream.readline(), name)
        if first_line is None and data.strip():
            first_line = data.lstrip().partition(b"\n")[0]
        # The first line shows these habits of spreadsheets; elsewhere an id may hold the marks.
        if first_line and first_line.count(b'"') > 1:
            data = data.replace(b'"', b"")
        if first_line and (csv := _CSV_LINE.fullmatch(first_line)):
            data = data.replace(csv[1], b"\t")
        yield Text(name, data, line)
        line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == _NEWLINE))


def _plain(data: bytes, name: str) -> bytes:
    if not data.isascii():
        try:
            # Byte-order marks stand anywhere in files joined by `cat`.
            data = re.sub(r"[^\S\x00-\x7f]|\ufeff", " ", data.decode()).encode()
        except UnicodeDecodeError as error:
            raise _not_text(name) from error
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"#" in data:
        data = _COMMENT.sub(b"", data)
    return data if data.endswith(b"\n") else data + b"\n"


def _not_text(name: str) -> DaadaptError:
    return DaadaptError(
        f"{name} is not a table of UTF-8 text; check the order of the arguments, or save it as "
        "UTF-8"
    )


@cache
def _masks(size: int) -> Packed:
    """Row n keeps the first n of `size` bytes."""
    return (np.tri(size + 1, size, -1, np.uint8) * np.uint8(0xFF)).view(np.uint64)
