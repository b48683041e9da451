"""Calibration without labels, of any system's scores: `adapt`'s pseudo-speakers are the key."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daadapt.adapt.pseudo_key import PseudoKey
from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, distinct
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.backend.normalisation import CohortStats, normalise_trials
from daadapt.backend.preprocessing import with_length
from daadapt.backend.scorer import score_blocks
from daadapt.backend.sides import Side
from daadapt.calibration.held_out import HeldOut
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.mixture import (
    DegenerateFitError,
    Mixture,
    MixtureFit,
    fit_tied_gaussians,
    require_speakers,
)
from daadapt.calibration.origin import Origin, is_calibrated_on
from daadapt.calibration.record import Extent
from daadapt.calibration.square import (
    PairScores,
    Recovery,
    SquareScores,
    implied_points,
    is_own_cohort,
    off_diagonal,
)
from daadapt.cluster.pool import effective_speakers, renumbered
from daadapt.errors import DaadaptError
from daadapt.inputs import as_vectors
from daadapt.order import value_order

log = logging.getLogger(__name__)

# The map is fitted to at most this many scores; more would only take longer.
MOST_ROWS, MOST_COLUMNS = 1000, 4000
COHORT_FOLDS = 10  # groups of pseudo-speakers, each left out of the cohort in turn
SAME_VECTOR_COSINE = 0.999
REMEDY = (
    "give --key, or in-domain vectors and --model, or the matrix of one in-domain set against "
    "itself"
)


@dataclass(frozen=True)
class Learned:
    calibration: Calibration
    extent: Extent | None
    notes: dict[str, Any]


def calibrate_vectors(
    model: Model,
    vectors: ArrayLike,
    cohort: Floats | None = None,
    cohort_top: int | None = None,
    prior: float = 0.5,
) -> Learned:
    """The map for this model's scores, after any S-norm, on vectors like these."""
    vectors = as_vectors(vectors)
    cohort = None if cohort is None else as_vectors(cohort, "the cohort")
    if cohort is None and is_calibrated_on(model, vectors):
        return _unchanged()
    vectors = vectors[value_order(vectors)]
    key = PseudoKey.of(model, vectors)

    def score(rows: Ints, columns: Ints) -> Floats:
        side = Side.of(model, vectors, rows=columns)
        scores = np.concatenate(list(score_blocks(model, side[: len(rows)], side)))
        if cohort is None:
            return scores
        members = np.isin(key.labels, key.labels[columns])
        in_cohort = _labels_by_value(cohort, vectors[members], key.labels[members])
        others = Side.of(model, cohort)
        stats = _foreign_stats(side, key.labels[columns], others, in_cohort, cohort_top)
        places = np.arange(len(columns))
        return normalise_trials(scores, stats, stats, places[: len(rows), None], places)

    return _from_pseudo_speakers(key, score, prior)


def calibrate_scores(
    pairs: PairScores, method: str = "auto", prior: float = 0.5, origin: Origin | None = None
) -> Learned:
    """By tied Gaussians or, where a square matrix has another shape, by pseudo-speakers."""
    if origin and origin.is_calibrated and method != "tied-gaussians":
        return _unchanged()
    can_cluster = pairs.square is not None and method != "tied-gaussians"
    if method != "pseudo-speakers":
        histogram = Histogram.of(pairs.blocks)
        try:
            fit = fit_tied_gaussians(histogram)
            require_speakers(fit, histogram.total, pairs.utterances)
        except DegenerateFitError as error:
            if not can_cluster:
                remedy = "use --method pseudo-speakers" if pairs.square else REMEDY
                raise DaadaptError(f"degenerate fit: {error}; {remedy}") from error
            log.debug("%s; using pseudo-speakers instead", error)
        else:
            if fit.is_gaussian or not can_cluster:
                return _from_mixture(fit, histogram)
    if pairs.square is None:
        raise DaadaptError(f"this is not a square matrix of a set against itself; {REMEDY}")
    return _from_square(pairs.square, prior, origin)


def _unchanged() -> Learned:
    log.info("`adapt` calibrated the model on these vectors, so its scores need no other map")
    return Learned(Calibration(1.0, 0.0), None, {"method": "the model's own calibration"})


def _from_mixture(fit: MixtureFit, histogram: Histogram) -> Learned:
    log.info("%s", fit)
    if fit.target_share > Mixture.most_target_share:
        log.warning("the map is right only if about that many of these pairs are targets")
    notes = {"target_share": fit.target_share, "separation": fit.separation}
    extent = Extent.of(histogram.quantiles(np.linspace(0, 1, min(histogram.total, 1000))))
    return Learned(fit.calibration, extent, {"method": "tied-gaussians", **notes})


def _from_square(square: SquareScores, prior: float, origin: Origin | None) -> Learned:
    order = square.shuffled()
    sample = square.part(order[: Recovery.landmarks], order)
    if not np.ptp(sample):
        raise DaadaptError("the scores are constant; check the step that made them")
    if (not origin or origin.cohort_top) and is_own_cohort(sample):
        raise DaadaptError(
            "the set seems to be its own cohort, so its scores are far lower than new speakers' "
            "will be; give its vectors instead, with --model, --cohort and --cohort-top"
        )
    key = PseudoKey.of(Model.cosine(), implied_points(sample))
    return _from_pseudo_speakers(
        key, lambda rows, columns: square.part(order[rows], order[columns]), prior
    )


def _from_pseudo_speakers(
    key: PseudoKey, score: Callable[[Ints, Ints], Floats], prior: float
) -> Learned:
    """The key's utterances are in a random order. `score`'s rows are its first columns."""
    columns = key.whole_clusters(MOST_COLUMNS)
    scores, labels = score(columns[:MOST_ROWS], columns), renumbered(key.labels[columns])
    held_out = HeldOut.of([(scores, labels)], effective_speakers(labels))
    calibration = held_out.calibration(prior)
    is_same = labels[: len(scores), None] == labels
    targets, nontargets = scores[is_same & off_diagonal(scores)], scores[~is_same]
    notes = {"method": "pseudo-speakers", "prior": prior, "clusters": int(key.labels.max()) + 1}
    return Learned(calibration, Extent.of(targets, nontargets), notes)


def _labels_by_value(wanted: Floats, vectors: Floats, labels: Ints) -> Ints:
    """The label of each wanted row that is among the vectors, but for rounding; else -1."""
    mean = vectors.mean(axis=0)
    known, found = with_length(vectors - mean), []
    for block in blocks(len(wanted), ROWS_PER_BLOCK):
        cosines = with_length(wanted[block] - mean) @ known.T
        is_known = cosines.max(axis=1) > SAME_VECTOR_COSINE
        found.append(np.where(is_known, labels[cosines.argmax(axis=1)], -1))
    return np.concatenate(found)


def _foreign_stats(
    side: Side, labels: Ints, cohort: Side, cohort_labels: Ints, top: int | None
) -> CohortStats:
    """Cohort statistics without each row's own speaker, whom a new speaker's cohort lacks too."""
    mean, deviation = np.empty((2, len(side)))
    for fold in distinct(labels % COHORT_FOLDS):
        rows = np.flatnonzero(labels % COHORT_FOLDS == fold)
        others = np.flatnonzero((cohort_labels < 0) | (cohort_labels % COHORT_FOLDS != fold))
        if len(others) < 2:
            raise DaadaptError("the cohort holds too few speakers; give a larger one")
        share = top and max(round(top * len(others) / len(cohort)), 2)
        stats = CohortStats.of(side.model, side[rows], cohort[others], share)
        mean[rows], deviation[rows] = stats.mean, stats.deviation
    return CohortStats(mean, deviation)
