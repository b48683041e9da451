"""Adaptation tasks on real embeddings: each task as it is, and harder ones cut from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.model import Model
from daadapt.evaluation.detection import Roc
from daadapt.io.ids import rows_of
from daadapt.io.labels import labels_for
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_vectors
from daadapt.plda.scoring import score_trials
from daadapt.plda.training import train_model

NON_TARGET_TRIALS = 150_000
Random = np.random.Generator


@dataclass(frozen=True, eq=False)
class Part:
    vectors: Floats
    labels: Ints

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(self.vectors[rows], np.unique(self.labels[rows], return_inverse=True)[1])

    def joined(self, other: Self) -> Self:
        labels = np.append(self.labels, other.labels + self.labels.max() + 1)
        return type(self)(np.vstack([self.vectors, other.vectors]), labels)

    def some_speakers(self, count: int, random: Random) -> Self:
        return self[random.permutation(self.labels.max() + 1)[self.labels] < count]

    def some_utterances(self, count: int, random: Random) -> Self:
        order = np.lexsort((random.random(len(self.labels)), self.labels))
        labels = self.labels[order]
        return self[order[np.arange(len(order)) - np.searchsorted(labels, labels) < count]]

    def split(self, shares: list[float], random: Random) -> list[Self]:
        """Into parts with no speaker in common."""
        group = random.choice(len(shares), self.labels.max() + 1, p=shares)[self.labels]
        return [self[group == number] for number in range(len(shares))]


@dataclass(frozen=True, eq=False)
class Task:
    out_domain: Part
    model: Model
    in_domain: Part
    evaluation: Part
    trials: tuple[Ints, Ints, Bools]

    @classmethod
    def read(cls, folder: Path) -> Self:
        parts = []
        for name in "out_domain", "in_domain", "eval":
            data = read_vectors(str(folder / name / "vectors.ark"))
            parts.append(Part(data.values, labels_for(str(folder / name / "utt2spk"), data.ids)))
        key, is_target = read_key(str(folder / "eval/trials"))
        enrol = rows_of(key.enrol_ids, data.ids)[key.enrol]
        test = rows_of(key.test_ids, data.ids)[key.test]
        old, new, evaluation = parts
        return cls(
            old, train_model(old.vectors, old.labels), new, evaluation, (enrol, test, is_target)
        )

    @classmethod
    def of(cls, old: Part, new: Part, evaluation: Part, random: Random) -> Self:
        """With every target pair as a trial, and a sample of the others."""
        enrol, test = np.triu_indices(len(evaluation.labels), 1)
        is_target = evaluation.labels[enrol] == evaluation.labels[test]
        kept = is_target | (random.random(len(enrol)) < NON_TARGET_TRIALS / len(enrol))
        trials = enrol[kept], test[kept], is_target[kept]
        return cls(old, train_model(old.vectors, old.labels), new, evaluation, trials)

    def roc(self, model: Model) -> Roc:
        vectors, (enrol, test, is_target) = self.evaluation.vectors, self.trials
        return Roc.from_scores(score_trials(model, vectors, vectors, enrol, test), is_target)


def swapped(task: Task, random: Random) -> Task:
    new, evaluation = task.out_domain.split([0.6, 0.4], random)
    return Task.of(task.in_domain.joined(task.evaluation), new, evaluation, random)


def harder_tasks(task: Task, random: Random) -> Iterator[tuple[str, Task]]:
    """The task with swapped domains, with no mismatch, and with awkward in-domain sets."""
    yield "domains swapped", swapped(task, random)
    old, new, evaluation = task.in_domain.joined(task.evaluation).split([0.45, 0.3, 0.25], random)
    matched = Task.of(old, new, evaluation, random)
    yield "no mismatch", matched
    for prefix, base in ("", task), ("no mismatch, ", matched):
        for name, part in _awkward_sets(base.in_domain, random):
            yield prefix + name, replace(base, in_domain=part)


def _awkward_sets(part: Part, random: Random) -> Iterator[tuple[str, Part]]:
    few = part.some_utterances(5, random)
    yield "5 utterances a speaker", few
    yield "1 utterance a speaker", part.some_utterances(1, random)
    yield "20 speakers", part.some_speakers(20, random)

    _, sizes, sums = sum_by_label(part.vectors, part.labels)
    means = sums / sizes[:, None]
    residuals = part.vectors - means[part.labels]

    def noise(count: int) -> Floats:
        """New within-speaker noise, mixed from the set's own."""
        mixed: Floats = random.choice(residuals, (2, count)).sum(axis=0) / np.sqrt(2)
        return mixed

    count = len(few.labels)
    crowd = Part(random.choice(means) + noise(count), np.zeros(count, np.intp))
    yield "one speaker owns half", few.joined(crowd)
    copies = few[np.arange(count).repeat(random.integers(1, 6, count))]
    yield "near duplicates", Part(copies.vectors + 0.05 * noise(len(copies.labels)), copies.labels)
