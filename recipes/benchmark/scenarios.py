"""Adaptation tasks: labelled sets of embeddings, and the trials that judge a back end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from daadapt import Backend
from daadapt.arrays import Bools, Floats, Ints
from daadapt.backend.model import Model
from daadapt.evaluation.detection import Roc
from daadapt.io.ids import rows_of
from daadapt.io.labels import groups_for, labels_for
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_vectors

NON_TARGET_TRIALS = 150_000
STARTS = ("cosine", "a model")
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

    def of_some_speakers(self, count: int, random: Random) -> Bools:
        return random.permutation(self.labels.max() + 1)[self.labels] < count

    def some_speakers(self, count: int, random: Random) -> Self:
        return self[self.of_some_speakers(count, random)]

    def some_utterances(self, count: int, random: Random) -> Self:
        order = np.lexsort((random.random(len(self.labels)), self.labels))
        labels = self.labels[order]
        return self[order[np.arange(len(order)) - np.searchsorted(labels, labels) < count]]

    def split(self, shares: list[float], random: Random) -> list[Self]:
        """Into parts with no speaker in common."""
        group = random.choice(len(shares), int(self.labels.max()) + 1, p=shares)[self.labels]
        return [self[group == number] for number in range(len(shares))]

    def all_pairs(self) -> tuple[Ints, Ints, Bools]:
        enrol, test = np.triu_indices(len(self.labels), 1)
        return enrol, test, self.labels[enrol] == self.labels[test]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    out_domain: Part
    model: Model
    in_domain: Part
    evaluation: Part
    trials: tuple[Ints, Ints, Bools]
    recordings: Ints | None = None  # of the in-domain vectors

    @classmethod
    def read(cls, folder: Path) -> Self:
        """From a folder laid out as `daadapt simulate` writes one."""
        parts, ids = [], {}
        for name in "out_domain", "in_domain", "eval":
            data = read_vectors(str(folder / name / "vectors.ark"))
            parts.append(Part(data.values, labels_for(str(folder / name / "utt2spk"), data.ids)))
            ids[name] = data.ids
        key, is_target = read_key(str(folder / "eval/trials"))
        enrol = rows_of(key.enrol_ids, ids["eval"])[key.enrol]
        test = rows_of(key.test_ids, ids["eval"])[key.test]
        table = folder / "in_domain/utt2reco"
        recordings = groups_for(str(table), ids["in_domain"])[0] if table.exists() else None
        old, new, evaluation = parts
        model = Backend.train(old.vectors, old.labels).model
        return cls(folder.name, old, model, new, evaluation, (enrol, test, is_target), recordings)

    def without_mismatch(self, random: Random) -> Self:
        """The new domain, split by speaker into all three parts, so the model already fits."""
        old, new, held = self.in_domain.joined(self.evaluation).split([0.45, 0.3, 0.25], random)
        enrol, test, is_target = held.all_pairs()
        kept = is_target | (random.random(len(enrol)) < NON_TARGET_TRIALS / len(enrol))
        model = Backend.train(old.vectors, old.labels).model
        trials = enrol[kept], test[kept], is_target[kept]
        return type(self)(self.name, old, model, new, held, trials)

    def start(self, name: str) -> Backend:
        return Backend.cosine() if name == "cosine" else Backend(self.model)

    def roc(self, backend: Backend, **options: Any) -> Roc:
        side, (enrol, test, is_target) = backend.enrol(self.evaluation.vectors), self.trials
        return Roc.from_scores(backend.score_trials(side, side, enrol, test, **options), is_target)
