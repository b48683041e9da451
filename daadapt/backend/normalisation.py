"""S-norm and adaptive S-norm: each score standardised by both sides' scores against a cohort."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats, Ints, blocks, numbered
from daadapt.backend.model import Model
from daadapt.backend.scorer import SCORES_IN_CACHE, score_blocks
from daadapt.backend.sides import Side
from daadapt.errors import DaadaptError
from daadapt.inputs import as_cohort

log = logging.getLogger(__name__)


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


def cohort_stats(
    model: Model, enrol: Side, test: Side, cohort: ArrayLike | None, top: int | None
) -> tuple[CohortStats, CohortStats] | None:
    """Both sides' statistics, if there is a cohort."""
    if (vectors := as_cohort(cohort, top)) is None:
        return None
    if model.thresholds:
        log.warning(
            "the model's thresholds DO NOT APPLY to these scores: a cohort puts them on another "
            "scale, where many more impostors may pass. Leave the cohort out, or get new "
            "thresholds from `daadapt evaluate` with labelled trials"
        )
    others = Side.of(model, vectors)
    if top is not None and top > len(others):
        log.warning("--cohort-top takes all %d vectors, which is plain S-norm", len(others))
    by_test = CohortStats.of(model, test, others, top)
    return by_test if enrol is test else CohortStats.of(model, enrol, others, top), by_test


def normalise_trials(
    scores: Floats, enrol: CohortStats, test: CohortStats, enrol_rows: Ints, test_rows: Ints | slice
) -> Floats:
    """The mean of the two sides' standard scores. The arguments broadcast."""
    by_enrol = (scores - enrol.mean[enrol_rows]) / enrol.deviation[enrol_rows]
    by_test = (scores - test.mean[test_rows]) / test.deviation[test_rows]
    return 0.5 * (by_enrol + by_test)


def normalise_in_place(
    scores: Floats, enrol: CohortStats, test: CohortStats, first_row: int = 0
) -> Floats:
    """The same for whole rows of the matrix, from `first_row` on."""
    rows = first_row + np.arange(len(scores))[:, None]
    for part in blocks(len(scores), SCORES_IN_CACHE // scores.shape[1]):
        scores[part] = normalise_trials(scores[part], enrol, test, rows[part], slice(None))
    return scores


def normalise_blocks(
    row_blocks: Iterable[Floats], enrol: CohortStats, test: CohortStats
) -> Iterator[Floats]:
    for rows, block in numbered(row_blocks):
        yield normalise_in_place(block, enrol, test, rows.start)
