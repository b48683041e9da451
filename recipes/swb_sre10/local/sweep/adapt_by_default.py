"""Runs daadapt's own adaptation, for comparison with the papers' systems."""

from pathlib import Path

import click
from records import DEFAULT_ADAPT, Point, write_points

from daadapt import Backend
from daadapt.cli.verb import Verb
from sweep.options import PATH, experiment_option
from sweep.testbed import Testbed


@click.command(cls=Verb)
@click.argument("model")
@click.argument("data", type=PATH)
@click.argument("adapted", type=PATH)
@click.argument("results", type=PATH)
@experiment_option
def main(model: str, data: Path, adapted: Path, results: Path, experiment: str) -> None:
    """Adapt MODEL to the folder DATA as `daadapt adapt` does, and measure it and its clusters."""
    start = Backend.load(model).model
    testbed = Testbed(data, start)
    point = Point(experiment, DEFAULT_ADAPT, speakers=testbed.num_speakers)
    point, result = testbed.adapted_by_default(point, start)
    if result:
        Backend(result).save(adapted)
    write_points(results, [point])


if __name__ == "__main__":
    main()
