"""Opening any text table: its header, if it has one, a sample of its rows, and its body.

One rule finds the header of trials, labels, vectors and matrices alike; see `_as_header`. Up to
five lines above a header are titles.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from itertools import chain
from typing import BinaryIO

from daadapt.errors import DaadaptError
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.streams.scanner import Scanner
from daadapt.io.text import words
from daadapt.io.text.lines import Row, Text, line_error, read_text

SAMPLE_LINES = 100
_LEAST_SAMPLE_LINES = 10  # of a wide table
_SAMPLE_CELLS = 4000
_MOST_TITLES = 5
_JSON = re.compile(rb'\s*+\[?\s*+\{\s*+"')


@dataclass(frozen=True)
class Head:
    """`sample` has the first rows below the header, and `first_line` is where they start."""

    name: str
    header: list[str]
    sample: list[list[str]]
    delimiter: str
    first_line: int

    @cached_property
    def width(self) -> int:
        return len(self.header) or Counter(map(len, self.sample)).most_common(1)[0][0]

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        """The sample's whole rows, by column."""
        return list(zip(*(row for row in self.sample if len(row) == self.width), strict=True))

    def title(self, column: int) -> str:
        """A column's heading, or else its number from 1."""
        return (self.header and self.header[column]) or str(column + 1)

    def check_width(self, line: int, row: list[str]) -> None:
        if len(row) != self.width:
            raise line_error(
                self.name,
                line,
                f"{len(row)} fields, but {'the header has' if self.header else 'others have'} "
                f"{self.width}; mend the line, or start it with `# ` if it is a title or remark",
            )


def read_head(stream: BinaryIO, name: str) -> tuple[Head, Iterator[Text]]:
    """The head, and the blocks of all the lines below any header."""
    texts = read_text(stream, name)
    top, seen = _first_rows(texts)
    if not top:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    rows, delimiter = [row for _, row in top], seen[0].dialect.delimiter
    at, header = _find_header(rows)
    if not header:
        return Head(name, [], rows, delimiter, top[0][0]), chain(seen, texts)
    if not (sample := [row for row in rows[at:] if row != rows[at]]):
        raise DaadaptError(f"{name} has a header but no rows; check the step that wrote it")
    head = Head(name, header, sample, delimiter, top[at + 1][0])
    return head, _below_header(chain(seen, texts), top[at][0])


def peek_head(scanner: Scanner) -> Head:
    """The head of the table that starts here, without using any of it up."""
    size = 1 << 16
    while len(data := scanner.peek(size)) == size and size < MAX_LINE_BYTES:
        if data.count(b"\n") > _LEAST_SAMPLE_LINES:
            data = data.rpartition(b"\n")[0]
            break
        size *= 4
    return read_head(BytesIO(data), scanner.name)[0]


def _first_rows(texts: Iterator[Text]) -> tuple[list[Row], list[Text]]:
    """A sample of the rows, and the blocks that it came from."""
    rows: list[Row] = []
    seen: list[Text] = []
    cells = 0
    for text in texts:
        if not rows and _JSON.match(text.data):
            raise DaadaptError(
                f"{text.name} is JSON, but a table is needed. Name a command that prints the "
                "columns; for the labels in a NeMo manifest, that is "
                "\"jq -r '[.audio_filepath, .label] | @tsv' FILE |\""
            )
        for row in text.rows():
            if not seen or seen[-1] is not text:
                seen.append(text)
            rows.append(row)
            cells += len(row[1])
            if len(rows) >= (SAMPLE_LINES if cells < _SAMPLE_CELLS else _LEAST_SAMPLE_LINES):
                return rows, seen
    return rows, seen


def _below_header(texts: Iterator[Text], header_line: int) -> Iterator[Text]:
    header = b""
    for text in texts:
        if text.first_line <= header_line:
            *above, body = text.data.split(b"\n", header_line - text.first_line + 1)
            text = replace(text, data=body, first_line=text.first_line + len(above))
            header = above[-1] + b"\n"
        if header in text.data:  # files joined by `cat` repeat their header
            text = replace(text, data=re.sub(b"(?m)^" + re.escape(header), b"\n", text.data))
        if text.data and not text.data.isspace():
            yield text


def _find_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The header and its place among the rows. It is empty if there is none."""
    found: tuple[int, list[str]] = 0, []
    for at, row in enumerate(rows[: _MOST_TITLES + 1]):
        below = [other for other in rows[at + 1 :] if other != row]
        if found[1] and (not below or row == rows[found[0]]):
            break
        if header := _as_header(row, below):
            found = at, header  # a title may pass for a header, so a later one wins
        elif found[1] or _is_like(row, rows[-1]):
            break
    return found


def _as_header(row: list[str], below: list[list[str]]) -> list[str]:
    """The row if it names the columns, and otherwise nothing.

    A header has no numbers, unless they count the columns as pandas' do. It has a known heading,
    such as `score`, above a column of values. Or else it looks unlike the ids below it, and has
    either two known headings or a word above every column of values.
    """
    if not below:
        is_bare = all(words.is_heading(cell) and not words.is_label(cell) for cell in row)
        return row if is_bare and not re.search(r"\d", "".join(row)) else []
    if not any(below[0][len(row) :]):  # rows may end in a delimiter that the header lacks
        row = row + below[0][len(row) :]
    elif len(below[0]) == len(row) + 1 and (below[0][0].isdigit() or _are_numbers(below[0][1:])):
        row = ["", *row]  # R writes no heading above its row names

    def column(at: int) -> list[str]:
        return [other[at] for other in below if at < len(other)]

    def is_unlike(at: int) -> bool:
        return words.shape(row[at]) not in map(words.shape, column(at))

    if counted := [at for at, cell in enumerate(row) if words.is_number(cell)]:
        first = int(row[counted[0]] == "1")
        counts = all(row[at] == str(number) for number, at in enumerate(counted, first))
        others = (cell for cell in row if cell and not cell.isdigit())
        is_plain = counts and (len(counted) >= 8 or all(map(words.is_heading, others)))
        return row if is_plain and sum(map(is_unlike, counted[:8])) >= 2 else []

    whole_rows = [other for other in below[:3] if len(other) == len(row)]
    values = {at: cell for other in whole_rows for at, cell in enumerate(other) if _is_value(cell)}
    headed = {at for at, value in values.items() if _may_head(row[at], at, value)}
    if any(words.headed(role, row, headed) for role in ("score", "label", "number")):
        return row
    ids = (at for at in range(len(row)) if at not in values and row[at])
    if not all(is_unlike(at) and not re.search(r"\d\d|/", row[at]) for at in ids):
        return []
    # In two columns, `alice john` above `bob 3` is a label like the others.
    if values and len(headed) == len(values) and (sum(map(bool, row[1:])) > 1 or len(values) == 2):
        return row
    return row if sum(map(words.is_heading, row)) >= min(2, len(row)) else []


def _may_head(cell: str, column: int, value: str) -> bool:
    """A missing value or a label, above others, is a fault in the first row and no heading."""
    if not cell:
        return column == 0
    return not words.is_missing(cell) and (words.is_number(value) or not words.is_label(cell))


def _is_like(row: list[str], data: list[str]) -> bool:
    """Whether a row could be data too, and so must not be dropped as a title."""
    cells, others = (list(filter(None, one)) for one in (row, data))
    has_values = len(cells) == len(others) and any(map(_is_value, cells))
    return has_values or words.shape(cells[0]) == words.shape(others[0])


def _is_value(cell: str) -> bool:
    return words.is_number(cell) or words.is_label(cell)


def _are_numbers(cells: list[str]) -> bool:
    return len(cells) > 2 and all(map(words.is_number, cells))
