"""Times each verb beside its fastest peer, on simulated data, and checks that they agree."""

import os
import shutil
from pathlib import Path

import click

from recipes.benchmark.comparisons import COMPARISONS
from recipes.benchmark.inputs import SIZES
from recipes.benchmark.markdown import print_table
from recipes.benchmark.measure import HEADINGS


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--size", "sizes", type=click.Choice(SIZES), multiple=True, default=["small", "challenge"]
)
@click.option("--only", type=click.Choice(COMPARISONS), multiple=True, help="Just these jobs.")
@click.option("--folder", type=Path, default="exp/benchmark", help="For inputs and outputs.")
def main(sizes: tuple[str, ...], only: tuple[str, ...], folder: Path) -> None:
    if not shutil.which("ivector-compute-plda"):
        raise click.ClickException("Kaldi's programs are not on PATH; `make kaldi` installs them")
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    for size in map(SIZES.__getitem__, sizes):
        rows = (row for name in only or COMPARISONS for row in COMPARISONS[name](size))
        title = f"{size.of(36_470):,} vectors of {size.dim} dimensions"
        print_table(title, HEADINGS, (row.cells() for row in rows))


if __name__ == "__main__":
    main()
