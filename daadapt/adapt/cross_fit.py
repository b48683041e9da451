"""Calibrating an adapted model on pseudo-speakers that it has not seen.

The model's scores of its own pool are too good. So the pseudo-speakers are dealt into folds, and
each fold is scored with covariances from the others.
"""

from dataclasses import replace

import numpy as np

from daadapt.adapt.estimate import Fit
from daadapt.adapt.pool import Pool, dealt, numbered, places_in_clusters
from daadapt.adapt.sample import Sample
from daadapt.adapt.settings import Settings
from daadapt.adapt.speakers import Speakers
from daadapt.arrays import Floats, Ints, distinct
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model
from daadapt.calibration.held_out import HeldOut
from daadapt.threads import parallel_map


def calibrated(
    fit: Fit, pool: Pool, sample: Sample, speakers: Speakers, all_settings: Settings
) -> Model:
    """Raises DaadaptError if the pseudo-speakers are too few to calibrate on.

    Thresholds need only impostors, so they are given even where the targets are in doubt.
    """
    labels, settings = sample.draws[-1], all_settings.cross_fitting
    is_scored = places_in_clusters(labels) < settings.vectors_a_speaker
    # The folds of a large pool are small parts of it; those of a few speakers need three each.
    hands = max(settings.folds, int(np.count_nonzero(is_scored)) // settings.vectors_a_fold)
    fold_of = dealt(labels, max(1, min(hands, (int(labels.max()) + 1) // 3)))
    folds = distinct(fold_of)[: settings.folds]
    within_cov = pool.within_cov([labels])

    def held_out_scores(fold: int) -> tuple[Floats, Ints]:
        inside, model = fold_of == fold, fit.model
        if fit.blend.weight and len(folds) > 1:
            others = _covariances_without(pool, within_cov, labels, np.flatnonzero(inside))
            model = replace(model, plda=fit.blend(*others, sample.labels))
        rows = np.flatnonzero(inside & is_scored)[: 2 * settings.vectors_a_fold]
        factors = plda_factors(model, sample.vectors[sample.rows[rows]], np.float32)
        return factors.scores(factors), numbered(labels[rows])

    held_out = HeldOut.of(parallel_map(held_out_scores, folds), are_clusters=True)
    calibration = held_out.calibration()
    is_too_good = speakers.may_be_recordings(held_out.cllr(calibration), all_settings.starting)
    if is_too_good or not speakers.are_clear:
        return replace(fit.model, thresholds=held_out.thresholds())
    return replace(fit.model, calibration=calibration, thresholds=held_out.thresholds(calibration))


def _covariances_without(
    pool: Pool, within_cov: Floats, labels: Ints, rows: Ints
) -> tuple[Floats, Floats]:
    """The total and within-speaker covariances of the pool, less these rows of whole clusters."""
    own, rest = pool.subset(rows), len(pool) - len(rows)
    offset = own.mean - pool.mean
    own_scatter = len(own) * (own.cov + np.outer(offset, offset) * len(pool) / rest)
    freedom, own_freedom = (len(one) - len(np.unique(one)) for one in (labels, labels[rows]))
    scatter = freedom * within_cov - own_freedom * own.within_cov([labels[rows]])
    return (len(pool) * pool.cov - own_scatter) / rest, scatter / max(freedom - own_freedom, 1)
