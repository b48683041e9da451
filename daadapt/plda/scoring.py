"""Scoring a list of trials from raw vectors, in one call."""

from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.scorer import score_sides
from daadapt.backend.sides import Side
from daadapt.inputs import as_vectors


def score_trials(
    model: Model, enrol: ArrayLike, test: ArrayLike, enrol_rows: ArrayLike, test_rows: ArrayLike
) -> Floats:
    """The score of raw vector enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
    test_side = Side.of(model, as_vectors(test, "the test vectors"))
    if enrol is test:
        return score_sides(model, test_side, test_side, enrol_rows, test_rows)
    enrol_side = Side.of(model, as_vectors(enrol, "the enrolment vectors"))
    return score_sides(model, enrol_side, test_side, enrol_rows, test_rows)
