"""Long tables of trials, read into arrays: a few bytes a line, however long the ids are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import open_table
from daadapt.io.text.columns import Head, is_header
from daadapt.io.text.fields import Fields, Packed, Text, line_error, read_text
from daadapt.io.text.vocabulary import Column, Vocabulary
from daadapt.threads import parallel_map

MAX_COLUMNS = 64
_SAMPLE_LINES = 100


@dataclass(frozen=True)
class Table:
    """`numbers` is the one column read as floats, if any; `columns` has the others, by index."""

    head: Head
    columns: dict[int, Column]
    numbers: Floats
    lines: Ints

    def error(self, row: int, problem: str) -> DaadaptError:
        return line_error(self.head.name, self.lines[row], problem)


def read_table(name: Name, find_numbers: Callable[[Head], int] | None = None) -> Table:
    """Reads a table whose lines all have as many fields as the first."""
    with open_table(name) as stream:
        texts = read_text(stream, str(name))
        head, header_line, first_text = _read_head(str(name), texts)
        numeric = find_numbers(head) if find_numbers else None
        vocabularies = {index: Vocabulary() for index in range(head.width) if index != numeric}

        def parse(text: Text) -> tuple[Ints, list[Packed], Floats] | None:
            fields = _split_evenly(text, head, header_line)
            if not len(fields.lines):
                return None
            numbers = np.empty(0) if numeric is None else fields.numbers(numeric)
            return fields.lines, [fields.column(index) for index in vocabularies], numbers

        lines, numbers = [], []
        parsed = parallel_map(parse, chain([first_text], texts))
        for block_lines, packed, block_numbers in filter(None, parsed):
            for vocabulary, column in zip(vocabularies.values(), packed, strict=True):
                vocabulary.extend(column)
            lines.append(block_lines.astype(np.uint32))
            numbers.append(block_numbers)
    columns = {index: vocabulary.column() for index, vocabulary in vocabularies.items()}
    return Table(head, columns, np.concatenate(numbers), np.concatenate(lines))


def _read_head(name: str, texts: Iterator[Text]) -> tuple[Head, int, Text]:
    """The table's top, the number of its header line or else 0, and the block that holds them."""
    text = next((text for text in texts if text.data.strip()), None)
    if text is None:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    fields = text.split()
    if not 2 <= fields.widths[0] <= MAX_COLUMNS:
        raise fields.error(
            0,
            f"a trial has 2 to {MAX_COLUMNS} fields, not {fields.widths[0]}; write `enrol test` "
            "and then any label or score, and start a title or remark with `# `",
        )
    rows = fields.rows(_SAMPLE_LINES)
    if not is_header(rows):
        head = Head(name, None, rows)
        _split_evenly(text, head, 0)  # the layout is guessed from whole rows
        return head, 0, text
    if len(rows) == 1:
        raise DaadaptError(f"{name} has a header but no trials; check the step that wrote it")
    return Head(name, rows[0], rows[1:]), int(fields.lines[0]), text


def _split_evenly(text: Text, head: Head, header_line: int) -> Fields:
    fields = text.split().without_line(header_line)
    ragged = np.flatnonzero(fields.widths != head.width)
    # Under a header, a cell between tabs or commas may be empty or hold spaces.
    if head.header and b"\t" in text.data and (len(ragged) or b" " in text.data):
        cells = text.as_cells().split().without_line(header_line)
        if (cells.widths == head.width).all():
            return cells
    if not len(ragged):
        return fields
    raise fields.error(
        ragged[0],
        f"{fields.widths[ragged[0]]} fields, but the first line, "
        f"`{' '.join(head.header or head.rows[0])[:200]}`, has {head.width}; mend the line, "
        "or start it with `# ` if it is a title or remark",
    )
