"""Measures `adapt` on task folders, each laid out as `daadapt simulate` writes one.

A folder without out_domain/ has its speakers dealt afresh for each split, and rows are the means.
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from daadapt import Backend
from daadapt.adapt.result import Adaptation
from daadapt.backend.preprocessing import LengthNormalise, Subtract, apply_chain
from daadapt.calibration.logistic import fit_logistic
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.evaluation.detection import Roc, SortedScores
from daadapt.plda.training import train_kaldi_plda
from recipes.benchmark.markdown import print_table
from recipes.benchmark.scenarios import Task
from recipes.benchmark.untidy import POOLS

type Figures = dict[str, float]

PRIOR = 0.01
COLUMNS = ("EER %", "minDCF", "Rand", "Cllr", "best Cllr", "% passed at 1%", "% passed at 0.1%")


def errors(task: Task, backend: Backend | None, **s_norm: object) -> Figures:
    if backend is None:
        return {}
    roc = Roc.from_scores(task.scores(backend, **s_norm), task.trials[2])
    return {"EER %": 100 * roc.eer, "minDCF": roc.min_dcf(PRIOR)}


def of_adaptation(task: Task, result: Adaptation | None) -> Figures:
    """Thresholds and calibration are judged on all pairs, which is what they promise."""
    if result is None or result.labels is None:
        return {}
    backend = Backend(result.model)
    figures = errors(task, backend) | {"Rand": adjusted_rand(result.labels, task.pool.labels)}
    everyone = replace(task.evaluation, genders=np.zeros_like(task.evaluation.genders))
    every_pair = replace(task, trials=everyone.trials())
    scores, is_target = every_pair.scores(backend), every_pair.trials[2]
    for rate, threshold in backend.thresholds.items():
        figures[f"% passed at {100 * rate:g}%"] = 100 * np.mean(scores[~is_target] >= threshold)
    if result.model.is_calibrated:
        for name, llrs in ("Cllr", scores), ("best Cllr", fit_logistic(scores, is_target)(scores)):
            figures[name] = SortedScores.split(llrs, is_target).tally().cllr
    return figures


def centred(task: Task) -> Backend:
    return Backend.cosine().adapt(task.pool.vectors, "mean")


def best_of_kaldi(task: Task) -> Figures:
    """Kaldi's estimate, centred and length-normalised as its recipes do, and its adaptation."""
    training, pool = task.out_domain, task.pool.vectors
    if training is None or len(pool) < 2:
        return {}
    normalise = LengthNormalise(pool.shape[1] ** 0.5)
    own, new = (Subtract(vectors.mean(axis=0)) for vectors in (training.vectors, pool))
    model = train_kaldi_plda(apply_chain((own, normalise), training.vectors), training.labels)
    plain = Backend(replace(model, chain=(new, normalise)))
    as_in_sre16 = plain.adapt(pool, within_covar_scale=0.75, between_covar_scale=0.25)
    results = (errors(task, one) for one in (plain, plain.adapt(pool, "aplda"), as_in_sre16))
    return min(results, key=lambda figures: figures["EER %"])


def with_labels(task: Task, share: float) -> Figures:
    labels = np.where(task.pool.labels < share * task.pool.num_speakers, task.pool.labels, -1)
    return of_adaptation(task, Backend.cosine().adaptation(task.pool.vectors, labels=labels))


SYSTEMS: dict[str, Callable[[Task], Figures]] = {
    "cosine": lambda task: errors(task, Backend.cosine()),
    "centred cosine": lambda task: errors(task, centred(task)),
    "AS-norm": lambda task: errors(task, centred(task), cohort=task.pool.vectors, cohort_top=300),
    "Kaldi's best": best_of_kaldi,
    "unadapted model": lambda task: errors(task, task.model),
    "from cosine": lambda task: of_adaptation(task, Backend.cosine().adaptation(task.pool.vectors)),
    "from a model": lambda task: of_adaptation(
        task, task.model.adaptation(task.pool.vectors) if task.model else None
    ),
    "some labels": lambda task: with_labels(task, 0.3),
    "true labels": lambda task: with_labels(task, 1),
}


def rows(splits: list[Task], pool: str, systems: list[str]) -> Iterator[list[str]]:
    """A cell that only some of the splits gave says how many did."""
    tasks = [POOLS[pool](task, np.random.default_rng(seed)) for seed, task in enumerate(splits)]
    for system in systems:
        results = [SYSTEMS[system](task) for task in tasks]
        cells = []
        for column in COLUMNS:
            values = [figures[column] for figures in results if column in figures]
            count = f" ({len(values)})" if len(values) < len(tasks) else ""
            cells.append(f"{np.mean(values):.2f}{count}" if values else "")
        if any(cells):
            yield [tasks[0].name, system, *cells]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--pool", "pools", type=click.Choice([*POOLS, "all"]), multiple=True, default=["whole"]
)
@click.option("--system", "systems", type=click.Choice(SYSTEMS), multiple=True, default=[*SYSTEMS])
@click.option("--splits", type=click.IntRange(1), default=3)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the splits.")
@click.option(
    "--out-domain",
    type=click.Path(exists=True, path_type=Path),
    help="A labelled set on which to train a model, for folders that have none.",
)
def main(
    folders: list[Path],
    pools: list[str],
    systems: list[str],
    splits: int,
    seed: int,
    out_domain: Path | None,
) -> None:
    logging.disable(logging.WARNING)
    tasks = [list(Task.splits(folder, splits, out_domain, seed)) for folder in folders]
    for pool in POOLS if "all" in pools else pools:
        lines = (row for one in tasks for row in rows(one, pool, systems))
        print_table(pool, ["task", "system", *COLUMNS], lines)


if __name__ == "__main__":
    main()
