"""Rows whose inner product is a model's score, for a vector database.

The score u(e) . u(t) + q(e) + q(t) is the product of [u(e), q(e) - m, 1] and [u(t), 1, q(t) + m].
Any m gives that score. But a graph index such as HNSW links the stored rows by their products with
each other, in which a q far from zero would drown u. So m is the q that the model expects, and the
columns after u are also made smaller in the stored rows, and as much larger in the queries.

Where a model counts a speaker's n enrolment vectors, q(t) depends on n, which a query cannot know.
The test row then holds q(t) for several fixed counts. In place of the 1, the enrolment row holds
the weights that interpolate among them to its own n.
"""

import numpy as np

from daadapt.arrays import Floats, distinct
from daadapt.backend.factors import Formula
from daadapt.backend.sides import Side

STORED_SCALE = 0.25  # less gains no recall, and magnifies the error of a quantised index
FIXED_COUNTS = (1, 2, 5, 12, 40, 200, 2000)  # they give q(t) at any other count to about 1e-4


def stored_rows(side: Side) -> Floats:
    """The rows to index, in the precision of `side`."""
    if _is_plain_cosine(side):
        return side.z
    counts = distinct(side.counts).tolist()
    if len(counts) == 1:
        return _stored_rows(side, counts[0])
    parts = [_stored_rows(side[np.flatnonzero(side.counts == count)], count) for count in counts]
    by_count = np.concatenate(parts)
    rows = np.empty_like(by_count)
    rows[np.argsort(side.counts, kind="stable")] = by_count
    return rows


def _stored_rows(side: Side, count: int) -> Floats:
    """Of enrolments that all average `count` vectors."""
    formula, z, rank = Formula.of(side.model), side.z, side.z.shape[1]
    weights, remainder = _interpolation(side, count)
    scales = formula.cross_weights(count) / np.sqrt(formula.cross_weights())
    rows = np.empty((len(z), rank + 1 + len(weights)), z.dtype)
    np.multiply(z, scales.astype(z.dtype), out=rows[:, :rank])
    rows[:, rank] = STORED_SCALE * (formula.enrol_term(z, count) + remainder)
    rows[:, rank + 1 :] = STORED_SCALE * weights
    return rows


def query_rows(side: Side) -> Floats:
    """The rows to search with, in the precision of `side`."""
    if _is_plain_cosine(side):
        return side.z
    u = side.z * np.sqrt(Formula.of(side.model).cross_weights()).astype(side.z.dtype)
    terms = np.column_stack([np.ones(len(u)), _test_terms(side, side.z)]) / STORED_SCALE
    return np.hstack([u, terms], dtype=u.dtype)


def _is_plain_cosine(side: Side) -> bool:
    return side.model.is_cosine and not side.model.calibration


def _fixed_counts(side: Side) -> tuple[int, ...]:
    return FIXED_COUNTS if side.model.counts_enrolment or side.model.enrols_exactly else (1,)


def _test_terms(side: Side, z: Floats) -> Floats:
    """q(t) + m, with a column for each fixed count."""
    formula, columns = Formula.of(side.model), []
    for count in _fixed_counts(side):
        # q is linear in the squares of z, so its mean is its value at their standard deviations.
        deviations = (
            np.ones(z.shape[1]) if formula.psi is None else np.sqrt(formula.psi + 1 / count)
        )
        columns.append(formula.test_term(z, count) + formula.enrol_term(deviations[None], count))
    return np.column_stack(columns)


def _interpolation(side: Side, count: int) -> tuple[Floats, float]:
    """Weights and a remainder such that q(t) at `count` is test terms . weights + remainder."""
    formula, counts, rank = Formula.of(side.model), _fixed_counts(side), side.z.shape[1]
    origin = np.zeros((1, rank))
    known_at_origin, wanted_at_origin = _test_terms(side, origin), formula.test_term(origin, count)
    if count in counts:
        weights = np.equal(counts, count).astype(float)
    else:  # q(t) has no cross terms, so it is right everywhere if it is right on each axis
        known = _test_terms(side, np.eye(rank)) - known_at_origin
        wanted = formula.test_term(np.eye(rank), count) - wanted_at_origin
        weights = np.linalg.lstsq(known, wanted, rcond=1e-9)[0]
    return weights, (wanted_at_origin - known_at_origin @ weights).item()
