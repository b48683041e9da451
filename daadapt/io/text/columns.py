"""Long tables to and from arrays through pyarrow: a few bytes a line, however long the ids are.

pyarrow is imported on first use. Its arrays are exchanged as buffers, because its converters load
pandas and its compute functions, which take longer than most tables do.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import positions
from daadapt.io.limits import MAX_ID_BYTES
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import open_table
from daadapt.io.text.lines import Dialect, Text, as_field, line_error, read_text
from daadapt.io.text.roles import Head, is_header
from daadapt.threads import parallel_map

MAX_COLUMNS = 64
DIGITS = 7
_SAMPLE_LINES = 100
_LINES_PER_WRITE = 1 << 16


@dataclass(frozen=True)
class Column:
    """The distinct values of a column, and for each line the index of its value."""

    values: list[str]
    codes: Ints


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
    """Reads a table whose lines all have as many fields as the first. Values come sorted."""
    with open_table(name) as stream:
        texts = read_text(stream, str(name))
        head, first_text = _read_head(str(name), texts)
        numeric = find_numbers(head) if find_numbers else None
        parsed = parallel_map(lambda text: _parse(text, head, numeric), chain([first_text], texts))
        lines, parts = zip(*filter(None, parsed), strict=True)
    chunks = {i: [chunk for part in parts for chunk in part[i].chunks] for i in range(head.width)}
    numbers = np.empty(0) if numeric is None else _as_numpy(chunks.pop(numeric))
    columns = dict(zip(chunks, parallel_map(_joined, chunks.values()), strict=True))
    return Table(head, columns, numbers, np.concatenate(lines))


def format_table(columns: Sequence[Column], numbers: Floats | None = None) -> Iterator[bytes]:
    """Blocks of lines: the columns, and then the numbers to seven significant digits."""
    import pyarrow as pa
    from pyarrow import csv

    options = csv.WriteOptions(include_header=False, delimiter=" ", quoting_style="none")
    values = [_arrow_strings(column.values) for column in columns]

    def lines(block: slice) -> bytes:
        arrays = [
            pa.DictionaryArray.from_arrays(_as_arrow(column.codes[block]), its_values)
            for column, its_values in zip(columns, values, strict=True)
        ]
        if numbers is not None:
            arrays.append(_as_arrow(_rounded(numbers[block])))
        text = pa.BufferOutputStream()
        csv.write_csv(pa.Table.from_arrays(arrays, [""] * len(arrays)), text, options)
        return bytes(text.getvalue()).replace(b"\0", b'"')

    return parallel_map(lines, blocks(len(columns[0].codes), _LINES_PER_WRITE))


def _read_head(name: str, texts: Iterator[Text]) -> tuple[Head, Text]:
    """The table's top, and the block that holds it, less any header."""
    for text in texts:
        if numbered_rows := list(islice(text.rows(), _SAMPLE_LINES)):
            break
    else:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    first_line, rows = numbered_rows[0][0], [row for _, row in numbered_rows]
    if not 2 <= len(rows[0]) <= MAX_COLUMNS:
        raise line_error(
            name,
            first_line,
            f"a trial has 2 to {MAX_COLUMNS} fields, not {len(rows[0])}; write `enrol test` "
            "and then any label or score, and start a title or remark with `# `",
        )
    head = Head(name, rows[0], rows[1:]) if is_header(rows) else Head(name, None, rows)
    for line, row in numbered_rows:
        _check_row(head, line, row, None)
    if not head.rows:
        raise DaadaptError(f"{name} has a header but no trials; check the step that wrote it")
    if head.header:
        body = text.data.split(b"\n", first_line - text.first_line + 1)[-1]
        text = replace(text, data=body, first_line=first_line + 1)
    return head, text


def _parse(text: Text, head: Head, numeric: int | None) -> tuple[Ints, Any] | None:
    """A block's line numbers and its pyarrow table, unless it has no rows."""
    data = text.data.replace(b"\t", b" ") if text.dialect.delimiter == " " else text.data
    if line_count := _tidy_line_count(data, text.dialect.delimiter):
        with suppress(ValueError):
            table = _read_csv(data, text.dialect, head.width, numeric)
            finite = numeric is None or np.isfinite(_as_numpy(table[numeric].chunks)).all()
            if finite and len(table) == line_count:
                return np.arange(line_count, dtype=np.uint32) + text.first_line, table
    # Line by line, which finds the fault or else leaves one tab between fields.
    lines, tidied = [], []
    for line, row in text.rows():
        _check_row(head, line, row, numeric)
        if numeric is not None:
            row[numeric] = repr(float(row[numeric]))
        lines.append(line)
        tidied.append("\t".join(row))
    if not lines:
        return None
    table = _read_csv("\n".join(tidied).encode(), Dialect("\t"), head.width, numeric)
    return np.array(lines, np.uint32), table


def _tidy_line_count(data: bytes, delimiter: str) -> int:
    """The number of lines if none is blank or long and no two separators touch; otherwise 0."""
    characters = np.frombuffer(data, np.uint8)
    is_gap = (characters <= ord(" ")) | (characters == ord(delimiter))
    if not data or is_gap[0] or (is_gap[1:] & is_gap[:-1]).any():
        return 0
    ends = np.flatnonzero(characters == ord("\n"))
    return len(ends) if np.diff(ends, prepend=0).max() <= MAX_ID_BYTES else 0


def _check_row(head: Head, line: int, row: list[str], numeric: int | None) -> None:
    if len(row) != head.width:
        raise line_error(
            head.name,
            line,
            f"{len(row)} fields, but the first line, "
            f"`{' '.join(head.header or head.rows[0])[:200]}`, has {head.width}; mend the line, "
            "or start it with `# ` if it is a title or remark",
        )
    if numeric is not None and not _is_finite(row[numeric]):
        raise line_error(
            head.name,
            line,
            f"{row[numeric]!r} in `{' '.join(row)}` is not a finite number such as -1.25; mend "
            "the line, or the step that wrote it",
        )


def _is_finite(field: str) -> bool:
    try:
        return math.isfinite(float(field))
    except ValueError:
        return False


def _read_csv(data: bytes, dialect: Dialect, width: int, numeric: int | None) -> Any:
    import pyarrow as pa
    from pyarrow import csv

    words = pa.dictionary(pa.int32(), pa.string())
    types = {str(index): pa.float64() if index == numeric else words for index in range(width)}
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(types)),
        csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quoted and '"'),
        csv.ConvertOptions(column_types=types, null_values=[], check_utf8=False),
        pa.system_memory_pool(),  # numpy's allocator, so that numpy can reuse what is freed
    )


def _joined(chunks: list[Any]) -> Column:
    """One column from the blocks' own dictionaries."""
    import pyarrow as pa

    chunks = pa.chunked_array(chunks).unify_dictionaries(pa.system_memory_pool()).chunks
    found = [as_field(cell) for cell in chunks[0].dictionary.to_pylist()]
    values = list(dict.fromkeys(sorted(found)))
    ranks = positions(found, values).astype(np.int32)
    return Column(values, ranks[_as_numpy(chunk.indices for chunk in chunks)])


def _rounded(numbers: Floats) -> Floats:
    """The doubles whose shortest decimals, which pyarrow prints, are `numbers` to DIGITS."""
    numbers = numbers.astype(np.float64)
    with np.errstate(all="ignore"):
        places = DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
        scales = 10.0**places
        rounded: Floats = np.rint(numbers * scales) / scales
    inexact = ~((places >= 0) & (places <= 22))  # a double holds 10**0 to 10**22 exactly
    rounded[inexact] = [float(f"{number:.{DIGITS}g}") for number in numbers[inexact].tolist()]
    return rounded


def _as_numpy(arrays: Iterable[Any]) -> Any:
    return np.concatenate([np.from_dlpack(array) for array in arrays])


def _as_arrow(array: Ints | Floats) -> Any:
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(array))
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, buffer])


def _arrow_strings(values: Sequence[str]) -> Any:
    """With zero bytes for quotation marks, which pyarrow will not write bare."""
    import pyarrow as pa

    encoded = [value.encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    data = b"".join(encoded).replace(b'"', b"\0")
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(data))
