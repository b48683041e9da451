"""Measures the systems that cluster nothing: trained models, and adaptation to true labels."""

from pathlib import Path

import click
from records import Point, write_points

from daadapt.cli.verb import Verb
from daadapt.io.models import read_model
from sweep.options import PATH, alphas_option, experiment_option
from sweep.testbed import Evaluation, Testbed


@click.command(cls=Verb)
@click.argument("data", type=PATH)
@click.argument("results", type=PATH)
@click.argument("models", nargs=-1, type=PATH)
@click.option("--supervised", metavar="MODEL", help="Also adapt this model to the true labels.")
@experiment_option
@alphas_option
def main(
    data: Path,
    results: Path,
    models: tuple[Path, ...],
    supervised: str | None,
    experiment: str,
    alphas: list[float],
) -> None:
    """Evaluate each of MODELS, under its file's name, on the trials in the folder DATA."""
    evaluation = Evaluation.read(data)
    points = []
    for path in models:
        scores = evaluation.scores(read_model(path)[0])
        points.append(evaluation.measured(Point(experiment, path.stem), scores))
    if supervised:
        testbed = Testbed(data, read_model(supervised)[0], alphas)
        point = Point(experiment, "supervised", speakers=testbed.num_speakers)
        points += testbed.adapted(point, testbed.true_labels)
    write_points(results, points)


if __name__ == "__main__":
    main()
