"""Clusters and adapts on random subsets of the speakers (Garcia-Romero et al. 2014, 4.3.3-4)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import numpy as np
from published import COUNTS
from records import TRUE_COUNT, Point, write_points

from daadapt.backend.model import Model
from daadapt.cli.verb import Verb
from daadapt.cluster.methods import Ahc, cluster_with
from daadapt.io.models import read_model
from daadapt.io.option_files import read_method
from daadapt.progress import progress
from sweep.cuts import adapted_at, apply_rules, by_count
from sweep.options import PATH, Numbers, alphas_option, job_option, num_jobs_option
from sweep.testbed import Testbed

FEWEST_SPEAKERS = 4


@click.command(cls=Verb)
@click.argument("conf")
@click.argument("model")
@click.argument("in_domain_model")
@click.argument("default_model")
@click.argument("data", type=PATH)
@click.argument("results", type=PATH)
@click.option(
    "--subset-sizes",
    type=Numbers(click.IntRange(1)),
    default="",
    help="Speakers out of the paper's 3,790; the same shares of another number.",
)
@click.option("--draws", type=click.IntRange(1), default=5, help="Subsets of each size.")
@alphas_option
@job_option
@num_jobs_option
def main(
    conf: str,
    model: str,
    in_domain_model: str,
    default_model: str,
    data: Path,
    results: Path,
    subset_sizes: list[int],
    draws: int,
    alphas: list[float],
    job: int,
    num_jobs: int,
) -> None:
    """Adapt MODEL to one job's share of the subsets of DATA, clustered by cluster-ahc's CONF.

    IN_DOMAIN_MODEL clusters them too, and DEFAULT_MODEL is adapted with no options.
    """
    method = read_method(conf, Ahc)
    testbed = Testbed(data, read_model(model)[0], alphas)
    in_domain, _ = read_model(in_domain_model)
    default, _ = read_model(default_model)
    scale = testbed.num_speakers / COUNTS["in-domain speakers"]
    sizes = {max(round(size * scale), FEWEST_SPEAKERS) for size in subset_sizes}
    subsets = product(sorted(size for size in sizes if size < testbed.num_speakers), range(draws))
    share = list(subsets)[job - 1 :: num_jobs]
    points: list[Point] = []
    with progress("subsets", len(share)) as advance:
        for size, draw in share:
            points += _on_subset(testbed, method, in_domain, default, size, draw + 1)
            advance(1)
    write_points(results, points)


def _on_subset(
    testbed: Testbed, method: Ahc, in_domain: Model, default: Model, size: int, draw: int
) -> Iterator[Point]:
    speakers = np.random.default_rng((size, draw)).choice(testbed.num_speakers, size, replace=False)
    rows = np.flatnonzero(np.isin(testbed.true_labels, speakers))
    vectors = testbed.vectors.values[rows]
    point = Point("subsets", "supervised", speakers=size, draw=draw)
    yield from testbed.adapted(point, testbed.true_labels[rows], rows)
    yield testbed.adapted_by_default(point, default, rows)[0]
    for system, model, rules in (
        ("score-averaging", testbed.model, ["calibration", "silhouette"]),
        ("in-domain-clustering", in_domain, []),
    ):
        point = replace(point, system=system)
        clustering = cluster_with(method, model, vectors)
        stops = apply_rules(clustering, rules)
        cuts = by_count([(TRUE_COUNT, size), *stops.counts.items()])
        yield from adapted_at(testbed, point, clustering, cuts, rows)
        yield from stops.failed_points(point)


if __name__ == "__main__":
    main()
