"""Adapts at each cut of a saved dendrogram, and at each alpha."""

from pathlib import Path

import click
from records import GRID, TRUE_COUNT, Point, read_record, write_points

from daadapt.cli.options import Number
from daadapt.cli.verb import Verb
from daadapt.cluster.ib.collapse import refuse_collapse
from daadapt.cluster.stopping import Clustering
from daadapt.errors import DaadaptError
from daadapt.io.dendrograms import read_dendrogram
from daadapt.io.models import read_model
from sweep.cuts import Stops, adapted_at, by_count
from sweep.options import (
    PATH,
    Numbers,
    alphas_option,
    experiment_option,
    job_option,
    num_jobs_option,
)
from sweep.testbed import Testbed


@click.command(cls=Verb)
@click.argument("model")
@click.argument("data", type=PATH)
@click.argument("dendrogram", type=PATH)
@click.argument("failures", type=PATH)
@click.argument("results", type=PATH)
@click.option(
    "--cluster-ratios",
    type=Numbers(Number(0, 1e6)),
    default="",
    help="Counts to try, as multiples of the true one.",
)
@click.option("--bottleneck", type=bool, default=False, help="Refuse a cut as cluster-ib would.")
@experiment_option
@alphas_option
@job_option
@num_jobs_option
def main(
    model: str,
    data: Path,
    dendrogram: Path,
    failures: Path,
    results: Path,
    cluster_ratios: list[float],
    bottleneck: bool,
    experiment: str,
    alphas: list[float],
    job: int,
    num_jobs: int,
) -> None:
    """Adapt MODEL to the folder DATA at one job's share of the cuts of DENDROGRAM."""
    testbed = Testbed(data, read_model(model)[0], alphas)
    saved = read_dendrogram(dendrogram)
    if saved.ids != testbed.vectors.ids:
        raise DaadaptError(f"{dendrogram} is not of the vectors in {data}; run the stage before")
    speakers = testbed.num_speakers
    grid = [round(ratio * speakers) for ratio in (*cluster_ratios, 1)]
    cuts = [(GRID, count) for count in grid if 1 < count < len(saved.ids)]
    cuts += [(TRUE_COUNT, speakers), *saved.counts.items()]

    finish = refuse_collapse if bottleneck else None
    clustering = Clustering(len(saved.ids), lambda: saved.dendrogram, {}, finish)
    point = Point(experiment, dendrogram.stem, speakers=speakers)
    points = list(adapted_at(testbed, point, clustering, by_count(cuts)[job - 1 :: num_jobs]))
    if job == 1:
        points += Stops(saved.counts, read_record(failures)).failed_points(point)
    write_points(results, points)


if __name__ == "__main__":
    main()
