"""What `adapt` does with pools that are small, repetitive, mixed or partly labelled."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from daadapt import Backend
from daadapt.arrays import Floats, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.errors import DaadaptError
from recipes.benchmark.scenarios import STARTS, Part, Random, Task
from recipes.benchmark.tidy import default

DRAWS, DRAWS_OF_FEW = 2, 8
Rows = Iterator[list[str]]
Pools = dict[str, tuple[int, Callable[[], Floats]]]  # how many to draw, and how


def spoiled_pools(part: Part, foreign: Part, random: Random) -> Pools:
    _, sizes, sums = sum_by_label(part.vectors, part.labels)
    voices = sums / sizes[:, None]
    residuals = part.vectors - voices[part.labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / (len(residuals) - len(voices)))
    within = (axes * np.sqrt(np.maximum(variances, 0))).T

    def noisy(centres: Floats, copies: int, deviation: float = 1) -> Floats:
        noise = random.normal(size=(copies * len(centres), len(within))) @ within
        vectors: Floats = centres.repeat(copies, axis=0) + deviation * noise
        return vectors

    def speakers(count: int) -> Floats:
        return part.some_speakers(count, random).vectors

    def utterances(count: int) -> Floats:
        return part.some_utterances(count, random).vectors

    def crowd() -> Floats:
        others = utterances(5)
        return np.vstack([others, noisy(random.choice(voices, 1), len(others))])

    def half_foreign() -> Floats:
        by_speaker = np.argsort(random.permutation(foreign.labels.max() + 1)[foreign.labels])
        return np.vstack([part.vectors, foreign.vectors[by_speaker[: len(part.labels)]]])

    def one_gender() -> Floats:
        """The tasks have no table of genders, so the voices' main axis stands for one."""
        units = with_length(voices - voices.mean(axis=0))
        is_upper = units @ np.linalg.eigh(units.T @ units)[1][:, -1] > 0
        return part[(is_upper == (is_upper.mean() > 0.5))[part.labels]].vectors

    return {
        "whole": (1, lambda: part.vectors),
        "1 speaker": (DRAWS_OF_FEW, partial(speakers, 1)),
        "2 speakers": (DRAWS_OF_FEW, partial(speakers, 2)),
        "4 speakers": (DRAWS_OF_FEW, partial(speakers, 4)),
        "9 speakers of 40 vectors": (4, lambda: noisy(random.choice(voices, 9, replace=False), 40)),
        "1 utterance a speaker": (DRAWS, partial(utterances, 1)),
        "segments": (DRAWS, lambda: noisy(utterances(3), 8, 0.6)),
        "every vector twice": (DRAWS, lambda: utterances(5).repeat(2, axis=0)),
        "one speaker owns half": (DRAWS, crowd),
        "half from another domain": (1, half_foreign),
        "one gender": (1, one_gender),
    }


def changes_in_eer(task: Task, start: str, random: Random) -> dict[str, float]:
    """For each pool, the mean change from the unadapted back end's EER."""
    foreign = task.out_domain
    if start == "a model that fits":
        task = task.without_mismatch(random)
    backend = task.start(start)
    before, changes = task.roc(backend).eer, {}
    for name, (draws, pool) in spoiled_pools(task.in_domain, foreign, random).items():
        after = [task.roc(backend.adapt(pool())).eer for _ in range(draws)]
        changes[name] = float(np.mean(after)) / before - 1
    once = Backend(default(task, start).model)
    twice = once.adapt(task.in_domain.vectors)
    return changes | {"adapting again": task.roc(twice).eer / task.roc(once).eer - 1}


def harm(tasks: list[Task], starts: list[str]) -> Rows:
    columns = [
        [changes_in_eer(task, start, np.random.default_rng(0)) for task in tasks]
        for start in starts
    ]
    for name in columns[0][0]:
        yield [name, *(mean_and_worst([one[name] for one in column]) for column in columns)]


def mean_and_worst(changes: list[float]) -> str:
    return f"{100 * np.mean(changes):+.1f}/{100 * max(changes):+.1f}"


def _variants(task: Task) -> Iterator[tuple[str, Callable[[Backend], Backend]]]:
    part, pool = task.in_domain, task.in_domain.vectors
    labels = np.where(part.of_some_speakers(20, np.random.default_rng(0)), part.labels, -1)
    yield "20 speakers in `--labels`", lambda start: start.adapt(pool, labels=labels)
    if task.recordings is not None:
        yield "`--same-speaker`", lambda start: start.adapt(pool, same_speaker=task.recordings)
    yield "scaled by 10", lambda start: start.adapt(10 * pool)
    yield "centred", lambda start: start.adapt(pool - pool.mean(axis=0))
    yield "length-normalised", lambda start: start.adapt(with_length(pool) * pool.shape[1] ** 0.5)


def variants(tasks: list[Task]) -> Rows:
    """Hints, and pools prepared unlike the scored vectors, against the plain pool."""
    changes: dict[str, dict[str, list[float | None]]] = {}
    for task in tasks:
        for start in STARTS:
            plain = task.roc(Backend(default(task, start).model)).eer
            for name, adapted in _variants(task):
                try:
                    change = task.roc(adapted(task.start(start))).eer / plain - 1
                except DaadaptError:
                    change = None
                changes.setdefault(name, {}).setdefault(start, []).append(change)
    for name, by_start in changes.items():
        yield [name, *map(_with_refusals, by_start.values())]


def _with_refusals(changes: list[float | None]) -> str:
    scored = [change for change in changes if change is not None]
    cells = [mean_and_worst(scored)] if scored else []
    return "; ".join([*cells, f"{changes.count(None)} refused"] if None in changes else cells)


def are_parallel(first: Task, second: Task) -> bool:
    one, other = ((task.in_domain.labels, *task.trials) for task in (first, second))
    return all(map(np.array_equal, one, other, strict=True))


def two_channels(first: Task, second: Task) -> Rows:
    """For tasks with the same utterances: enrol from one, test from the other.

    Each speaker of the pool is heard on only one of the channels.
    """
    is_second = first.in_domain.labels % 2 == 1
    pool = np.where(is_second[:, None], second.in_domain.vectors, first.in_domain.vectors)
    enrol, test, is_target = first.trials
    both = replace(
        first,
        evaluation=first.evaluation.joined(second.evaluation),
        trials=(enrol, test + len(first.evaluation.labels), is_target),
    )
    for name in STARTS:
        start = both.start(name)
        backends = start, start.adapt(pool), start.adapt(pool, domains=is_second.astype(int))
        yield [name, *(f"{100 * both.roc(backend).eer:.2f}" for backend in backends)]
