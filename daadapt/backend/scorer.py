"""Log-likelihood ratios for a list of trials, or for a whole matrix in blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, distinct
from daadapt.backend.factors import Formula
from daadapt.backend.model import Model
from daadapt.backend.sides import Side, blocks_by_count
from daadapt.errors import DaadaptError
from daadapt.inputs import as_integers
from daadapt.threads import for_each, parallel_map

SCORES_PER_BLOCK = 2**22
SCORES_IN_CACHE = 2**16
ENROL_ROWS_PER_TRIAL_BLOCK = 128
VALUES_PER_GATHER = 150_000
# A score in a matrix product costs about this share of one whose two rows must be gathered.
PRODUCT_COST = 1 / 32


class Scorer:
    """Scores any enrolment models against one set of test vectors.

    Both sides' factors depend on the number n of enrolment vectors. The weights of the cross term
    are all applied to the enrolment side, so the test side needs only a q for each n.
    """

    def __init__(self, model: Model, test: Side, counts: Ints, dtype: DTypeLike = np.float64):
        self._formula = Formula.of(model)
        self._test_z = test.z.astype(dtype, copy=False)
        self._counts = distinct(counts)
        self._test_q = np.empty((len(self._counts), len(test)), dtype)

        def fill(rows: slice) -> None:
            for index, count in enumerate(self._counts):
                self._test_q[index, rows] = self._formula.test_term(test.z[rows], count)

        for_each(fill, blocks(len(test), ROWS_PER_BLOCK), len(test))

    def matrix(self, enrol: Side) -> Floats:
        u, q, kinds = self._enrol_factors(enrol)
        scores: Floats = u @ self._test_z.T
        if not self._formula.is_plain_cosine:
            for rows in blocks(len(scores), SCORES_IN_CACHE // scores.shape[1]):
                scores[rows] += q[rows, None]
                scores[rows] += self._test_q[kinds[rows] if len(self._counts) > 1 else 0]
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
                left, right = u[enrol_rows[part]], self._test_z[test_rows[part]]
                scores[part] += np.vecdot(left, right)
        return scores

    def _enrol_factors(self, enrol: Side) -> tuple[Floats, Floats, Ints]:
        dims = enrol.z.shape[1], self._test_z.shape[1]
        if dims[0] != dims[1]:
            raise DaadaptError(
                f"vectors of {dims[0]} dimensions cannot be scored against vectors of {dims[1]}; "
                "all must come from one extractor"
            )
        kinds = np.searchsorted(self._counts, enrol.counts)
        q = np.zeros(len(enrol), self._test_z.dtype)
        if self._formula.is_plain_cosine:
            return enrol.z.astype(q.dtype, copy=False), q, kinds
        u = np.empty(enrol.z.shape, q.dtype)
        for count, rows in blocks_by_count(enrol.counts):
            z = enrol.z[rows]
            u[rows] = z * self._formula.cross_weights(count)
            q[rows] = self._formula.enrol_term(z, count)
        return u, q, kinds


def score_sides(
    model: Model, enrol: Side, test: Side, enrol_rows: ArrayLike, test_rows: ArrayLike
) -> Floats:
    """The LLR of enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
    enrol_rows = as_integers(enrol_rows, "the enrolment rows", 0, len(enrol) - 1)
    test_rows = as_integers(test_rows, "the test rows", 0, len(test) - 1)
    if len(enrol_rows) != len(test_rows):
        raise DaadaptError("each trial needs one enrolment row and one test row")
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

    for_each(fill, zip(row_blocks, trial_blocks, strict=True), len(scores))
    return scores


def score_matrix(model: Model, enrol: Side, test: Side) -> Floats:
    """The whole enrol x test matrix, from one product that BLAS spreads over its own threads."""
    return Scorer(model, test, enrol.counts).matrix(enrol)


def score_blocks(
    model: Model, enrol: Side, test: Side, dtype: DTypeLike = np.float32
) -> Iterator[Floats]:
    """The enrol x test matrix of LLRs, as consecutive blocks of rows."""
    scorer = Scorer(model, test, enrol.counts, dtype)
    row_blocks = blocks(len(enrol), SCORES_PER_BLOCK // len(test))
    return parallel_map(lambda rows: scorer.matrix(enrol[rows]), row_blocks)
