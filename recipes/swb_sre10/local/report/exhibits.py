"""The report's tables and figures, and how they are written as text."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import StringIO

from records import Corpus

from daadapt.evaluation.results import aligned

# A column NAME has its confidence interval, if any, in the columns "NAME low" and "NAME high".
type Row = dict[str, str]

TEXT_COLUMNS = ("system", "labels used", "published", "count", "rule")
LAST_COLUMNS = {"gap closed": 1, "minDCF(0.01)": 2, "minDCF(0.001)": 2, "published": 3}
FAILED = "failed"


@dataclass(frozen=True)
class Exhibit:
    """A table or, with `images`, a figure and the table of what it plots."""

    name: str  # of its files
    title: str
    note: str
    rows: Sequence[Row]
    images: Mapping[str, bytes] = field(default_factory=dict)  # by format

    @property
    def headings(self) -> list[str]:
        """The columns that a reader sees: not the empty ones, the intervals or the rows' notes."""
        filled = [name for name in self.rows[0] if any(row[name] for row in self.rows)]
        shown = [name for name in filled if name != "note" and not name.endswith((" low", " high"))]
        return sorted(shown, key=lambda name: LAST_COLUMNS.get(name, 0))

    def as_tsv(self, corpus: Corpus) -> str:
        """Every line starts with the data's name, so that none can lose the word SIMULATED."""
        text = StringIO()
        writer = csv.DictWriter(text, ["data", *self.rows[0]], delimiter="\t", lineterminator="\n")
        writer.writeheader()
        # The prefix also keeps a spreadsheet from taking the name for a formula.
        writer.writerows({"data": f"data: {corpus.label}", **row} for row in self.rows)
        return text.getvalue()

    def as_text(self, corpus: Corpus, headings: Iterable[str] | None = None) -> str:
        columns = []
        for name in headings or self.headings:
            columns.append([name, *(row[name] for row in self.rows)])
            if any(spans := [interval(row, name) for row in self.rows]):
                columns.append(["95% interval", *spans])
        return "\n".join([f"{self.title}: {corpus.label}", *map(str.rstrip, aligned(columns))])


def interval(row: Row, name: str) -> str:
    low, high = row.get(f"{name} low"), row.get(f"{name} high")
    return f"[{low}, {high}]" if low else ""


def cell(value: float | None, layout: str = "g") -> str:
    return "" if value is None else format(value, layout)
