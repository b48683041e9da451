"""Any text table as numbered lines of fields, in plain Python. `heads` finds its header.

Fields are separated by white space, or by a spreadsheet's commas, semicolons or tabs. Blank lines,
and lines whose first field is a lone `#`, are skipped.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain, dropwhile, islice
from typing import BinaryIO

import numpy as np

from daadapt.errors import DaadaptError
from daadapt.io.limits import MAX_ID_BYTES, MAX_LINE_BYTES, MAX_REPEATED_BYTES
from daadapt.io.streams.files import Name, open_output
from daadapt.io.streams.specifiers import table_target

type Row = tuple[int, list[str]]  # a line's number and its fields

BLOCK_BYTES = 8 << 20
_SAMPLE_LINES = 20
_OPENING_BYTES = 1 << 14  # a block that holds its opening bytes twice is repeating itself
_REMARK = re.compile(rb"^[ \t]*#(?:[ \t#].*)?$", re.MULTILINE)
_CSV_LINE = re.compile(rb"(?: *+[^\s,;]*+ *+[,;])++ *+[^\s,;]*+\s*")
_FORMULA = re.compile("'*[-=+@]")
_MARKED_FORMULA = re.compile(rb"""(?m)((?:^|[,;\t])"?)'(?='*[-=+@])""")
_SPREADSHEET_NAME = re.compile(r"(?i)\.[ct]sv(\.gz)?$")


@dataclass(frozen=True)
class Dialect:
    """A `delimiter` of " " means any white space. `width` is the first line's count of cells."""

    delimiter: str = " "
    quoted: bool = False
    width: int = 0

    def split(self, line: str) -> list[str]:
        """A line's fields. A cell may be empty, and white space inside one becomes `_`."""
        delimiter = self.delimiter
        if delimiter == " " or (delimiter == "\t" and line.count("\t") + 1 != self.width):
            if not self.quoted:
                return line.split()
            delimiter, line = " ", " ".join(line.split())
        if self.quoted and '"' in line:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        else:
            cells = line.split(delimiter)
        return [as_field(cell) for cell in cells]


@dataclass(frozen=True)
class Text:
    """Whole lines of a table, not yet cut, so that threads can share that work."""

    name: str
    data: bytes
    first_line: int
    dialect: Dialect

    def rows(self) -> Iterator[Row]:
        for number, line in enumerate(BytesIO(self.data), self.first_line):
            try:
                fields = self.dialect.split(line.decode())
            except csv.Error as error:
                raise line_error(self.name, number, str(error)) from error
            if len(line) > MAX_ID_BYTES and any(len(f.encode()) > MAX_ID_BYTES for f in fields):
                raise line_error(self.name, number, f"a field is over {MAX_ID_BYTES} bytes long")
            if any(fields):
                yield number, fields


def read_rows(stream: BinaryIO, name: str) -> Iterator[Row]:
    """The number and the fields of each line that has any."""
    for text in read_text(stream, name):
        yield from text.rows()


def read_text(stream: BinaryIO, name: str) -> Iterator[Text]:
    """The stream in blocks of whole lines, which end in a newline alone."""
    texts = _checked_blocks(stream, name)
    yield from islice(texts, 1)
    # Repeating blocks are held back, so that an endless input is refused before it is parsed.
    held: list[Text] = []
    for text in texts:
        held.append(text)
        opening = text.data[: min(len(text.data) // 4, _OPENING_BYTES)]
        if text.data.find(opening, 1) < 0:
            yield from held
            held.clear()
        elif sum(len(one.data) for one in held) > MAX_REPEATED_BYTES:
            problem = f"the same lines go on repeating for over {MAX_REPEATED_BYTES >> 20} MB"
            raise line_error(name, held[0].first_line, f"{problem}; list each once")
    yield from held


def write_table(specifier: Name, line_blocks: Iterable[bytes]) -> None:
    """In a .csv or .tsv file, an id that would be a formula is marked as text."""
    name = table_target(specifier).name
    if _SPREADSHEET_NAME.search(name):
        lines = chain.from_iterable(map(BytesIO, line_blocks))
        line_blocks = (marked_as_text(line.decode()).encode() for line in lines)
    with open_output(name) as file:
        file.writelines(line_blocks)


def marked_as_text(cell: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running it. Reading takes that off."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _checked_blocks(stream: BinaryIO, name: str) -> Iterator[Text]:
    line, filler_bytes, dialect = 1, 0, None
    while data := stream.read(BLOCK_BYTES):
        data += stream.readline(MAX_LINE_BYTES)
        last_line_bytes = len(data) - data.rfind(b"\n", 0, -1)
        data = _plain(data, name)
        characters = np.frombuffer(data, np.uint8)
        line_count = int(np.count_nonzero(characters == ord("\n")))
        tab_count = np.count_nonzero(characters == ord("\t")) if b"\t" in data else 0
        if np.count_nonzero(characters < ord(" ")) > line_count + tab_count:
            raise _not_text(name)
        if last_line_bytes > MAX_LINE_BYTES:
            raise line_error(
                name, line + line_count - 1, f"the line is over {MAX_LINE_BYTES >> 20} MB long"
            )
        is_blank = data.isspace()
        repeats_one_line = data.startswith(memoryview(data)[data.find(b"\n") + 1 :])
        filler_bytes = (
            filler_bytes + len(data) if is_blank or (repeats_one_line and line_count > 1) else 0
        )
        if filler_bytes > MAX_LINE_BYTES:
            raise line_error(name, line, f"over {MAX_LINE_BYTES >> 20} MB of blank or equal lines")
        if not is_blank:
            dialect = dialect or _dialect(data)
            if b"'" in data and (dialect.delimiter != " " or _SPREADSHEET_NAME.search(name)):
                data = _MARKED_FORMULA.sub(rb"\1", data)
            yield Text(name, data, line, dialect)
        line += line_count


def as_field(cell: str) -> str:
    return "_".join(cell.split())


def line_error(name: str, line: int, problem: str) -> DaadaptError:
    return DaadaptError(f"{name}, line {line}: {problem}")


def _dialect(data: bytes) -> Dialect:
    """By the first lines, of which a few may be titles."""
    lines = list(islice(filter(bytes.strip, BytesIO(data)), _SAMPLE_LINES))
    quoted = sum(line.count(b'"') > 1 for line in lines) > len(lines) // 2 or lines[0][:1] == b'"'
    lines = [re.sub(rb'"[^"]*"', b"cell", line) for line in lines]
    # Ids and decimals may hold commas too, so some line must have nothing else between its fields.
    for delimiter in (b";", b","):
        marked = [line for line in lines if delimiter in line]
        if 2 * len(marked) > len(lines) and any(map(_CSV_LINE.fullmatch, marked)):
            return Dialect(delimiter.decode(), quoted=True)
    lines = list(dropwhile(lambda line: b"\t" not in line, lines)) or lines
    width = lines[0].count(b"\t") + 1
    if width > 2 and all(line.count(b"\t") + 1 == width for line in lines):
        # Equal counts of words that differ from the width show tabs that only line columns up.
        word_counts = {len(line.split()) for line in lines}
        if len(word_counts) > 1 or word_counts == {width}:
            return Dialect("\t", quoted, width)
    return Dialect(" ", quoted)


def _plain(data: bytes, name: str) -> bytes:
    if not data.isascii():
        try:
            # Byte-order marks stand anywhere in files joined by `cat`.
            data = re.sub(r"[^\S\x00-\x7f]", " ", data.decode().replace("\ufeff", "")).encode()
        except UnicodeDecodeError as error:
            raise _not_text(name) from error
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.startswith(b"sep="):  # a first line that tells Excel the delimiter
        data = b"# " + data
    if b"#" in data:
        data = _REMARK.sub(b"", data)
    return data if data.endswith(b"\n") else data + b"\n"


def _not_text(name: str) -> DaadaptError:
    return DaadaptError(
        f"{name} is not a table of UTF-8 text; check the order of the arguments, or save it as "
        "UTF-8"
    )
