"""Parsing a block of tidy lines with pyarrow, which is imported on first use."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from daadapt.io.text.lines import Dialect


def read_block(
    data: bytes, dialect: Dialect, width: int, types: Mapping[int, Any], decimal_comma: bool
) -> Any:
    """A table of the columns that have a type, named by their index. A fault is a ValueError."""
    import pyarrow as pa
    from pyarrow import csv

    names = [str(column) for column in range(width)]
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        csv.ParseOptions(delimiter=dialect.delimiter, quote_char=dialect.quoted and '"'),
        csv.ConvertOptions(
            column_types={names[column]: kind for column, kind in types.items()},
            include_columns=[names[column] for column in types],
            null_values=[],
            decimal_point="," if decimal_comma else ".",
            check_utf8=False,
        ),
    )


def single_spaced(data: bytes) -> bytes:
    """With one space between fields and none around them, since pyarrow splits at every one."""
    data = data.replace(b"\t", b" ")
    characters = np.frombuffer(data, np.uint8)
    is_gap = characters <= ord(" ")
    if not (is_gap[1:] & is_gap[:-1]).any():
        return data
    is_spare = (characters == ord(" ")) & np.roll(is_gap, -1)
    return bytes(characters[~is_spare].data).replace(b"\n ", b"\n").lstrip(b" ")
