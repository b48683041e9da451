"""Measures `adapt` on task folders, each laid out as `daadapt simulate` writes one."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np

from daadapt.adapt import covariance
from daadapt.adapt.auto import adapt
from daadapt.adapt.interpolation import adapt_by_clustering, adapt_with_labels
from daadapt.adapt.settings import DEFAULT_SETTINGS
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise, Subtract, apply_chain
from daadapt.cluster.methods import Ahc, cluster
from daadapt.cluster.stopping import Stop
from daadapt.plda.training import train_kaldi_plda
from recipes.benchmark.markdown import print_table
from recipes.benchmark.scenarios import Part, Task, harder_tasks, swapped

System = Callable[[Task], Model]
Rows = Iterator[list[str]]

ABLATIONS: dict[str, dict[str, Any]] = {
    "no cautious first model": {"speaker_size_for_excess": 1e9},
    "Ward's clusters as they are, no sweeps": {"sweeps": 0},
    "one round": {"most_rounds": 1},
    "in-domain covariances not shrunk": {"shrinkage_share": 0},
}
CONSTANTS = {
    "speaker_size_for_excess": (2, 12),
    "temperature": (1.2, 2.2),
    "sweeps": (2, 8),
    "vectors_per_dimension": (3, 12),
    "shrinkage_share": (0.4, 1),
}


def kaldi(task: Task, training: Part) -> Model:
    """Kaldi's estimate, centred and length-normalised as its recipes do."""
    normalise = LengthNormalise(training.vectors.shape[1] ** 0.5)
    own, new = (Subtract(part.vectors.mean(axis=0)) for part in (training, task.in_domain))
    plain = train_kaldi_plda(apply_chain((own, normalise), training.vectors), training.labels)
    return replace(plain, chain=(new, normalise))


def auto(**changes: Any) -> System:
    settings = replace(DEFAULT_SETTINGS, **changes)
    return lambda task: adapt(task.model, task.in_domain.vectors, settings)


def by_covariance(update: Any) -> System:
    return lambda task: covariance.adapt_by_covariance(task.model, task.in_domain.vectors, update)


def by_clustering(rounds: int) -> System:
    def system(task: Task) -> Model:
        def labels(model: Model) -> Ints:
            clustering = cluster(Ahc(), model, task.in_domain.vectors)
            return clustering.labels(Stop().count(clustering))

        return adapt_by_clustering(task.model, task.in_domain.vectors, labels, most_rounds=rounds)

    return system


AUTO = auto()
REFERENCES: dict[str, System] = {
    "Kaldi's PLDA, out of domain": lambda task: kaldi(task, task.out_domain),
    "Kaldi's PLDA, in domain with true labels": lambda task: kaldi(task, task.in_domain),
    "`train-plda`, unadapted": lambda task: task.model,
    "**`adapt`**": AUTO,
}
METHODS: dict[str, System] = {
    "mean only": lambda task: task.model.recentred(task.in_domain.vectors),
    "`--method aplda`": by_covariance(covariance.aplda),
    "`--method coral`": by_covariance(covariance.coral),
    "`--method coral+`": by_covariance(covariance.coral_plus),
    "`--method fda`": by_covariance(covariance.fda),
    "`--method interpolate`": by_clustering(1),
    "`--method interpolate --rounds 5`": by_clustering(5),
    "`--labels`, true ones": lambda task: adapt_with_labels(
        task.model, task.in_domain.vectors, task.in_domain.labels
    ),
}


@cache
def errors(system: System, task: Task) -> tuple[float, float]:
    roc = task.roc(system(task))
    return 100 * roc.eer, roc.min_dcf(0.01)


def eers(system: System, tasks: list[Task]) -> Floats:
    return np.array([errors(system, task)[0] for task in tasks])


def system_rows(systems: dict[str, System], tasks: list[Task]) -> Rows:
    worst, best = (eers(system, tasks) for system in list(REFERENCES.values())[:2])
    for name, system in systems.items():
        shares = 100 * (worst - eers(system, tasks)) / (worst - best)
        cells = ["{:.2f} / {:.3f}".format(*errors(system, task)) for task in tasks]
        yield [name, *cells, f"{shares.mean():.0f}% / {shares.min():.0f}%"]


def harm_rows(tasks: list[Task], seed: int) -> Rows:
    random = np.random.default_rng(seed)
    for cases in zip(*(harder_tasks(task, random) for task in tasks), strict=True):
        changes = [
            errors(AUTO, task)[0] / (100 * task.roc(task.model).eer) - 1 for _, task in cases
        ]
        yield [cases[0][0], *(f"{change:+.1%}" for change in changes)]


def held_out_rows(by_corpus: dict[str, list[Task]]) -> Rows:
    """Each constant chosen on the other corpora, and what that does to the one left out."""
    for name, others in CONSTANTS.items():
        default = getattr(DEFAULT_SETTINGS, name)
        systems = {default: AUTO} | {value: auto(**{name: value}) for value in others}
        costs = {
            corpus: {
                value: float(np.mean(np.log(eers(system, tasks) / eers(AUTO, tasks))))
                for value, system in systems.items()
            }
            for corpus, tasks in by_corpus.items()
        }
        cells = []
        for corpus, own in costs.items():
            rest = [cost for other, cost in costs.items() if other != corpus]
            chosen = min(systems, key=lambda value: sum(cost[value] for cost in rest))
            cells.append(f"{chosen:g}: {np.expm1(own[chosen]):+.1%}")
        yield [f"`{name}`", ", ".join(f"{value:g}" for value in systems), *cells]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--table",
    "tables",
    type=click.Choice(["headline", "methods", "ablation", "harm", "constants"]),
    multiple=True,
    default=["headline"],
)
@click.option(
    "--corpora",
    multiple=True,
    metavar="OLD:NEW",
    help="For constants, once a folder: the corpora of its two domains.",
)
@click.option("--seed", default=0, help="Picks the subsets.")
def main(folders: list[Path], tables: list[str], corpora: list[str], seed: int) -> None:
    if "constants" in tables and len(corpora) != len(folders):
        raise click.UsageError("--table constants needs --corpora once for each folder.")
    logging.disable(logging.WARNING)
    tasks, names = [Task.read(folder) for folder in folders], [folder.name for folder in folders]
    ablations = {name: auto(**changes) for name, changes in ABLATIONS.items()}
    ablations["textbook scoring"] = lambda task: replace(AUTO(task), scoring=ScoringMode.TEXTBOOK)
    for table, systems in ("headline", REFERENCES), ("methods", METHODS), ("ablation", ablations):
        if table in tables:
            headings = ["EER % / minDCF(0.01)", *names, "gap closed, mean / least"]
            print_table(table, headings, system_rows(systems, tasks))
    if "harm" in tables:
        print_table("harm", ["EER against the unadapted model's", *names], harm_rows(tasks, seed))
    if "constants" in tables:
        by_corpus: dict[str, list[Task]] = {}
        random = np.random.default_rng(seed)
        for task, pair in zip(tasks, corpora, strict=True):
            old, _, new = pair.partition(":")
            by_corpus.setdefault(new, []).append(task)
            by_corpus.setdefault(old, []).append(swapped(task, random))
        headings = ["constant", "default, others", *(f"left out: {name}" for name in by_corpus)]
        print_table("constants", headings, held_out_rows(by_corpus))


if __name__ == "__main__":
    main()
