"""Measures `cluster-ahc`'s stopping rules on task folders, from one speaker to a whole pool."""

import logging
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from daadapt import Backend
from daadapt.backend.model import Model
from daadapt.cluster.methods import Ahc, cluster
from daadapt.cluster.similarity import model_for
from daadapt.cluster.stopping import Stop
from daadapt.evaluation.clustering import adjusted_rand
from recipes.benchmark.markdown import print_table
from recipes.benchmark.scenarios import Part, Task

SPEAKERS = (1, 2, 3, 5, 10)
RULES = ("auto", "silhouette")


def agreements(model: Model | None, part: Part) -> list[float]:
    """Each rule's adjusted Rand index."""
    clustering = cluster(Ahc(), model and model_for(model, part.vectors), part.vectors)
    counts = (Stop(rule=rule).count(clustering) for rule in RULES)
    return [adjusted_rand(clustering.labels(count), part.labels) for count in counts]


def rows(tasks: list[Task], draws: int) -> Iterator[list[str]]:
    adapted = [Backend(task.model).adapt(task.in_domain.vectors).model for task in tasks]
    systems: dict[str, list[Model | None]] = {
        "none": [None] * len(tasks),
        "out-of-domain": [task.model for task in tasks],
        "adapted": [*adapted],
    }
    for name, models in systems.items():
        means = []
        for model, task in zip(models, tasks, strict=True):
            random = np.random.default_rng(0)
            sets = [
                [task.evaluation.some_speakers(count, random) for _ in range(draws)]
                for count in SPEAKERS
            ]
            columns = [*sets, [task.in_domain]]
            means.append([np.mean([agreements(model, p) for p in parts], 0) for parts in columns])
        for rule, values in zip(RULES, np.mean(means, axis=0).T, strict=True):
            yield [name, rule, *(f"{value:.2f}" for value in values)]


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=20, help="Random sets of evaluation speakers, for each size.")
def main(folders: tuple[Path, ...], draws: int) -> None:
    """Print the adjusted Rand index of each rule, as the mean over FOLDERS."""
    logging.disable(logging.WARNING)
    headings = ["model", "`--stop`", *map(str, SPEAKERS), "whole pool"]
    print_table("stops", headings, rows([Task.read(folder) for folder in folders], draws))


if __name__ == "__main__":
    main()
