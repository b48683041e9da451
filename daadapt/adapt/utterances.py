"""The pool's independent utterances."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.adapt.hints import Hints
from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.order import copy_numbers, steady_order


@dataclass(frozen=True, eq=False)
class Utterances:
    """They are `vectors[rows]`, in an order that their values decide.

    Copies, and segments of one recording, are one utterance: their mean. `of_input` gives each
    input row's utterance.
    """

    vectors: Floats
    rows: Ints
    of_input: Ints
    hints: Hints

    @classmethod
    def of(cls, vectors: Floats, hints: Hints) -> Self:
        """Every vector, with copies joined."""
        order = steady_order(vectors)
        every = cls(vectors, order, np.argsort(order), hints[order])
        copies = copy_numbers(vectors)
        return every if copies.max() + 1 == len(vectors) else every.averaged(copies[order])

    def __len__(self) -> int:
        return len(self.rows)

    def averaged(self, recordings: Ints) -> Self:
        """One utterance for each recording, given each utterance's."""
        recordings = self.hints.kept_apart(recordings)
        _, sizes, sums = sum_by_label(self.vectors, recordings[np.argsort(self.rows)])
        means = (sums / sizes[:, None]).astype(self.vectors.dtype)
        order = steady_order(means)
        of_input = np.argsort(order)[recordings[self.of_input]]
        return type(self)(means, order, of_input, self.hints.of_recordings(recordings)[order])
