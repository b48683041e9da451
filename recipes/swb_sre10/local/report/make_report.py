"""Writes the tables, the plots and the HTML report."""

from pathlib import Path

import click
import published
from records import Corpus, read_points, read_record

from daadapt.cli.verb import Verb
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import open_output
from report.figures import figures
from report.page import page
from report.tables import counts_table, dey_tables, garcia_romero_tables, points_table

SUMMARY_COLUMNS = ("system", "labels used", "clusters", "alpha", "EER %", "gap closed")
COMMON_INPUTS = ("out_domain/vectors.ark", "all/vectors.ark")


@click.command(cls=Verb)
@click.argument("data", type=click.Path(path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
def main(data: Path, folder: Path, results: tuple[Path, ...]) -> None:
    """Report on the sweeps' RESULTS for the prepared sets under DATA."""
    corpus = Corpus(**read_record(data / "corpus.json"))
    # --stage can skip the sweeps, and their results must not appear under other data's name.
    prepared = max((data / name).stat().st_mtime_ns for name in COMMON_INPUTS)
    for path in results:
        if not path.is_file() or path.stat().st_mtime_ns < prepared:
            raise DaadaptError(
                f"{path} is missing or older than the data; run the earlier stages, at this --nj"
            )
    points = sorted(
        (point for path in results for point in read_points(path)),
        key=lambda p: (p.experiment, p.system, p.cut, p.speakers, p.draw, p.clusters, p.alpha),
    )
    first, second = garcia_romero_tables(points), dey_tables(points, corpus)
    sections = {
        published.GARCIA_ROMERO: [*first, *figures(points, corpus)],
        published.DEY: second,
        "The data": [counts_table(corpus)],
    }
    summaries = (
        f"{paper}, {table.as_text(corpus, SUMMARY_COLUMNS)}\n\n"
        for paper, tables in (("Garcia-Romero", first), ("Dey", second))
        for table in tables
    )
    files = {"report.html": page(corpus, sections).encode()}
    files["summary.txt"] = "".join(summaries).encode()
    for exhibit in (
        *(one for section in sections.values() for one in section),
        points_table(points),
    ):
        files[f"{exhibit.name}.tsv"] = exhibit.as_tsv(corpus).encode()
        if exhibit.png:
            files[f"{exhibit.name}.png"] = exhibit.png
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with open_output(folder / name) as file:
            file.write(content)


if __name__ == "__main__":
    main()
