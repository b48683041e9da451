"""One side of a set of trials: test vectors, or speakers enrolled from one or more vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, distinct, sum_by_label
from daadapt.backend.factors import diagonal_coordinates, width
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.threads import parallel_map


@dataclass(frozen=True, eq=False)
class Side:
    """Enrolment models or test vectors in the diagonal space, and how many each averages."""

    model: Model
    z: Floats
    counts: Ints

    @classmethod
    def of(
        cls,
        model: Model,
        vectors: Floats,
        counts: Ints | None = None,
        rows: Ints | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Self:
        """Raw vectors, or those in `rows`, each the mean of `counts` (Kaldi's --num-utts)."""
        chosen = np.arange(len(vectors)) if rows is None else rows
        counts = np.ones(len(chosen), np.intp) if counts is None else counts
        if len(counts) != len(chosen):
            raise DaadaptError(f"there are {len(counts)} counts for {len(chosen)} enrolments")
        if model.is_cosine and counts.max() > 1:
            raise DaadaptError("cosine has no use for the number of utterances; leave it out")
        model.check_like_pool(vectors)
        z = np.empty((len(chosen), width(model, vectors)), dtype)

        def fill(task: tuple[int, Ints]) -> None:
            count, block = task
            z[block] = diagonal_coordinates(model, model.preprocess(vectors[chosen[block]]), count)

        list(parallel_map(fill, blocks_by_count(counts)))
        return cls(model, z, counts)

    @classmethod
    def enrolled(
        cls,
        model: Model,
        vectors: Floats,
        speakers: Ints,
        counts: Ints | None = None,
        exact: bool = False,
    ) -> Self:
        """A row a speaker: the mean of their raw vectors, scored as one unless `counts` differ.

        If `exact`, the vectors are independent evidence, which is PLDA's own assumption.
        """
        if exact and model.is_cosine:
            raise DaadaptError("exact enrolment needs a PLDA model; cosine averages the vectors")
        if exact:
            _, sizes, sums = sum_by_label(cls.of(model, vectors).z, speakers)
            return cls(model, sums / sizes[:, None], sizes)
        _, sizes, sums = sum_by_label(vectors, speakers)
        if counts is None and model.counts_enrolment:
            counts = sizes
        return cls.of(model, sums / sizes[:, None], counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(self.model, self.z[rows], self.counts[rows])


def blocks_by_count(counts: Ints) -> Iterator[tuple[int, Ints]]:
    for count in distinct(counts):
        rows = np.flatnonzero(counts == count)
        for block in blocks(len(rows), ROWS_PER_BLOCK):
            yield int(count), rows[block]
