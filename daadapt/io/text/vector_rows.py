"""Tables with an id and many numbers on each line: vectors, and score matrices."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import as_ids, samples
from daadapt.io.kaldi.archives import Run
from daadapt.io.streams.files import open_output
from daadapt.io.streams.scanner import Scanner
from daadapt.io.streams.specifiers import Target, natural_order
from daadapt.io.text import words
from daadapt.io.text.columns import parse_block
from daadapt.io.text.heads import Head, read_head
from daadapt.io.text.lines import Text, line_error, marked_as_text

log = logging.getLogger(__name__)

MOST_COLUMNS = 200_000  # room for a GMM supervector
_LEAST_DIM_AMONG_WORDS = 8  # fewer numbers beside several words are scores or times
_LEAST_BYTES_FOR_PYARROW = 1 << 20  # Python parses less than this before pyarrow has loaded
_VALUES_PER_WRITE = 1 << 20
_SAMPLE_BYTES = 1 << 16
_INDEX_HEADING = re.compile(r"|index|unnamed:_[0-9]+", re.IGNORECASE)  # as pandas writes it
_TWO_NUMBERS = re.compile(rb'[ \t,;]"?[-+]?[0-9.][0-9.eE+-]*+"?[ \t,;]++"?[-+]?[0-9.]')
_VECTOR_IN_CELL = re.compile(
    rb'[,;\t]"?\[++ *+-?\d++\.[\deE+-]*+[, ]|[,;]"?(?:-?\d++\.[\deE+-]*+ ++){3}'
)


@dataclass(frozen=True)
class _Layout:
    head: Head
    ids: int
    values: list[int]


def has_rows_of_numbers(scanner: Scanner) -> bool:
    """Whether this is text with numbers side by side, as no archive or scp file is."""
    start = scanner.peek(_SAMPLE_BYTES)
    return b"\0" not in start and bool(_TWO_NUMBERS.search(start))


def refuse_vectors_in_cells(scanner: Scanner) -> None:
    if _VECTOR_IN_CELL.search(scanner.peek(_SAMPLE_BYTES)):
        raise scanner.error(
            "each vector is a list in one cell; give each value its own column, as "
            "pandas.DataFrame(numpy.stack(vectors), index=ids).to_csv(FILE) does"
        )


def holds_vectors(head: Head) -> bool:
    """Whether this table is surely vectors rather than scores or labels, if perhaps faulty."""
    # Ids, labels and counts may be numbers too, but they have no sign and no fraction.
    fractions = sum(words.is_number(cell) and not cell.isdigit() for cell in head.sample[-1])
    if fractions >= _LEAST_DIM_AMONG_WORDS - 1 or head.header[:2] == ["id", "v1"]:
        return True
    with suppress(DaadaptError):
        return fractions > 2 and bool(_vector_layout(head))
    return False


def holds_score_matrix(head: Head) -> bool:
    """Whether the headings are ids like those in the first column, above nothing but numbers."""
    if len(head.header) < 3 or head.header[0].lower() == "id" or head.header[1].isdigit():
        return False
    row_id, *scores = head.sample[0]
    is_alike = words.shape(row_id) in map(words.shape, head.header[1:])
    return is_alike and all(map(words.is_number, filter(None, scores)))


def vector_runs(scanner: Scanner) -> Iterator[Run]:
    refuse_vectors_in_cells(scanner)
    head, body = read_head(cast(BinaryIO, scanner), scanner.name)
    if holds_score_matrix(head):
        raise scanner.error(
            "its headings are ids, so this is a score matrix, but vectors are needed; if it does "
            "hold vectors, head its first column `id`"
        )
    layout = _vector_layout(head)
    used = {layout.ids, *layout.values}
    if unused := [heading for at, heading in enumerate(head.header) if heading and at not in used]:
        log.info("%s: leaving out the columns %s", head.name, samples(unused))
    may_hold_labels = not head.header or head.header[layout.values[0]].isdigit()
    for ids, values in _runs(layout, body):
        if may_hold_labels:
            _refuse_labels(layout, values)
            may_hold_labels = False
        yield ids, values


def score_rows(scanner: Scanner) -> Iterator[Run]:
    """A matrix as an archive has it: an empty row for each column's id, and then the rows."""
    head, body = read_head(cast(BinaryIO, scanner), scanner.name)
    if not (columns := [at for at, heading in enumerate(head.header) if at and heading]):
        raise scanner.error("a score matrix in a table needs the test ids as its headings")
    yield [head.header[at] for at in columns], np.empty((len(columns), 0))
    yield from _runs(_Layout(head, 0, columns), body)


def write_rows(target: Target, runs: Iterable[Run]) -> None:
    """A header and a line for each vector, with as many digits as its precision needs."""
    import pyarrow as pa
    from pyarrow import csv

    delimiter = "\t" if target.suffix == "tsv" else ","
    options = csv.WriteOptions(include_header=False, delimiter=delimiter)
    with open_output(target) as output:
        headings: list[str] = []
        for ids, rows in runs:
            if not headings:
                headings = ["id", *(f"v{number + 1}" for number in range(rows.shape[1]))]
                output.write(f"{delimiter.join(headings)}\n".encode())
            for block in blocks(len(ids), _VALUES_PER_WRITE // rows.shape[1]):
                cells = [marked_as_text(one) for one in ids[block]]
                table = pa.table([cells, *np.ascontiguousarray(rows[block].T)], headings)
                text = pa.BufferOutputStream()
                csv.write_csv(table, text, options)
                output.write(text.getvalue())


def _vector_layout(head: Head) -> _Layout:
    """Without headings, every column after the id is a value."""
    if head.width > MOST_COLUMNS:
        raise DaadaptError(f"{head.name} has over {MOST_COLUMNS:,} columns; write a vector a line")
    head.check_width(head.first_line, head.sample[0])
    filled = [at for at, cells in enumerate(head.cells) if any(cells)]
    texts = [at for at in filled if not any(map(words.is_number, head.cells[at]))]
    ids = words.id_column(head.header)
    if is_unheaded := ids is None:
        ids = _unheaded_ids(head, texts)
    if head.header:
        others = {*filled} - {ids, *texts}
        numeric = sorted(at for at in others if not _INDEX_HEADING.fullmatch(head.header[at]))
        values = _numbered_alike(head.header, numeric)
    else:
        values = list(range((ids or 0) + 1, filled[-1] + 1))
    if len(values) < (_LEAST_DIM_AMONG_WORDS if len(texts) > 1 and is_unheaded else 2) or (
        not head.header and set(texts) & set(values)
    ):
        raise line_error(
            head.name,
            head.first_line,
            f"`{' '.join(head.sample[0])[:80]}` is not an id and then a vector, a number in each "
            "column; check the order of the arguments, or add a header such as `id,speaker,v1,...`",
        )
    if ids is None:
        raise DaadaptError(
            f"{head.name} has no ids; put an id first on each line, or head their column `id`. "
            "Rows without ids can be given as an .npy matrix"
        )
    return _Layout(head, ids, values)


def _unheaded_ids(head: Head, texts: list[int]) -> int | None:
    """The first column, or the second if the first is pandas' index. Fractions are never ids."""
    first = head.cells[0]
    if all(map(str.isdigit, first)):
        return 1 if 1 in texts else 0
    return 0 if all(cell.isdigit() or not words.is_number(cell) for cell in first) else None


def _numbered_alike(header: list[str], numeric: list[int]) -> list[int]:
    """The columns headed like emb_0, emb_1, ..., in that order, if most numeric ones are."""
    stems = list(map(words.shape, header))
    for stem, count in Counter(stems[at] for at in numeric).most_common(1):
        if "0" in stem and 2 * count > len(numeric):
            among = numeric if stem == "0" else range(len(header))  # pandas numbers words too
            alike = [at for at in among if stems[at] == stem]
            return sorted(alike, key=lambda at: natural_order(header[at]))
    return numeric


def _runs(layout: _Layout, body: Iterable[Text]) -> Iterator[Run]:
    for text in body:
        ids, values = _parse_at_once(text, layout) or _parse_lines(text, layout)
        if ids:
            yield as_ids(ids, text.name), values


def _parse_at_once(text: Text, layout: _Layout) -> Run | None:
    """A long, tidy block. Anything else is left to `_parse_lines`, which can name a fault."""
    if len(text.data) < _LEAST_BYTES_FOR_PYARROW:
        return None
    decimal_comma = any("," in layout.head.sample[0][at] for at in layout.values)
    table = parse_block(text, layout.head.width, [layout.ids], layout.values, decimal_comma)
    if not table or not all(ids := table[0].to_pylist()):
        return None
    return ids, np.array([np.from_dlpack(column.chunk(0)) for column in table.columns[1:]]).T


def _parse_lines(text: Text, layout: _Layout) -> Run:
    ids, vectors = [], []
    for line, row in text.rows():
        layout.head.check_width(line, row)
        if not row[layout.ids]:
            raise line_error(text.name, line, "the id is empty; give each vector one")
        ids.append(row[layout.ids])
        vectors.append(_numbers(text.name, line, [row[at] for at in layout.values]))
    return ids, np.array(vectors)


def _numbers(name: str, line: int, cells: list[str]) -> Floats:
    joined = " ".join(cells)
    with suppress(ValueError):
        if "_" not in joined:  # Python would read 1_0 as 10
            return np.array(joined.replace(",", ".").split(" "), np.float64)
    bad = next(cell for cell in cells if words.finite_number(cell, decimal_comma=True) is None)
    raise line_error(name, line, f"{bad[:60]!r} is not a number; mend the line, or leave it out")


def _refuse_labels(layout: _Layout, values: Floats) -> None:
    """Whole numbers at the edge of fractions are labels or an index, not part of the vectors."""
    is_whole = (values == np.floor(values)).all(axis=0)
    if len(values) < 5 or is_whole.mean() > 0.5:
        return
    for edge in (0, -1):
        if is_whole[edge] and (values[:, edge] != values[0, edge]).any():
            raise DaadaptError(
                f"{layout.head.name}: column {layout.values[edge] + 1} holds whole numbers, which "
                "may be labels; remove it, or add a header such as `id,v1,v2,...,speaker`"
            )
