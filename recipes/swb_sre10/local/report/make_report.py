"""Writes the tables, the figures, the HTML page and the LaTeX document."""

from pathlib import Path

import click
import published
from records import Corpus, read_points, read_record
from sweep.options import PATH

from daadapt.cli.verb import Verb
from daadapt.io.streams.files import open_output
from report import latex
from report.figures import figures
from report.page import page
from report.remarks import Remarks, failures, guide, warnings
from report.tables import counts_table, dey_tables, garcia_romero_tables, points_table

SUMMARY_COLUMNS = ("system", "labels used", "clusters", "alpha", "EER %", "gap closed")


@click.command(cls=Verb)
@click.argument("exp", type=PATH)
@click.argument("gathered", type=PATH)
@click.argument("warning_files", nargs=-1, type=PATH)
def main(exp: Path, gathered: Path, warning_files: tuple[Path, ...]) -> None:
    """Write EXP/report/ from the GATHERED points and the steps' WARNING_FILES."""
    corpus = Corpus(**read_record(exp / "prepared" / "corpus.json"))
    points = read_points(gathered)
    remarks = Remarks(guide(points), failures(points), warnings(warning_files, exp))
    first, second = garcia_romero_tables(points), dey_tables(points, corpus)
    sections = {
        published.GARCIA_ROMERO: [*first, *figures(points, corpus)],
        published.DEY: second,
        "The data": [counts_table(corpus)],
    }
    summary = [
        f"{paper}, {table.as_text(corpus, SUMMARY_COLUMNS)}"
        for paper, tables in (("Garcia-Romero", first), ("Dey", second))
        for table in tables
    ]
    summary += [*remarks.failures, "\n".join(f"WARNING {text}" for text in remarks.warnings)]
    files: dict[str, str | bytes] = {
        "report.html": page(corpus, sections, remarks),
        "report.tex": latex.document(corpus, sections, remarks),
        "summary.txt": "".join(f"{part}\n\n" for part in summary if part),
        "points.tsv": points_table(points).as_tsv(corpus),
    }
    for exhibit in (one for section in sections.values() for one in section):
        files |= {f"{exhibit.name}.{suffix}": image for suffix, image in exhibit.images.items()}
        if not exhibit.images:
            files[f"{exhibit.name}.tex"] = latex.table(exhibit, corpus)
        files[f"{exhibit.name}.tsv"] = exhibit.as_tsv(corpus)
    (exp / "report").mkdir(exist_ok=True)
    for name, content in files.items():
        with open_output(exp / "report" / name) as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)


if __name__ == "__main__":
    main()
