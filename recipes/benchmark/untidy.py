"""Pools that are small, repetitive, lopsided or mixed, each made from a task's own vectors.

Channels, words, segments and the agents' extra vectors are simulated.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from daadapt import Backend
from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.preprocessing import with_length
from recipes.benchmark.scenarios import Part, Random, Task


def speakers(task: Task, random: Random, count: int) -> Task:
    return replace(task, pool=task.pool.some_speakers(count, random))


def one_vector_each(task: Task, random: Random) -> Task:
    return replace(task, pool=task.pool.some_utterances(1, random))


def every_vector_twice(task: Task, random: Random) -> Task:
    pool = task.pool.some_utterances(5, random)
    return replace(task, pool=pool[np.arange(len(pool)).repeat(2)])


def segments(task: Task, random: Random) -> Task:
    """Three recordings a speaker, each cut into eight segments."""
    pool = task.pool.some_utterances(3, random)
    pool = pool[np.arange(len(pool)).repeat(8)]
    vectors = pool.vectors + 0.6 * _within_speaker_noise(task.pool, len(pool), random)
    return replace(task, pool=replace(pool, vectors=vectors))


def agents(task: Task, random: Random, count: int, vectors_a_caller: int = 5) -> Task:
    """A few speakers own half of the pool."""
    is_agent = task.pool.of_some_speakers(count, random)
    callers = task.pool[~is_agent].some_utterances(vectors_a_caller, random)
    labels = np.arange(len(callers)) % count
    vectors = _voices(task.pool[is_agent])[labels]
    vectors += _within_speaker_noise(task.pool, len(labels), random)
    return replace(task, pool=callers.joined(Part.of(vectors, labels)))


def shared_offsets(task: Task, random: Random, count: int, size: float) -> Task:
    """Each vector, evaluation too, gets one of some offsets, of `size` deviations a dimension."""
    deviations = task.pool.vectors.std(axis=0)
    offsets = size * deviations * random.normal(size=(count, len(deviations)))

    def moved(part: Part) -> Part:
        return replace(part, vectors=part.vectors + random.choice(offsets, len(part)))

    return replace(task, pool=moved(task.pool), evaluation=moved(task.evaluation))


def one_gender(task: Task, random: Random) -> Task:
    """Where no table gives the genders, the main axis of the voices stands for them."""
    genders: Ints = task.pool.genders
    if not genders.any():
        voices = _voices(task.pool)
        units = with_length(voices - voices.mean(axis=0))
        main_axis = np.linalg.eigh(units.T @ units)[1][:, -1]
        genders = (units @ main_axis > 0).astype(int)[task.pool.labels]
    return replace(task, pool=task.pool[genders == random.integers(2)])


def half_from_the_old_domain(task: Task, random: Random) -> Task:
    if task.out_domain is None:
        return task
    share = min(1.0, len(task.pool) / len(task.out_domain))
    old = task.out_domain.some_speakers(round(share * task.out_domain.num_speakers), random)
    return replace(task, pool=task.pool.joined(old))


def no_mismatch(task: Task, random: Random) -> Task:
    """The model is trained on other speakers of the pool's own domain."""
    old, pool = task.pool.split(0.6, random)
    return replace(task, pool=pool, out_domain=old, model=Backend.train(old.vectors, old.labels))


POOLS: dict[str, Callable[[Task, Random], Task]] = {
    "whole": lambda task, random: task,
    "1 speaker": partial(speakers, count=1),
    "2 speakers": partial(speakers, count=2),
    "4 speakers": partial(speakers, count=4),
    "10 speakers": partial(speakers, count=10),
    "1 vector a speaker": one_vector_each,
    "every vector twice": every_vector_twice,
    "segments": segments,
    "1 agent": partial(agents, count=1),
    "4 agents": partial(agents, count=4),
    "3 agents, one-time callers": partial(agents, count=3, vectors_a_caller=1),
    "6 channels": partial(shared_offsets, count=6, size=0.8),
    "30 words": partial(shared_offsets, count=30, size=0.6),
    "one gender": one_gender,
    "half from the old domain": half_from_the_old_domain,
    "no mismatch": no_mismatch,
}


def _voices(part: Part) -> Floats:
    _, sizes, sums = sum_by_label(part.vectors, part.labels)
    voices: Floats = sums / sizes[:, None]
    return voices


def _within_speaker_noise(part: Part, count: int, random: Random) -> Floats:
    residuals = part.vectors - _voices(part)[part.labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / (len(part) - part.num_speakers))
    root = axes * np.sqrt(np.maximum(variances, 0))
    noise: Floats = random.normal(size=(count, len(axes))) @ root.T
    return noise
