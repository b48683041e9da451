"""Prints the EER of every system in several finished runs, as a Markdown table."""

import csv
import re
from collections import defaultdict
from pathlib import Path

import click

from daadapt.cli.verb import Verb

TABLES = (
    "garcia-romero-table-1",
    "garcia-romero-systems",
    "dey-table-2",
    "dey-table-3",
)


@click.command(cls=Verb)
@click.argument("runs", nargs=-1, required=True, type=click.Path(path_type=Path))
def main(runs: tuple[Path, ...]) -> None:
    """Each of RUNS is a folder that run.sh wrote, and gives one column."""
    headings = ["system", "labels used"]
    eers = defaultdict(list)
    for run in runs:
        rows = [row for name in TABLES for row in _rows(run / "report" / f"{name}.tsv")]
        headings.append(run.name + " (simulated)" * rows[0]["data"].startswith("data: SIMULATED"))
        for row in rows:
            eers[row["system"], row["labels used"]].append(row["EER %"])
    rule = ["---", "---", *["--:"] * len(runs)]
    for cells in (headings, rule, *([*key, *values] for key, values in eers.items())):
        click.echo("| " + " | ".join(map(as_markdown, cells)) + " |")


def as_markdown(text: str) -> str:
    """An underscore inside a word means nothing in Markdown, so it stays readable."""
    marks = r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, r"\\\g<0>", " ".join(text.split()))


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


if __name__ == "__main__":
    main()
