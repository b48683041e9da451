"""S-norm and adaptive S-norm: each score standardised by both sides' scores against a cohort."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, numbered
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.plda.scoring import Side, score_blocks


@dataclass(frozen=True, eq=False)
class CohortStats:
    """For each vector of one side, the mean and standard deviation of its cohort scores."""

    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, model: Model, side: Side, cohort: Side, top: int | None = None) -> Self:
        """Over the whole cohort (S-norm), or over each vector's `top` highest scores (adaptive)."""
        skipped = len(cohort) - min(top or len(cohort), len(cohort))
        means, deviations = [], []
        # In float32, the last printed digit would depend on how the trials are split over jobs.
        for scores in score_blocks(model, side, cohort, np.float64):
            if skipped:
                scores.partition(skipped, axis=1)
            means.append(scores[:, skipped:].mean(axis=1))
            deviations.append(scores[:, skipped:].std(axis=1))
        stats = cls(np.concatenate(means), np.concatenate(deviations))
        if np.any(stats.deviation <= 1e-5 * np.abs(stats.mean)):
            raise DaadaptError(
                "a vector scores the same against all its cohort vectors, so its scores cannot be "
                "standardised; use more, and different, cohort vectors"
            )
        return stats


def normalise_trials(
    scores: Floats, enrol: CohortStats, test: CohortStats, enrol_rows: Ints, test_rows: Ints
) -> Floats:
    """The mean of the two sides' standard scores. The arguments broadcast."""
    by_enrol = (scores - enrol.mean[enrol_rows]) / enrol.deviation[enrol_rows]
    by_test = (scores - test.mean[test_rows]) / test.deviation[test_rows]
    return 0.5 * (by_enrol + by_test)


def normalise_blocks(
    row_blocks: Iterable[Floats], enrol: CohortStats, test: CohortStats
) -> Iterator[Floats]:
    """The same for consecutive blocks of rows of the whole matrix."""
    rows, columns = np.arange(len(enrol.mean))[:, None], np.arange(len(test.mean))
    for place, block in numbered(row_blocks):
        yield normalise_trials(block, enrol, test, rows[place], columns).astype(block.dtype)
