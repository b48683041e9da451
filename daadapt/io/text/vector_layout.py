"""Finding the ids and the values among the columns of a table of vectors."""

import re
from collections import Counter
from dataclasses import dataclass

from daadapt.errors import DaadaptError
from daadapt.io.streams.specifiers import natural_order
from daadapt.io.text.lines import Row, line_error
from daadapt.io.vector_checks import find_ids

SAMPLE_LINES = 20
MOST_COLUMNS = 200_000  # room for a GMM supervector
_LEAST_DIM_AMONG_WORDS = 8  # fewer numbers beside several words are scores or times
_INDEX_HEADING = re.compile(r"|index|unnamed:_[0-9]+", re.IGNORECASE)  # as pandas writes it


@dataclass(frozen=True)
class Layout:
    """`header_line` is 0 without a header. `is_named` says that the values have real headings."""

    width: int
    id_column: int
    value_columns: list[int]
    decimal_comma: bool
    header_line: int
    is_named: bool
    unused_headings: list[str]

    def check_width(self, name: str, line: int, row: list[str]) -> None:
        _check_width(name, line, row, self.width)


def find_layout(name: str, sample: list[Row]) -> Layout:
    """From the table's first rows."""
    if not sample:
        raise DaadaptError(f"{name} has only remarks; check the step that made it")
    width = Counter(len(row) for _, row in sample[1:] or sample).most_common(1)[0][0]
    first_line, first = sample[0]
    if width > MOST_COLUMNS:
        raise DaadaptError(f"{name} has over {MOST_COLUMNS:,} columns; write a vector a line")
    if len(first) == width - 1 and not any(map(is_number, first)):
        first = ["", *first]  # R gives its row names no heading
    for line, row in [(first_line, first), *sample[1:]]:
        _check_width(name, line, row, width)
    rows = [first, *(row for _, row in sample[1:])]
    numeric = [at for at in range(width) if _holds_numbers([row[at] for row in rows], at)]
    header = rows.pop(0) if len(rows) > 1 and _is_header(first, numeric) else None
    words = [at for at in range(width) if at not in numeric and any(row[at] for row in rows)]
    values = _numbered_alike(header, numeric) if header else numeric

    headed = find_ids(header) if header else None
    id_column = _unheaded_ids(header, rows, words, values) if headed is None else headed
    values = [at for at in values if at != id_column]
    if header:
        values = [at for at in values if not _INDEX_HEADING.fullmatch(header[at])]
    elif words and words[0] == id_column:
        values = [at for at in values if at > id_column]
    has_gap = not header and values and values[-1] - values[0] >= len(values)
    least = _LEAST_DIM_AMONG_WORDS if len(words) > 1 and headed is None else 2
    if len(values) < least or has_gap:
        raise line_error(
            name,
            first_line,
            f"`{' '.join(first)[:80]}` is not an id and then a vector, a number in each column; "
            "check the order of the arguments",
        )
    if id_column is None:
        raise DaadaptError(
            f"{name} has no ids; put an id first on each line, or head their column `id`. Rows "
            "without ids can be given as an .npy matrix"
        )
    used = {id_column, *values}
    return Layout(
        width,
        id_column,
        values,
        decimal_comma=any("," in row[at] for row in rows for at in values),
        header_line=first_line if header else 0,
        is_named=bool(header and not header[values[0]].isdigit()),
        unused_headings=[text for at, text in enumerate(header or ()) if text and at not in used],
    )


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return "_" not in cell


def _holds_numbers(cells: list[str], column: int) -> bool:
    """Faulty cells must not make a column of values pass for words, and so be left out."""
    numbers = list(filter(is_number, cells))
    return 2 * len(numbers) >= len(cells) or (column > 0 and "." in "".join(numbers))


def _check_width(name: str, line: int, row: list[str], width: int) -> None:
    if len(row) != width:
        raise line_error(
            name,
            line,
            f"{len(row)} fields, but other lines have {width}; mend the line, or start it with "
            "`# ` if it is a title or remark",
        )


def _is_header(row: list[str], numeric: list[int]) -> bool:
    """Words stand over the numbers, or the columns are counted, as pandas does."""
    cells = [row[at] for at in numeric]
    numbers = [cell for cell in cells if is_number(cell)]
    if 2 * len(numbers) < len(cells):
        return find_ids(row) is not None or sum(map(_is_word, cells)) > len(numbers)
    if not numbers or numbers[0] not in ("0", "1"):
        return False
    counted = [str(number) for number in range(int(numbers[0]), int(numbers[0]) + len(numbers))]
    has_title = find_ids(row) is not None or not row[0]
    return numbers == counted and (has_title or len(numbers) >= _LEAST_DIM_AMONG_WORDS)


def _is_word(cell: str) -> bool:
    """A first vector of missing values must not pass for a header."""
    return not is_number(cell) and cell.upper() not in ("", "NA", "N/A", "NULL", "NONE")


def _numbered_alike(header: list[str], numeric: list[int]) -> list[int]:
    """The columns headed like emb_0, emb_1, ..., in that order, if most numeric ones are."""
    stems = [re.sub("[0-9]+", "0", heading) for heading in header]
    for stem, count in Counter(stems[at] for at in numeric).most_common(1):
        if "0" in stem and 2 * count > len(numeric):
            # pandas numbers columns of words too
            among = numeric if stem == "0" else range(len(header))
            alike = [at for at in among if stems[at] == stem]
            return sorted(alike, key=lambda at: natural_order(header[at]))
    return numeric


def _unheaded_ids(
    header: list[str] | None, rows: list[list[str]], words: list[int], values: list[int]
) -> int | None:
    """The first words before the values, or else a first column of whole numbers."""
    if words and values and words[0] <= min(values) + (not header and values[0] == 0):
        return words[0]
    is_whole = all(row[0].isdigit() or not is_number(row[0]) for row in rows)
    return 0 if is_whole and rows[0][0] else None
