"""One side of a set of trials: test vectors, or speakers enrolled from one or more vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, distinct, sum_by_label
from daadapt.backend.factors import diagonal_coordinates, width
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.inputs import as_integers, as_vectors
from daadapt.threads import for_each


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
        z = np.empty((len(chosen), width(model, vectors)), dtype)

        def fill(task: tuple[int, Ints]) -> None:
            count, block = task
            preprocessed = model.preprocess(vectors[chosen[block]])
            z[block] = diagonal_coordinates(model, preprocessed, count, dtype)

        for_each(fill, blocks_by_count(counts), len(counts))
        return cls(model, z, counts)

    @classmethod
    def enrolled(
        cls,
        model: Model,
        vectors: Floats,
        speakers: Ints,
        counts: Ints | None = None,
        exact: bool | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Self:
        """A row a speaker: the mean of their raw vectors, scored as one unless `counts` differ.

        If `exact`, the vectors are independent evidence, which is PLDA's own assumption. Without
        it or `counts`, the model says which.
        """
        if exact and model.is_cosine:
            raise DaadaptError("exact enrolment needs a PLDA model; cosine averages the vectors")
        if np.array_equal(speakers, np.arange(len(vectors))):  # there is nothing to average
            return cls.of(model, vectors, counts, dtype=dtype)
        if counts is not None:
            _, sizes, sums = sum_by_label(vectors, speakers)
            return cls.of(model, sums / sizes[:, None], counts)
        _, sizes, sums = sum_by_label(cls.summands(model, vectors, exact), speakers)
        return cls.of_sums(model, sums, sizes, exact, dtype)

    @classmethod
    def summands(cls, model: Model, vectors: Floats, exact: bool | None = None) -> Floats:
        """Raw vectors in the space in which a speaker's are averaged."""
        return cls.of(model, vectors).z if _is_exact(model, exact) else vectors

    @classmethod
    def of_sums(
        cls,
        model: Model,
        sums: Floats,
        sizes: Ints,
        exact: bool | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Self:
        """Speakers from the sums of their `summands`."""
        means = sums / sizes[:, None]
        if _is_exact(model, exact):
            return cls(model, means.astype(dtype, copy=False), sizes)
        return cls.of(model, means, sizes if model.counts_enrolment else None, dtype=dtype)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(self.model, self.z[rows], self.counts[rows])


def _is_exact(model: Model, exact: bool | None) -> bool:
    return model.enrols_exactly if exact is None else exact


def both_sides(model: Model, enrol: ArrayLike | Side, test: ArrayLike | Side) -> tuple[Side, Side]:
    """A caller's two sides, ready to score. One set that serves both is transformed once."""
    enrol, test = _checked(model, enrol, test)
    test_side = _prepared(model, test)
    return test_side if enrol is test else _prepared(model, enrol), test_side


def trial_sides(
    model: Model,
    enrol: ArrayLike | Side,
    test: ArrayLike | Side,
    enrol_rows: ArrayLike,
    test_rows: ArrayLike,
) -> tuple[Side, Side, Ints, Ints]:
    """The same for just the rows that some trial names, and the trials' rows among those."""
    enrol, test = _checked(model, enrol, test)
    enrol_rows = as_integers(enrol_rows, "the enrolment rows", 0, len(enrol) - 1)
    test_rows = as_integers(test_rows, "the test rows", 0, len(test) - 1)
    if enrol is test:
        side, (enrol_rows, test_rows) = _used_part(model, test, enrol_rows, test_rows)
        return side, side, enrol_rows, test_rows
    enrol_side, (enrol_rows,) = _used_part(model, enrol, enrol_rows)
    test_side, (test_rows,) = _used_part(model, test, test_rows)
    return enrol_side, test_side, enrol_rows, test_rows


def _checked(
    model: Model, enrol: ArrayLike | Side, test: ArrayLike | Side
) -> tuple[Floats | Side, Floats | Side]:
    def checked(side: ArrayLike | Side, name: str) -> Floats | Side:
        if not isinstance(side, Side):
            return as_vectors(side, f"the {name} vectors")
        if side.model is not model:
            raise DaadaptError(f"the {name} side comes from another back end; enrol it again")
        return side

    if isinstance(test, Side) and test.counts.max() > 1:
        raise DaadaptError("only the enrolment side may count several utterances a row")
    checked_test = checked(test, "test")
    return checked_test if enrol is test else checked(enrol, "enrolment"), checked_test


def _prepared(model: Model, side: Floats | Side) -> Side:
    return side if isinstance(side, Side) else Side.of(model, side)


def _used_part(model: Model, side: Floats | Side, *lists: Ints) -> tuple[Side, tuple[Ints, ...]]:
    """The rows that the lists name, and the lists with the new numbers of those rows."""
    is_used = np.zeros(len(side), bool)
    for rows in lists:
        is_used[rows] = True
    if is_used.all():
        return _prepared(model, side), lists
    used, new_numbers = np.flatnonzero(is_used), np.cumsum(is_used) - 1
    part = side[used] if isinstance(side, Side) else Side.of(model, side, rows=used)
    return part, tuple(new_numbers[rows] for rows in lists)


def blocks_by_count(counts: Ints) -> Iterator[tuple[int, Ints]]:
    for count in distinct(counts):
        rows = np.flatnonzero(counts == count)
        for block in blocks(len(rows), ROWS_PER_BLOCK):
            yield int(count), rows[block]
