"""Hyperion's index of its archives, such as xvector.csv: an scp file with columns."""

import csv
import re
from collections.abc import Iterable, Iterator

from daadapt.io.streams.scanner import Scanner
from daadapt.io.text.lines import line_error

_PATH_HEADING = re.compile(rb'\s*+[^\0\r\n]*([,;\t]) *"?storage_path\b', re.IGNORECASE)


def is_csv_index(scanner: Scanner) -> bool:
    return bool(scanner.match(_PATH_HEADING))


def as_scp(scanner: Scanner, batches: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Numbered batches of the lines ahead, as an scp file would have them, if they are an index."""
    if not (match := scanner.match(_PATH_HEADING)):
        yield from batches
        return
    headings: list[str] = []
    for first_line, text in batches:
        rows = csv.reader(text.splitlines(), delimiter=match[1].decode(), skipinitialspace=True)
        lines = []
        try:
            for row in rows:
                is_entry = bool(headings) and any(row)
                lines.append(_scp_line(dict(zip(headings, row, strict=True))) if is_entry else "")
                headings = headings or [cell.strip().lower() for cell in row]
        except (csv.Error, KeyError, ValueError) as error:
            raise line_error(
                scanner.name,
                first_line + rows.line_num - 1,
                "expected a cell for each heading, among them id and storage_path",
            ) from error
        if not lines[0]:  # the header
            first_line, lines = first_line + 1, lines[1:]
        yield first_line, "\n".join(lines)


def _scp_line(cells: dict[str, str]) -> str:
    offset = cells.get("storage_byte")  # HDF5 has none
    return (
        f"{'_'.join(cells['id'].split())} {cells['storage_path']}{f':{offset}' if offset else ''}"
    )
