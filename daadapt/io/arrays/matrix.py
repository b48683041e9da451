"""A matrix of vectors in one .npy file, whose ids are in a list or else are its row numbers."""

import itertools
import logging
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import BinaryIO, cast

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError, blaming
from daadapt.io.arrays.npy import is_npy, read_header, read_ids, row_blocks
from daadapt.io.kaldi.archives import Run, keyless_id
from daadapt.io.streams.files import appearing_together, open_output
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.lines import Dialect, Text, read_text
from daadapt.io.vector_checks import as_ids, find_ids

log = logging.getLogger(__name__)


def list_beside(name: str) -> str:
    """Where the ids of x.npy are kept: x.ids."""
    return re.sub(r"(?i)(\.npy)?(\.gz)?$", ".ids", name, count=1)


def matrix_runs(scanner: Scanner, source: Source, first_row: int) -> Iterator[Run]:
    """Rows without ids are numbered from `first_row`. A lone vector is named after its file."""
    header = read_header(scanner)
    with blaming(scanner.name):
        count, dim = header.matrix_shape()
    beside = list_beside(source.name)
    id_list = source.id_list or (beside if os.path.lexists(beside) else None)
    if id_list:
        ids = _read_list(id_list, count)
        if len(ids) != count:
            raise scanner.error(
                f"it has {count:,} rows of {dim:,} values, but {id_list} has "
                f"{'more' if len(ids) > count else format(len(ids), ',')} ids; list one for each "
                "row, a line each"
            )
        if not source.id_list:
            log.info("%s: the ids are taken from %s", source, id_list)
        return labelled(iter(ids), row_blocks(scanner, header))
    remedy = f"list them in {beside}, or write npy:{source.name},LIST"
    names = row_numbers(scanner.name, first_row, remedy) if count > 1 else [keyless_id(scanner)]
    return labelled(iter(names), row_blocks(scanner, header))


def row_numbers(name: str, first_row: int, remedy: str) -> Iterator[str]:
    log.info(
        "%s has no ids, so its rows are numbered from %d; for others, %s", name, first_row, remedy
    )
    return map(str, itertools.count(first_row))


def labelled(ids: Iterator[str], row_blocks: Iterable[Floats]) -> Iterator[Run]:
    return ((list(islice(ids, len(rows))), rows) for rows in row_blocks)


def write_matrix_and_list(name: str, ids: list[str], npy: Iterable[bytes | memoryview]) -> None:
    """`npy` is from `encode_npy`."""
    beside = list_beside(name)
    if os.path.isfile(beside) and not os.path.exists(name) and _read_list(beside, len(ids)) != ids:
        raise DaadaptError(
            f"the ids of {name} would replace the other ids in {beside}; remove that file, or "
            "name another output"
        )
    with appearing_together(), open_output(name) as matrix, open_output(beside) as id_list:
        matrix.writelines(npy)
        id_list.write("\n".join([*ids, ""]).encode())
    log.info("wrote the ids of %s to %s", name, beside)


def _read_list(name: str, count: int) -> list[str]:
    """An .npy of ids, or a table's first column or the one so headed. Reading ends past `count`."""
    with scan(Source(name)) as scanner:
        if is_npy(scanner):
            return list(islice(read_ids(scanner, read_header(scanner)), count + 1))
        ids: list[str] = []
        heading = None
        for text in read_text(cast(BinaryIO, scanner), name):
            if not ids and (first := next(text.rows(), None)):
                heading = find_ids(first[1])
            ids += _cells(text, heading or 0)
            if len(ids) > count + 1:
                break
    return as_ids(ids if heading is None else ids[1:], name)


def _cells(text: Text, column: int) -> list[str]:
    if text.dialect == Dialect() and b" " not in text.data and b"\t" not in text.data:
        return text.data.decode().split()
    return [row[column] if column < len(row) else "" for _, row in text.rows()]
