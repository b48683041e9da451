"""Vectors as the rows of a text table: CSV, or `id v1 v2 ...`."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from itertools import chain, islice
from typing import BinaryIO, cast

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import samples
from daadapt.io.kaldi.archives import Run
from daadapt.io.streams.files import Name, open_output
from daadapt.io.streams.scanner import Scanner
from daadapt.io.text.arrow_csv import read_block, single_spaced
from daadapt.io.text.lines import Row, Text, line_error, read_text
from daadapt.io.text.vector_layout import SAMPLE_LINES, Layout, find_layout, is_number
from daadapt.io.vector_checks import as_ids

log = logging.getLogger(__name__)

_SAMPLE_BYTES = 1 << 16
_LEAST_BYTES_FOR_PYARROW = 1 << 20  # Python parses less than this before pyarrow has loaded
_VALUES_PER_WRITE = 1 << 20
_TWO_NUMBERS = re.compile(rb'[ \t,;]"?[-+]?[0-9.][0-9.eE+-]*+"?[ \t,;]++"?[-+]?[0-9.]')
_LIST_IN_CELL = re.compile(rb'[,;\t]"?\[++ *+-?[0-9]++\.[0-9eE+-]*+[, ]')
_MANY_FRACTIONS = re.compile(rb'(?:[ \t,;"]++[-+]?[0-9]*+[.,][0-9eE+-]++){7}')


def has_rows_of_numbers(scanner: Scanner) -> bool:
    """Whether this is text with numbers side by side, as no archive or scp file is."""
    head = scanner.peek(_SAMPLE_BYTES)
    return b"\0" not in head and bool(_TWO_NUMBERS.search(head))


def looks_like_vector_rows(scanner: Scanner) -> bool:
    """Whether this table is surely vectors rather than scores or labels, if perhaps faulty."""
    if not has_rows_of_numbers(scanner):
        return False
    head = scanner.peek(_SAMPLE_BYTES)
    if len(head) == _SAMPLE_BYTES and b"\n" in head:
        head = head.rpartition(b"\n")[0]
    try:
        rows, _ = _first_rows(read_text(BytesIO(head), scanner.name))
        values = find_layout(scanner.name, rows).value_columns
    except DaadaptError:
        return bool(_MANY_FRACTIONS.search(head))
    # Ids, labels and counts may be numbers too, but they have no sign and no fraction.
    body = rows[1:] or rows
    return sum(any(re.search("[-.,]", row[at]) for _, row in body) for at in values) > 2


def row_runs(scanner: Scanner) -> Iterator[Run]:
    if _LIST_IN_CELL.search(scanner.peek(_SAMPLE_BYTES)):
        raise scanner.error(
            "each vector is a list in one cell; give each value its own column, as "
            "pandas.DataFrame(numpy.stack(vectors), index=ids).to_csv(FILE) does"
        )
    texts = read_text(cast(BinaryIO, scanner), scanner.name)
    rows, seen = _first_rows(texts)
    layout = find_layout(scanner.name, rows)
    if layout.unused_headings:
        log.info("%s: leaving out the columns %s", scanner.name, samples(layout.unused_headings))
    unchecked = not layout.is_named
    for text in chain(seen, texts):
        if layout.header_line >= text.first_line:
            *above, body = text.data.split(b"\n", layout.header_line - text.first_line + 1)
            text = replace(text, data=body, first_line=text.first_line + len(above))
        ids, values = _parse_at_once(text, layout) or _parse_lines(text, layout)
        if ids and unchecked:
            _refuse_labels(scanner, layout, values)
            unchecked = False
        if ids:
            yield as_ids(ids, scanner.name), values


def write_rows(name: Name, delimiter: str, runs: Iterable[Run]) -> None:
    """A header and a line for each vector, with as many digits as its precision needs."""
    import pyarrow as pa
    from pyarrow import csv

    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    with open_output(name) as output:
        headings: list[str] = []
        for ids, rows in runs:
            if not headings:
                headings = ["id", *(f"v{number + 1}" for number in range(rows.shape[1]))]
                output.write(f"{delimiter.join(headings)}\n".encode())
            for block in blocks(len(ids), _VALUES_PER_WRITE // rows.shape[1]):
                columns = [ids[block], *np.ascontiguousarray(rows[block].T)]
                text = pa.BufferOutputStream()
                csv.write_csv(pa.table(columns, headings), text, options)
                output.write(text.getvalue())


def _first_rows(texts: Iterator[Text]) -> tuple[list[Row], list[Text]]:
    """A sample of the rows, and the blocks that it took."""
    rows: list[Row] = []
    seen = []
    while len(rows) < 2 and (text := next(texts, None)):
        if found := list(islice(text.rows(), SAMPLE_LINES)):
            rows += found
            seen.append(text)
    return rows, seen


def _parse_at_once(text: Text, layout: Layout) -> Run | None:
    """A long, tidy block. Anything else is left to `_parse_lines`, which can name a fault."""
    if len(text.data) < _LEAST_BYTES_FOR_PYARROW:
        return None
    import pyarrow as pa

    data = single_spaced(text.data) if text.dialect.delimiter == " " else text.data
    types = {layout.id_column: pa.string()} | dict.fromkeys(layout.value_columns, pa.float64())
    try:
        table = read_block(data, text.dialect, layout.width, types, layout.decimal_comma)
    except ValueError:
        return None
    ids = table[0].to_pylist()
    if not ids or not all(ids):
        return None
    return ids, np.array([np.from_dlpack(column.chunk(0)) for column in table.columns[1:]]).T


def _parse_lines(text: Text, layout: Layout) -> Run:
    ids, vectors = [], []
    for line, row in text.rows():
        layout.check_width(text.name, line, row)
        if not row[layout.id_column]:
            raise line_error(text.name, line, "the id is empty; give each vector one")
        ids.append(row[layout.id_column])
        vectors.append(_numbers(text.name, line, [row[at] for at in layout.value_columns]))
    return ids, np.array(vectors)


def _numbers(name: str, line: int, cells: list[str]) -> Floats:
    joined = " ".join(cells)
    with suppress(ValueError):
        if "_" not in joined:  # Python would read 1_0 as 10
            return np.array(joined.replace(",", ".").split(" "), np.float64)
    bad = next(cell for cell in cells if not is_number(cell))
    raise line_error(name, line, f"{bad[:60]!r} is not a number; mend the line, or leave it out")


def _refuse_labels(scanner: Scanner, layout: Layout, values: Floats) -> None:
    """Whole numbers at the edge of fractions are labels or an index, not part of the vectors."""
    is_whole = (values == np.floor(values)).all(axis=0)
    if len(values) < 5 or is_whole.mean() > 0.5:
        return
    for edge in (0, -1):
        if is_whole[edge] and (values[:, edge] != values[0, edge]).any():
            raise scanner.error(
                f"column {layout.value_columns[edge] + 1} holds whole numbers, which may be "
                "labels; remove it, or add a header such as `id,v1,v2,...,speaker`"
            )
