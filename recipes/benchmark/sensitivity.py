"""How much the result depends on the shortcuts for large pools, and on the tuned constants."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from daadapt import Backend
from daadapt.adapt.auto import adaptation
from daadapt.adapt.result import Adaptation
from daadapt.adapt.settings import DEFAULT_SETTINGS
from daadapt.evaluation.clustering import adjusted_rand
from recipes.benchmark.scenarios import STARTS, Task
from recipes.benchmark.tidy import Cells, default

# Small enough that a pool of 1,500 vectors takes every shortcut.
SMALL_EFFORT = {"most_linked": 500, "region": 700, "targets": 48, "cell_size": 6}
OTHER_VALUES = {
    "starting.caution": (0.2, 0.6),
    "refining.temperature": (1.2, 2),
    "refining.confidence_temperature": (3, 12),
    "merging.likeness": (0.35, 0.55),
    "merging.margin": (0.5, 1.5),
    "blending.model_speakers": (0.1, 0.4),
    "blending.isotropic_speakers": (1, 4),
    "blending.shrinkage_gain": (1, 2),
    "blending.least_shrinkage": (0.03, 0.16),
    "blending.strong_nuisance": (5, 10),
    "blending.missed_nuisance": (2, 8),
}


def adapted_with(task: Task, start: str, stage: str, **changes: float) -> Adaptation:
    changed = replace(getattr(DEFAULT_SETTINGS, stage), **changes)
    settings = replace(DEFAULT_SETTINGS, **{stage: changed})
    return adaptation(task.start(start).model, task.in_domain.vectors, settings=settings)


def shortcuts(task: Task) -> Cells:
    for start in STARTS:
        eers, agreements = [], []
        for found in default(task, start), adapted_with(task, start, "effort", **SMALL_EFFORT):
            assert found.labels is not None
            eers.append(task.roc(Backend(found.model)).eer)
            agreements.append(adjusted_rand(found.labels, task.in_domain.labels))
        yield f"{start}: EER", f"{eers[1] / eers[0] - 1:+.1%}"
        yield f"{start}: adjusted Rand", f"{agreements[1] - agreements[0]:+.3f}"


def _cost(task: Task, found: Adaptation, name: str) -> float:
    """The log of the EER or, for the constant that sets only confidence, of its Brier score."""
    if name != "confidence_temperature":
        return float(np.log(task.roc(Backend(found.model)).eer))
    assert found.labels is not None
    assert found.confidence is not None
    truth = task.in_domain.labels
    counts = np.zeros((found.labels.max() + 1, truth.max() + 1))
    np.add.at(counts, (found.labels, truth), 1)
    is_right = counts.argmax(axis=1)[found.labels] == truth
    return float(np.log(np.mean((found.confidence - is_right) ** 2)))


def constants(tasks: list[Task], corpora: list[str]) -> Iterator[list[str]]:
    """Each constant as the other corpora choose it, and what that does to the one left out."""
    members = [np.array(corpora) == corpus for corpus in dict.fromkeys(corpora)]
    for path, others in OTHER_VALUES.items():
        stage, name = path.split(".")
        values = [getattr(getattr(DEFAULT_SETTINGS, stage), name), *others]
        costs = np.empty((len(tasks), len(values)))
        for row, task in enumerate(tasks):
            changed = (adapted_with(task, "a model", stage, **{name: value}) for value in others)
            costs[row] = [_cost(task, one, name) for one in (default(task, "a model"), *changed)]
        by_corpus = np.array([(costs - costs[:, :1])[own].mean(axis=0) for own in members])
        choices = (by_corpus.sum(axis=0) - by_corpus).argmin(axis=1)
        cells = (
            f"{values[choice]:g}: {np.expm1(own[choice]):+.1%}" if choice else "same"
            for own, choice in zip(by_corpus, choices, strict=True)
        )
        yield [f"`{name}`", ", ".join(f"{value:g}" for value in values), *cells]
