"""Adaptation tasks: labelled sets of embeddings, and the trials that judge a back end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from daadapt import Backend
from daadapt.arrays import Bools, Floats, Ints
from daadapt.io.labels import labels_for
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_vectors

POOL_SHARE = 0.6  # of the speakers, when they are dealt afresh
MOST_VECTORS_A_SPEAKER = 40  # in trials, so that a few talkative speakers do not decide the result
Random = np.random.Generator
Trials = tuple[Ints, Ints, Bools]  # rows of the evaluation set, and which pairs are targets


@dataclass(frozen=True, eq=False)
class Part:
    """Vectors, and for each its speaker, recording and gender, as numbers."""

    vectors: Floats
    labels: Ints
    recordings: Ints
    genders: Ints

    @classmethod
    def of(cls, vectors: Floats, labels: Ints) -> Self:
        return cls(vectors, labels, np.arange(len(labels)), np.zeros_like(labels))

    @classmethod
    def read(cls, folder: Path) -> tuple[Self, list[str]]:
        data = read_vectors(str(folder / "vectors.ark"))
        part = cls.of(data.values, labels_for(str(folder / "utt2spk"), data.ids))
        if (folder / "utt2reco").exists():
            part = replace(part, recordings=labels_for(str(folder / "utt2reco"), data.ids))
        if (folder / "spk2gender").exists():
            speaker_of, gender_of = _table(folder / "utt2spk"), _table(folder / "spk2gender")
            is_female = [gender_of.get(speaker_of[name]) == "f" for name in data.ids]
            part = replace(part, genders=np.array(is_female, int))
        return part, data.ids

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        labels = np.unique(self.labels[rows], return_inverse=True)[1]
        return type(self)(self.vectors[rows], labels, self.recordings[rows], self.genders[rows])

    @property
    def num_speakers(self) -> int:
        return int(self.labels.max()) + 1

    def joined(self, other: Self) -> Self:
        return type(self)(
            np.vstack([self.vectors, other.vectors]),
            np.append(self.labels, other.labels + self.num_speakers),
            np.append(self.recordings, other.recordings + self.recordings.max() + 1),
            np.append(self.genders, other.genders),
        )

    def of_some_speakers(self, count: int, random: Random) -> Bools:
        return random.permutation(self.num_speakers)[self.labels] < count

    def some_speakers(self, count: int, random: Random) -> Self:
        return self[self.of_some_speakers(count, random)]

    def some_utterances(self, count: int, random: Random) -> Self:
        """At most this many of each speaker."""
        order = np.lexsort((random.random(len(self)), self.labels))
        labels = self.labels[order]
        return self[order[np.arange(len(order)) - np.searchsorted(labels, labels) < count]]

    def split(self, share: float, random: Random) -> tuple[Self, Self]:
        """Into two parts with no speaker in common, the first with this share of them."""
        is_first = self.of_some_speakers(round(share * self.num_speakers), random)
        return self[is_first], self[~is_first]

    def trials(self) -> Trials:
        """All targets across recordings, and all non-targets of one gender."""
        enrol, test = np.triu_indices(len(self), 1)
        is_target = self.labels[enrol] == self.labels[test]
        is_kept = np.where(
            is_target,
            self.recordings[enrol] != self.recordings[test],
            self.genders[enrol] == self.genders[test],
        )
        return enrol[is_kept], test[is_kept], is_target[is_kept]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    pool: Part
    evaluation: Part
    trials: Trials
    out_domain: Part | None
    model: Backend | None  # trained on `out_domain`

    @classmethod
    def splits(
        cls, folder: Path, count: int, out_domain: Path | None = None, seed: int = 0
    ) -> Iterator[Self]:
        """A folder with `out_domain/` keeps its own split and trials. Others are dealt afresh.

        `out_domain` serves such a folder if the dimensions agree.
        """
        pool, _ = Part.read(folder / "in_domain")
        evaluation, ids = Part.read(folder / "eval")
        has_own = (folder / "out_domain").exists()
        source = folder / "out_domain" if has_own else out_domain
        old = Part.read(source)[0] if source else None
        if old and old.vectors.shape[1] != pool.vectors.shape[1]:
            old = None
        model = Backend.train(old.vectors, old.labels) if old else None
        if has_own:
            yield cls(folder.name, pool, evaluation, _read_trials(folder, ids), old, model)
            return
        whole = pool.joined(evaluation)
        for number in range(count):
            random = np.random.default_rng([seed, number])
            pool, rest = whole.split(POOL_SHARE, random)
            evaluation = rest.some_utterances(MOST_VECTORS_A_SPEAKER, random)
            yield cls(folder.name, pool, evaluation, evaluation.trials(), old, model)

    def scores(self, backend: Backend, **options: Any) -> Floats:
        side = backend.enrol(self.evaluation.vectors)
        return backend.score_trials(side, side, *self.trials[:2], **options)


def _read_trials(folder: Path, ids: list[str]) -> Trials:
    key, is_target = read_key(str(folder / "eval/trials"))
    row_of = {name: row for row, name in enumerate(ids)}
    enrol = np.array([row_of[name] for name in key.enrol_ids])[key.enrol]
    test = np.array([row_of[name] for name in key.test_ids])[key.test]
    return enrol, test, is_target


def _table(path: Path) -> dict[str, str]:
    return dict(line.split()[:2] for line in path.read_text().splitlines() if line)
