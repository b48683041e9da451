"""Times each verb beside its fastest peer, on simulated data, and checks that they agree."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from recipes.benchmark import pools
from recipes.benchmark.comparisons import COMPARISONS
from recipes.benchmark.inputs import SIZES, Size
from recipes.benchmark.markdown import print_table
from recipes.benchmark.measure import HEADINGS

DEFAULT_SIZES = "challenge", "small"


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option(
    "--size",
    "sizes",
    type=click.Choice(SIZES),
    multiple=True,
    show_default="challenge and small",
    help="Run the verbs at this size.",
)
@click.option(
    "--pool",
    "counts",
    type=click.IntRange(10_000),
    multiple=True,
    help="Instead, label a pool of this many vectors.",
)
@click.option(
    "--only",
    type=click.Choice([*COMPARISONS, *pools.METHODS]),
    multiple=True,
    help=f"Just these jobs. Those of --pool are {', '.join(pools.METHODS)}.",
)
@click.option("--folder", type=Path, default="exp/benchmark", help="For inputs and outputs.")
def main(
    sizes: tuple[str, ...], counts: tuple[int, ...], only: tuple[str, ...], folder: Path
) -> None:
    jobs = pools.METHODS if counts else tuple(COMPARISONS)
    if (sizes and counts) or not set(only) <= set(jobs):
        raise click.UsageError("--pool and its jobs do not go with --size and its jobs.")
    if not counts and not shutil.which("ivector-compute-plda"):
        raise click.ClickException("Kaldi's programs are not on PATH; `make kaldi` installs them")
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])  # for the contestants' processes
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if counts:
        rows = (row for count in counts for row in pools.rows(count, only or jobs))
        print_table("Pools of 192 dimensions", pools.HEADINGS, rows)
        return
    for size in map(SIZES.__getitem__, sizes or DEFAULT_SIZES):
        misses: list[str] = []
        title = f"{size.of(36_470):,} vectors of {size.dim} dimensions"
        print_table(title, HEADINGS, _cells(size, only or jobs, misses))
        for miss in misses:
            click.echo(f"Short of its target: {miss}", err=True)


def _cells(size: Size, jobs: Iterable[str], misses: list[str]) -> Iterator[tuple[str, ...]]:
    for job in jobs:
        for output in "ours", "theirs":  # daadapt replaces no file of another kind
            Path(output).unlink(missing_ok=True)
        for row in COMPARISONS[job](size):
            misses += row.misses()
            yield row.cells()


if __name__ == "__main__":
    main()
