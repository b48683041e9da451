"""The former interface of `lines`, until its last callers have moved."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from daadapt.io.text import lines
from daadapt.io.text.lines import line_error

__all__ = ["line_error", "read_text"]


class Fields:
    def __init__(self, text: lines.Text) -> None:
        numbered = list(text.rows())
        self._rows = [row for _, row in numbered]
        self.lines = [line for line, _ in numbered]
        self.widths = np.array([len(row) for row in self._rows], np.int64)
        self.first_line = text.first_line
        self.data = text.data.replace(text.dialect.delimiter.encode(), b" ")

    def split(self) -> "Fields":
        return self

    def words(self) -> list[str]:
        return [word for row in self._rows for word in row]

    def rows(self, count: int) -> list[list[str]]:
        return self._rows[:count]


def read_text(stream: BinaryIO, name: str) -> Iterator[Fields]:
    return map(Fields, lines.read_text(stream, name))
