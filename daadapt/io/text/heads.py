"""The top of a table of trials: its header, if it has one, and a sample of its rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

from daadapt.errors import DaadaptError
from daadapt.io.text.lines import Text, line_error
from daadapt.io.text.words import headed, is_label, is_number

MAX_COLUMNS = 64
SAMPLE_LINES = 100
_MOST_TITLES = 5


@dataclass(frozen=True)
class Head:
    """`sample` has the first rows, and as many again from further down, in case of sorting."""

    name: str
    header: list[str]
    sample: list[list[str]]
    delimiter: str
    header_text: bytes = b""

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        """The sample, by column."""
        return list(zip(*self.sample, strict=True))

    def title(self, column: int) -> str:
        """A column's heading, or else its number from 1."""
        return (self.header and self.header[column]) or str(column + 1)

    def check_width(self, line: int, row: list[str]) -> None:
        if len(row) != self.width:
            raise line_error(
                self.name,
                line,
                f"{len(row)} fields, but the first line, "
                f"`{' '.join(self.header or self.sample[0])[:200]}`, has {self.width}; mend the "
                "line, or start it with `# ` if it is a title or remark",
            )


def read_head(name: str, texts: Iterator[Text]) -> tuple[Head, Iterator[Text]]:
    """The head, and all the blocks below any header."""
    first = next(texts, None)
    top = list(islice(first.rows(), SAMPLE_LINES)) if first else []
    if not first or not top:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    top = top[_title_count([row for _, row in top]) :]
    first_line, rows = top[0][0], [row for _, row in top]
    if not 2 <= len(rows[0]) <= MAX_COLUMNS:
        raise line_error(
            name,
            first_line,
            f"a trial has 2 to {MAX_COLUMNS} fields, not {len(rows[0])}; write `enrol test` and "
            "then any label or score (`paste TRIALS SCORES |` gives bare scores their ids), and "
            "start a title or remark with `# `",
        )
    head = Head(name, _header(rows[0], rows[1:]), rows, first.dialect.delimiter)
    if head.header:
        *_, header_text, body = first.data.split(b"\n", first_line - first.first_line + 1)
        first, top = replace(first, data=body, first_line=first_line + 1), top[1:]
        sample = [row for row in rows if row != rows[0]]
        head = replace(head, sample=sample, header_text=header_text)
    if not head.sample:
        raise DaadaptError(f"{name} has a header but no trials; check the step that wrote it")
    for line, row in top:
        head.check_width(line, row)
    if len(rows) > SAMPLE_LINES - _MOST_TITLES:
        head.sample.extend(row for row in _spread_rows(first) if len(row) == head.width)
    return head, chain([first], texts)


def _title_count(rows: list[list[str]]) -> int:
    """How many lines of words stand above a header that names a score or a label."""
    for count, row in enumerate(rows[:_MOST_TITLES]):
        names_value = headed("score", row) or headed("label", row)
        if names_value and len(row) == len(rows[-1]) and _header(row, rows[count + 1 :]):
            return count
        if any(is_number(field) or is_label(field) for field in row):
            break
    return 0


def _header(first: list[str], below: list[list[str]]) -> list[str]:
    """The first row if it names the columns, and otherwise nothing."""
    below = [row for row in below if row != first]  # files joined by `cat` repeat a header
    if below and len(below[0]) == len(first) + 1 and below[0][0].isdigit():
        first = ["", *first]  # R writes no heading above its row numbers
    columns = list(zip(*(row for row in below if len(row) == len(first)), strict=True))
    if not columns:
        is_bare_header = not below and headed("score", first) and not any(map(is_number, first))
        return first if is_bare_header else []
    unlike = [
        _shape(word) not in map(_shape, cells) for word, cells in zip(first, columns, strict=True)
    ]
    named = [word for word in first if word]
    if named == [str(number) for number in range(len(named))]:  # pandas' default headings
        return first if sum(unlike) >= 2 else []
    if any(map(is_number, first)):
        return []
    # A word above numbers or labels is a heading, or else a fault in the first trial.
    values = [i for i, cells in enumerate(columns) if is_number(cells[0]) or is_label(cells[0])]
    above = [i for i in values if is_number(columns[i][0]) or not is_label(first[i])]
    if headed("score", first, above) or headed("label", first, above):
        return first
    names_ids = headed("enrol", first) and headed("test", first)
    ids_differ = all(differs for i, differs in enumerate(unlike) if i not in values)
    return first if ids_differ and (names_ids or (values and above == values)) else []


def _shape(field: str) -> str:
    return re.sub(r"\d+", "0", field)


def _spread_rows(text: Text) -> Iterator[list[str]]:
    for place in range(0, len(text.data), len(text.data) // SAMPLE_LINES + 1):
        start = text.data.rfind(b"\n", 0, place) + 1
        line = replace(text, data=text.data[start : text.data.find(b"\n", start)])
        try:
            yield from (row for _, row in line.rows())
        except DaadaptError:
            continue  # the whole reading gives the line's number
