"""Scoring a list of trials from raw vectors, in one call."""

from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.scorer import score_sides
from daadapt.backend.sides import trial_sides


def score_trials(
    model: Model, enrol: ArrayLike, test: ArrayLike, enrol_rows: ArrayLike, test_rows: ArrayLike
) -> Floats:
    """The score of raw vector enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
    return score_sides(model, *trial_sides(model, enrol, test, enrol_rows, test_rows))
