"""Scores of the pool's speakers from models that have not seen them.

A model's scores of its own pool are too good. So the speakers are dealt into folds, and the
speakers of each two folds are scored against each other by a model of the rest.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from daadapt.adapt.fit import Fit
from daadapt.arrays import Bools, Floats, Ints
from daadapt.backend.factors import plda_factors
from daadapt.cluster.pool import Pool, dealt, places_in_clusters, renumbered
from daadapt.threads import parallel_map

FOLDS = 5
VECTORS_A_SPEAKER = 12
VECTORS_A_FOLD = 500


def held_out_scores(fit: Fit) -> tuple[Iterator[tuple[Floats, Ints]], Ints]:
    """Square matrices of scores, each with its speakers; and the speakers of all scored vectors."""
    sample, labels = fit.sample, fit.sample.draws[-1]
    is_scored = places_in_clusters(labels) < VECTORS_A_SPEAKER
    # The folds of a large pool are small parts of it.
    fold_of = dealt(labels, max(FOLDS, int(np.count_nonzero(is_scored)) // VECTORS_A_FOLD))
    within_cov = sample.pool.within_cov([labels])

    def scores(folds: tuple[int, int]) -> tuple[Floats, Ints]:
        is_inside = np.isin(fold_of, folds)
        model = fit.model(*_moments_without(sample.pool, within_cov, labels, is_inside))
        rows = np.flatnonzero(is_inside & is_scored)
        factors = plda_factors(model, sample.vectors[sample.rows[rows]], np.float32)
        return factors.scores(factors), renumbered(labels[rows])

    pairs = [
        folds
        for folds in combinations(range(FOLDS), 2)
        if 0 < np.isin(fold_of, folds).sum() < len(labels)
    ]
    return parallel_map(scores, pairs), labels[is_scored & (fold_of < FOLDS)]


def _moments_without(
    pool: Pool, within_cov: Floats, labels: Ints, is_inside: Bools
) -> tuple[Floats, Floats, Floats]:
    """The mean, total and within-speaker covariances of the pool, less some whole clusters."""
    rows = np.flatnonzero(is_inside)
    own, rest = pool.subset(rows), len(pool) - len(rows)
    offset = own.mean - pool.mean
    own_scatter = len(own) * (own.cov + np.outer(offset, offset) * len(pool) / rest)
    freedom, own_freedom = (len(one) - len(np.unique(one)) for one in (labels, labels[rows]))
    scatter = freedom * within_cov - own_freedom * own.within_cov([labels[rows]])
    return (
        pool.mean - offset * len(own) / rest,
        (len(pool) * pool.cov - own_scatter) / rest,
        scatter / max(freedom - own_freedom, 1),
    )
