"""The report's tables and figures, and how they are written as text."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import StringIO
from math import inf
from typing import TypeAlias

from records import Corpus, Point

from daadapt.evaluation.report import aligned

Row: TypeAlias = dict[str, str]


@dataclass(frozen=True)
class Exhibit:
    """A table or, with `png`, a figure and the table of what it plots."""

    name: str  # of its files
    title: str
    note: str
    rows: Sequence[Row]
    png: bytes | None = None

    @property
    def headings(self) -> list[str]:
        """Without the columns that are empty throughout."""
        return [name for name in self.rows[0] if any(row[name] for row in self.rows)]

    def as_tsv(self, corpus: Corpus) -> str:
        """Every line starts with the data's name, so that none can lose the word SIMULATED."""
        label = " ".join(corpus.label.split())
        text = StringIO()
        writer = csv.DictWriter(text, ["data", *self.rows[0]], delimiter="\t", lineterminator="\n")
        writer.writeheader()
        # The prefix also keeps a spreadsheet from taking the name for a formula.
        writer.writerows({"data": f"data: {label}", **row} for row in self.rows)
        return text.getvalue()

    def as_text(self, corpus: Corpus, headings: Iterable[str] | None = None) -> str:
        columns = [[name, *(row[name] for row in self.rows)] for name in headings or self.headings]
        return "\n".join([f"{self.title}: {corpus.label}", *map(str.rstrip, aligned(columns))])


def where(points: Iterable[Point], **wanted: object) -> list[Point]:
    return [p for p in points if all(getattr(p, name) == value for name, value in wanted.items())]


def best(points: Iterable[Point]) -> Point:
    """The point with the lowest EER; a failed one only if all failed."""
    return min(points, key=lambda point: inf if point.eer_percent is None else point.eer_percent)


def distinct(points: Iterable[Point], key: Callable[[Point], int | None]) -> list[int]:
    return sorted({value for value in map(key, points) if value is not None})


def cell(value: float | None, layout: str = "g") -> str:
    return "" if value is None else format(value, layout)
