"""Long tables of trials, read into arrays: a few bytes a line, however long the ids are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.fields import Fields, Packed, Text, line_error, read_text
from daadapt.io.layouts import Head, is_header
from daadapt.io.specifiers import open_table
from daadapt.io.vocabulary import Column, Vocabulary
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


def read_table(name: str, find_numbers: Callable[[Head], int] | None = None) -> Table:
    """Reads a table whose lines all have as many fields as the first."""
    with open_table(name) as stream:
        texts = read_text(stream, name)
        head, first_block = _read_head(name, texts)
        numeric = find_numbers(head) if find_numbers else None
        vocabularies = {index: Vocabulary() for index in range(head.width) if index != numeric}

        def parse(block: Text | Fields) -> tuple[Ints, list[Packed], Floats] | None:
            fields = block.split() if isinstance(block, Text) else block
            if not len(fields.lines):
                return None
            _require_width(fields, head)
            numbers = np.empty(0) if numeric is None else fields.numbers(numeric)
            return fields.lines, [fields.column(index) for index in vocabularies], numbers

        lines, numbers = [], []
        all_blocks: Iterator[Text | Fields] = chain([first_block], texts)
        for block_lines, packed, block_numbers in filter(None, parallel_map(parse, all_blocks)):
            for vocabulary, column in zip(vocabularies.values(), packed, strict=True):
                vocabulary.extend(column)
            lines.append(block_lines.astype(np.uint32))
            numbers.append(block_numbers)
    columns = {index: vocabulary.column() for index, vocabulary in vocabularies.items()}
    return Table(head, columns, np.concatenate(numbers), np.concatenate(lines))


def _read_head(name: str, texts: Iterator[Text]) -> tuple[Head, Fields]:
    """The header and some first rows; and the block that they are from, less the header."""
    fields = next((block for block in map(Text.split, texts) if len(block.lines)), None)
    if fields is None:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    if not 2 <= fields.widths[0] <= MAX_COLUMNS:
        raise fields.error(
            0,
            f"{fields.widths[0]} fields cannot be a trial; write `enrol test`, and then a label "
            "or a score if one is needed",
        )
    rows = fields.rows(_SAMPLE_LINES)
    head = Head(name, None, rows)
    if is_header(rows):
        head, fields = Head(name, rows[0], rows[1:]), fields.without_first_line()
        if not head.rows:
            raise DaadaptError(f"{name} has a header but no trials; check the step that wrote it")
    _require_width(fields, head)
    return head, fields


def _require_width(fields: Fields, head: Head) -> None:
    if len(ragged := np.flatnonzero(fields.widths != head.width)):
        raise fields.error(
            ragged[0],
            f"{fields.widths[ragged[0]]} fields, but the first line, "
            f"`{' '.join(head.header or head.rows[0])[:200]}`, has {head.width}; no field may be "
            "empty or hold a space, and a title or remark must start with `# `",
        )
