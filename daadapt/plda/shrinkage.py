"""Pulling the covariances toward a multiple of the identity, by a cross-validated amount.

Full shrinkage scores almost as cosine does, so PLDA need not lose to it on neural embeddings.
The same held-out speakers decide on Kaldi's rescaling, which pays when noise has heavy tails.
"""

import logging

import numpy as np

from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.evaluation.detection import Roc
from daadapt.plda.em import fit_plda
from daadapt.plda.factors import plda_factors
from daadapt.plda.model import Model, Plda, ScoringMode
from daadapt.plda.statistics import SpeakerStats
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

AMOUNTS = (0.0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95)
MODES = (ScoringMode.TEXTBOOK, ScoringMode.KALDI)
LEAST_RESCALING_GAIN = 0.02
TIE = 1e-4
FOLDS = 5
ENOUGH_HELD_OUT_SPEAKERS = 1200
VECTORS_SCORED_A_SPEAKER = 8
VECTORS_A_SCORE_BLOCK = 250
# With too few speakers to hold any out, the covariances are too poorly known to trust.
AMOUNT_WITHOUT_VALIDATION = 0.9


def shrunk_cov(cov: Floats, amount: float) -> Floats:
    """(1 - amount) C + amount I trace(C) / dim."""
    result: Floats = (1 - amount) * cov + amount * np.trace(cov) / len(cov) * np.eye(len(cov))
    return result


def shrunk(plda: Plda, amount: float) -> Plda:
    if amount == 0:
        return plda
    return Plda.from_covariances(
        plda.mean, shrunk_cov(plda.between_cov, amount), shrunk_cov(plda.within_cov, amount)
    )


def cross_validate(vectors: Floats, labels: Ints) -> tuple[float, ScoringMode]:
    """The shrinkage and scoring mode that best separate held-out speakers, in the PLDA's space."""
    speakers, counts, sums = sum_by_label(vectors, labels)
    # Speakers are dealt into folds by their vectors' values, so names and order do not matter.
    dealt = speakers[np.argsort(sums[:, 0] / counts)]
    dealt = dealt[counts[np.searchsorted(speakers, dealt)] > 1]
    if len(dealt) < 2 * FOLDS:
        return AMOUNT_WITHOUT_VALIDATION, ScoringMode.TEXTBOOK

    def fold_costs(fold: int) -> list[list[float]]:
        held_out = np.isin(labels, dealt[fold::FOLDS])
        plda = fit_plda(SpeakerStats.of(vectors[~held_out], labels[~held_out]))
        groups = _trial_groups(vectors[held_out], labels[held_out])
        candidates = (shrunk(plda, amount) for amount in AMOUNTS)
        return [[_min_cllr(Model(one, (), mode), groups) for mode in MODES] for one in candidates]

    folds = min(FOLDS, -(-ENOUGH_HELD_OUT_SPEAKERS * FOLDS // len(dealt)))
    costs = np.mean(list(parallel_map(fold_costs, range(folds))), axis=0)
    for amount, by_mode in zip(AMOUNTS, costs, strict=True):
        log.debug("shrinkage %g: held-out minCllr %.4f textbook, %.4f rescaled", amount, *by_mode)
    textbook, rescaled = costs.min(axis=0)
    mode = int(rescaled < (1 - LEAST_RESCALING_GAIN) * textbook - TIE)
    # On a tie, as when every amount separates all speakers, the plainer model is the safer one.
    best = np.flatnonzero(costs[:, mode] <= costs[:, mode].min() + TIE)
    return AMOUNTS[int(best[-1])], MODES[mode]


def _trial_groups(vectors: Floats, labels: Ints) -> list[tuple[Floats, Ints]]:
    """A few vectors of each speaker, in groups within which every pair is a trial."""
    speakers, indices = np.unique(labels, return_inverse=True)
    order = np.lexsort((vectors[:, 0], indices))
    place = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    step = -(-np.bincount(indices) // VECTORS_SCORED_A_SPEAKER)
    rows = order[place % step[indices[order]] == 0]
    num_groups = max(1, min(len(rows) // VECTORS_A_SCORE_BLOCK, len(speakers) // 2))
    firsts = vectors[order[place == 0], 0]
    group = np.argsort(np.argsort(firsts))[indices[rows]] % num_groups
    return [(vectors[rows[group == g]], labels[rows[group == g]]) for g in range(num_groups)]


def _min_cllr(model: Model, groups: list[tuple[Floats, Ints]]) -> float:
    scores, is_target = [], []
    for vectors, labels in groups:
        factors = plda_factors(model, vectors)
        first, second = np.triu_indices(len(labels), 1)
        scores.append(factors.scores(factors)[first, second])
        is_target.append(labels[first] == labels[second])
    return Roc.from_scores(np.concatenate(scores), np.concatenate(is_target)).min_cllr
