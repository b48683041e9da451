"""Log-likelihood ratios for a list of trials, or for a whole matrix in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats, Ints, blocks, distinct, sum_by_label
from daadapt.backend.factors import (
    ROWS_PER_BLOCK,
    cross_scale,
    diagonal_coordinates,
    enrol_term,
    probe_term,
)
from daadapt.backend.model import Model
from daadapt.threads import parallel_map

SCORES_PER_BLOCK = 2**22
ENROL_ROWS_PER_TRIAL_BLOCK = 128
VALUES_PER_GATHER = 150_000
# A score in a matrix product costs about this share of one whose two rows must be gathered.
PRODUCT_COST = 1 / 32


@dataclass(frozen=True, eq=False)
class Side:
    """Enrolment models or test vectors in the diagonal space, and how many each averages."""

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
        z = np.empty((len(chosen), model.plda.rank), dtype)

        def fill(task: tuple[int, Ints]) -> None:
            count, block = task
            z[block] = diagonal_coordinates(model, model.preprocess(vectors[chosen[block]]), count)

        list(parallel_map(fill, _blocks_by_count(counts, ROWS_PER_BLOCK)))
        return cls(z, counts)

    @classmethod
    def exact(cls, model: Model, vectors: Floats, speakers: Ints) -> Self:
        """Each speaker's raw vectors as independent evidence, which is PLDA's own assumption."""
        _, counts, sums = sum_by_label(cls.of(model, vectors).z, speakers)
        return cls(sums / counts[:, None], counts)

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(self.z[rows], self.counts[rows])


class Scorer:
    """Scores any enrolment models against one set of test vectors.

    With n enrolment vectors both sides' factors depend on n. Here the enrolment side takes the
    whole cross scale, so that only the test side's q is kept for each n.
    """

    def __init__(self, model: Model, test: Side, counts: Ints, dtype: DTypeLike = np.float64):
        self._psi = model.plda.psi[: model.plda.rank]
        self._test_z = test.z.astype(dtype, copy=False)
        self._counts = distinct(counts)
        self._test_q = np.empty((len(self._counts), len(test)), dtype)

        def fill(rows: slice) -> None:
            for index, count in enumerate(self._counts):
                self._test_q[index, rows] = probe_term(self._psi, test.z[rows], count)

        list(parallel_map(fill, blocks(len(test), ROWS_PER_BLOCK)))

    def matrix(self, enrol: Side) -> Floats:
        u, q, kinds = self._enrol_factors(enrol)
        scores: Floats = u @ self._test_z.T
        scores += q[:, None]
        scores += self._test_q[kinds] if len(self._counts) > 1 else self._test_q
        return scores

    def pairs(self, enrol: Side, enrol_rows: Ints, test_rows: Ints) -> Floats:
        u, q, kinds = self._enrol_factors(enrol)
        scores: Floats = q[enrol_rows] + self._test_q[kinds[enrol_rows], test_rows]
        is_used = np.zeros(len(self._test_z), bool)
        is_used[test_rows] = True
        if np.count_nonzero(is_used) * (1 + len(u) * PRODUCT_COST) < len(scores):
            columns, column_of = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[test_rows]
            for part in blocks(len(columns), SCORES_PER_BLOCK // len(u)):
                inside = (column_of >= part.start) & (column_of < part.stop)
                products = u @ self._test_z[columns[part]].T
                scores[inside] += products[enrol_rows[inside], column_of[inside] - part.start]
        else:
            for part in blocks(len(scores), VALUES_PER_GATHER // max(u.shape[1], 1)):
                scores[part] += np.vecdot(u[enrol_rows[part]], self._test_z[test_rows[part]])
        return scores

    def _enrol_factors(self, enrol: Side) -> tuple[Floats, Floats, Ints]:
        u = np.empty(enrol.z.shape, self._test_z.dtype)
        q = np.empty(len(enrol), u.dtype)
        for count, rows in _blocks_by_count(enrol.counts, ROWS_PER_BLOCK):
            z = enrol.z[rows]
            u[rows] = z * cross_scale(self._psi, count) ** 2
            q[rows] = enrol_term(self._psi, z, count)
        return u, q, np.searchsorted(self._counts, enrol.counts)


def score_sides(model: Model, enrol: Side, test: Side, enrol_rows: Ints, test_rows: Ints) -> Floats:
    """The LLR of enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
    scorer = Scorer(model, test, enrol.counts)
    scores = np.empty(len(enrol_rows))
    row_blocks = list(blocks(len(enrol), ENROL_ROWS_PER_TRIAL_BLOCK))
    # Small integers, which numpy sorts in linear time.
    block_of = (enrol_rows // ENROL_ROWS_PER_TRIAL_BLOCK).astype(
        np.min_scalar_type(len(row_blocks))
    )
    ends = np.cumsum(np.bincount(block_of, minlength=len(row_blocks)))
    trial_blocks = np.split(np.argsort(block_of, kind="stable"), ends[:-1])

    def fill(task: tuple[slice, Ints]) -> None:
        rows, trials = task
        local_rows = enrol_rows[trials] - rows.start
        scores[trials] = scorer.pairs(enrol[rows], local_rows, test_rows[trials])

    list(parallel_map(fill, zip(row_blocks, trial_blocks, strict=True)))
    return scores


def score_trials(
    model: Model, enrol: Floats, test: Floats, enrol_rows: Ints, test_rows: Ints
) -> Floats:
    """The LLR of raw vector enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
    test_side = Side.of(model, test)
    enrol_side = test_side if enrol is test else Side.of(model, enrol)
    return score_sides(model, enrol_side, test_side, enrol_rows, test_rows)


def score_blocks(
    model: Model, enrol: Side, test: Side, dtype: DTypeLike = np.float32
) -> Iterator[Floats]:
    """The enrol x test matrix of LLRs, as consecutive blocks of rows."""
    scorer = Scorer(model, test, enrol.counts, dtype)
    row_blocks = blocks(len(enrol), SCORES_PER_BLOCK // len(test))
    return parallel_map(lambda rows: scorer.matrix(enrol[rows]), row_blocks)


def _blocks_by_count(counts: Ints, size: int) -> Iterator[tuple[int, Ints]]:
    for count in distinct(counts):
        rows = np.flatnonzero(counts == count)
        for block in blocks(len(rows), size):
            yield int(count), rows[block]
