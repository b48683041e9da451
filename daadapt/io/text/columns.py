"""Long tables to and from arrays through pyarrow: a few bytes a line, however long the ids are.

pyarrow is imported on first use. Its arrays are exchanged as buffers, because its converters load
pandas and its compute functions, which take longer than most tables do.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import positions
from daadapt.io.limits import MAX_ID_BYTES
from daadapt.io.text.heads import Head
from daadapt.io.text.lines import Dialect, Text, as_field, line_error
from daadapt.io.text.words import finite_number
from daadapt.threads import parallel_map

DIGITS = 7
_LINES_PER_WRITE = 1 << 16


@dataclass(frozen=True)
class Column:
    """The distinct values of a column, and for each line the index of its value."""

    values: list[str]
    codes: Ints

    @staticmethod
    def of(found: list[str], codes: Ints) -> Column:
        """With the values that `codes` index made distinct and sorted."""
        values = list(dict.fromkeys(sorted(found)))
        return Column(values, positions(found, values).astype(np.int32)[codes])

    def select(self, rows: Bools) -> Column:
        used, codes = np.unique_inverse(self.codes[rows])
        return Column([self.values[code] for code in used], codes)


@dataclass(frozen=True)
class Table:
    """`numbers` is the one column read as floats, if any; `columns` has the rest, by index."""

    head: Head
    columns: dict[int, Column]
    numbers: Floats
    lines: Ints

    def select(self, rows: Bools) -> Table:
        columns = {index: column.select(rows) for index, column in self.columns.items()}
        numbers = self.numbers[rows] if len(self.numbers) else self.numbers
        return Table(self.head, columns, numbers, self.lines[rows])

    def error(self, row: int, problem: str) -> DaadaptError:
        return line_error(self.head.name, self.lines[row], problem)


@dataclass(frozen=True)
class TableReader:
    """Reads the columns in `words` with their values sorted, and column `numeric` as floats."""

    head: Head
    words: Sequence[int]
    numeric: int | None
    decimal_comma: bool

    def read(self, texts: Iterable[Text]) -> Table:
        import pyarrow as pa

        table = self._gather(texts)
        # pyarrow keeps the blocks' memory for itself otherwise: 1 GB at 20 million lines.
        pa.default_memory_pool().release_unused()
        return table

    def _gather(self, texts: Iterable[Text]) -> Table:
        lines, parts = zip(*filter(None, parallel_map(self._parse, texts)), strict=True)

        def chunks(column: int) -> list[Any]:
            return [chunk for part in parts for chunk in part[str(column)].chunks]

        numbers = np.empty(0) if self.numeric is None else _as_numpy(chunks(self.numeric))
        columns = dict(zip(self.words, parallel_map(_joined, map(chunks, self.words)), strict=True))
        return Table(self.head, columns, numbers, np.concatenate(lines))

    def _parse(self, text: Text) -> tuple[Ints, Any] | None:
        """A block's line numbers and its pyarrow table, unless it has no rows."""
        numeric = [] if self.numeric is None else [self.numeric]
        columns = self.head.width, self.words, numeric
        if line_count := _short_line_count(text):
            table = parse_block(text, *columns, self.decimal_comma)
            if table and len(table) == line_count:
                numbers = (_as_numpy(table[str(column)].chunks) for column in numeric)
                if all(np.isfinite(column).all() for column in numbers):
                    return np.arange(line_count, dtype=np.uint32) + text.first_line, table
        # Line by line, which finds the fault or else leaves one tab between fields.
        lines, tidied = [], []
        for line, row in text.rows():
            self.head.check_width(line, row)
            for column in numeric:
                row[column] = repr(self._number(line, row, row[column]))
            lines.append(line)
            tidied.append("\t".join(row))
        if not lines:
            return None
        tidy = Text(text.name, "\n".join(tidied).encode(), lines[0], Dialect("\t"))
        return np.array(lines, np.uint32), parse_block(tidy, *columns, decimal_comma=False)

    def _number(self, line: int, row: list[str], field: str) -> float:
        if (number := finite_number(field, self.decimal_comma)) is not None:
            return number
        raise line_error(
            self.head.name,
            line,
            f"{field!r} in `{' '.join(row)}` is not a finite number such as -1.25; mend the "
            "line, or the step that wrote it",
        )


def parse_block(
    text: Text, width: int, words: Sequence[int], numbers: Sequence[int], decimal_comma: bool
) -> Any:
    """A pyarrow table of these columns, named by their index, or None if some line is faulty."""
    import pyarrow as pa
    from pyarrow import csv

    dialect, names = text.dialect, [str(column) for column in range(width)]
    data = _single_spaced(text.data) if dialect.delimiter == " " else text.data
    types = {names[column]: pa.dictionary(pa.int32(), pa.string()) for column in words}
    types |= {names[column]: pa.float64() for column in numbers}
    if dialect.quoted and dialect.delimiter != " " and b" " in data and b' "' in data:
        return None  # pyarrow would keep the quotes of a cell that starts with a space
    try:
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quoted and '"'),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[],
                decimal_point="," if decimal_comma else ".",
                check_utf8=False,
            ),
        )
    except ValueError:
        return None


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

    count = len(columns[0].codes if numbers is None else numbers)
    return parallel_map(lines, blocks(count, _LINES_PER_WRITE))


def _short_line_count(text: Text) -> int:
    """The number of lines, or 0 if one could hold too long an id or only empty cells."""
    characters = np.frombuffer(text.data, np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    if not len(ends) or np.diff(ends, prepend=0).max() > MAX_ID_BYTES:
        return 0
    firsts = characters[np.append(0, ends[:-1] + 1)]
    blanks = list(f" \t{text.dialect.delimiter}".encode())
    return 0 if text.dialect.delimiter != " " and np.isin(firsts, blanks).any() else len(ends)


def _single_spaced(data: bytes) -> bytes:
    """With one space between fields and none around them, since pyarrow splits at every one."""
    data = data.replace(b"\t", b" ")
    characters = np.frombuffer(data, np.uint8)
    is_gap = characters <= ord(" ")
    if not (is_gap[1:] & is_gap[:-1]).any():
        return data
    is_spare = (characters == ord(" ")) & np.roll(is_gap, -1)
    return bytes(characters[~is_spare].data).replace(b"\n ", b"\n").lstrip(b" ")


def _joined(chunks: list[Any]) -> Column:
    """One column from the blocks' own dictionaries."""
    import pyarrow as pa

    chunks = pa.chunked_array(chunks).unify_dictionaries().chunks
    found = chunks[0].dictionary.to_pylist()
    if (text := "".join(found)).split(maxsplit=1) != [text]:  # seldom does a cell have a space
        found = list(map(as_field, found))
    return Column.of(found, _as_numpy(chunk.indices for chunk in chunks))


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
