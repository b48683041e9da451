"""Pulling the covariances toward a multiple of the identity, by a cross-validated amount.

Full shrinkage scores almost as cosine does, so PLDA need not lose to it on neural embeddings.
The same held-out speakers decide on Kaldi's rescaling, which pays when noise has heavy tails.
"""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.backend.factors import Factors, cosine_factors, diagonal_factors, rescaled
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.calibration.held_out import HeldOut
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import Roc
from daadapt.plda.em import fit_plda, truncated
from daadapt.plda.settings import VALIDATION
from daadapt.plda.statistics import SpeakerStats
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

MODES = (ScoringMode.TEXTBOOK, ScoringMode.KALDI)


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


def held_out_folds(vectors: Floats, labels: Ints) -> list[Fold]:
    """Folds of vectors in the PLDA's space; none if the speakers are too few."""
    speakers, counts, sums = sum_by_label(vectors, labels)
    # Speakers are dealt into folds by their vectors' values, so names and order do not matter.
    order = np.argsort(sums[:, 0] / counts)
    is_repeated = counts[order] > 1
    dealt = speakers[order][is_repeated]
    if len(dealt) < 2 * VALIDATION.folds:
        return []
    num_folds = min(
        VALIDATION.folds,
        math.ceil(VALIDATION.enough_held_out_speakers * VALIDATION.folds / len(dealt)),
    )
    held_out = (dealt[fold :: VALIDATION.folds] for fold in range(num_folds))
    return list(parallel_map(partial(Fold.of, vectors, labels), held_out))


def cross_validate(folds: list[Fold]) -> tuple[float, ScoringMode]:
    """The shrinkage and scoring mode that best separate held-out speakers."""
    if not folds:
        return VALIDATION.amount_without_validation, ScoringMode.TEXTBOOK
    costs = np.empty((0, len(MODES)))
    for amount in VALIDATION.amounts:
        latest = np.mean(list(parallel_map(partial(Fold.costs, amount=amount), folds)), axis=0)
        log.debug("shrinkage %g: held-out minCllr %.4f textbook, %.4f rescaled", amount, *latest)
        costs = np.vstack([costs, latest])
        if np.all(latest > (1 + VALIDATION.clear_difference) * costs.min(axis=0) + VALIDATION.tie):
            break  # clearly past the minimum
    textbook, kaldi = costs.min(axis=0)
    mode = int(kaldi < (1 - VALIDATION.clear_difference) * textbook - VALIDATION.tie)
    # On a tie, as when every amount separates all speakers, the model with more shrinkage wins.
    best = np.flatnonzero(costs[:, mode] <= costs[:, mode].min() + VALIDATION.tie)
    cosine = np.mean([fold.cost(cosine_factors(fold.centred, np.float32)) for fold in folds])
    log.info("held-out minCllr %.4f, against %.4f for cosine", costs[best[-1], mode], cosine)
    return VALIDATION.amounts[int(best[-1])], MODES[mode]


def calibrated(model: Model, folds: list[Fold]) -> Model:
    """The model with a calibration from the folds' held-out speakers, if they are enough."""

    def groups(fold: Fold) -> list[tuple[Floats, Ints]]:
        plda = truncated(shrunk(fold.plda, model.shrinkage), model.plda.rank)
        z = rescaled(fold.centred @ plda.transform.T, plda.psi, model.scoring)
        factors = diagonal_factors(plda.psi, z, np.float32)
        return [
            (
                factors[rows].scores(factors[rows]),
                np.unique(fold.labels[rows], return_inverse=True)[1],
            )
            for rows, _ in fold.groups
        ]

    with suppress(DaadaptError):
        held_out = HeldOut.of(chain.from_iterable(parallel_map(groups, folds)))
        calibration = held_out.calibration()
        return replace(model, calibration=calibration, thresholds=held_out.thresholds(calibration))
    log.info("the speakers are too few to calibrate on")
    return model


@dataclass(frozen=True, eq=False)
class Fold:
    """A model of the other speakers, and held-out vectors in groups whose pairs are the trials."""

    plda: Plda
    centred: Floats
    labels: Ints
    groups: list[tuple[Ints, Bools]]  # rows of `centred`, and a mask that takes each pair once
    is_target: Bools

    @classmethod
    def of(cls, vectors: Floats, labels: Ints, held_out: Ints) -> Self:
        """`held_out` lists speakers, in the order in which they are dealt into groups."""
        is_held_out = np.isin(labels, held_out)
        stats = SpeakerStats.of(vectors[~is_held_out], labels[~is_held_out])
        plda = fit_plda(stats, passes=VALIDATION.num_em_iters)
        members = []
        for speaker in held_out:
            rows = np.flatnonzero(labels == speaker)
            step = math.ceil(len(rows) / VALIDATION.vectors_scored_a_speaker)
            members.append(rows[np.argsort(vectors[rows, 0])[::step]])
        rows = np.concatenate(members)
        num_groups = max(1, len(rows) // VALIDATION.vectors_a_group)
        group_of = np.repeat(np.arange(len(members)) % num_groups, [len(one) for one in members])
        groups: list[tuple[Ints, Bools]] = []
        is_target = []
        for group in range(num_groups):
            places = np.flatnonzero(group_of == group)
            pairs, names = places[:, None] < places, labels[rows[places]]
            groups.append((places, pairs))
            is_target.append((names[:, None] == names)[pairs])
        return cls(plda, vectors[rows] - plda.mean, labels[rows], groups, np.concatenate(is_target))

    def costs(self, amount: float) -> list[float]:
        """minCllr in each scoring mode."""
        plda = shrunk(self.plda, amount)
        z = self.centred @ plda.transform.T
        versions = (rescaled(z, plda.psi, mode) for mode in MODES)
        return [self.cost(diagonal_factors(plda.psi, one, np.float32)) for one in versions]

    def cost(self, factors: Factors) -> float:
        scores = [factors[rows].scores(factors[rows])[pairs] for rows, pairs in self.groups]
        return Roc.from_scores(np.concatenate(scores), self.is_target).min_cllr
