"""Calibrating an adapted model on pseudo-speakers that it has not seen.

The model's scores of its own pool are too good. So the pseudo-speakers are dealt into folds, and
each fold is scored with covariances from the others.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from daadapt.adapt.estimate import Fit, fit_covariances
from daadapt.adapt.pool import Pool, dealt, places_in_clusters, renumbered
from daadapt.adapt.recentring import Recentred
from daadapt.adapt.sample import Sample
from daadapt.adapt.settings import CrossFitting, Settings, Starting
from daadapt.adapt.speakers import Speakers
from daadapt.arrays import Floats, Ints, distinct
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model
from daadapt.calibration.held_out import HeldOut
from daadapt.errors import DaadaptError
from daadapt.threads import parallel_map


def tested_fit(
    recentred: Recentred, sample: Sample, settings: Settings
) -> tuple[Fit, HeldOut | None]:
    """The covariances, and their held-out scores if the pseudo-speakers are enough for that.

    Training chose a model's shrinkage. For cosine, held-out scores choose it. They favour the
    amount under which the clusters were found, so a smaller one that nearly ties with it wins.
    """
    fit = fit_covariances(recentred, sample, settings)
    held_out = _held_out(fit, recentred.pool, sample, settings.cross_fitting)
    # With channels, held-out pairs need not cross them as trials will, so they cannot judge.
    has_channels = fit.blend.nuisance.any() or fit.doubtful
    if not (held_out and fit.blend.weight and fit.model.is_isotropic) or has_channels:
        return fit, held_out
    least_cllr = held_out.cllr(held_out.calibration(0.5))
    for speakers in settings.cross_fitting.fewer_isotropic_speakers:
        if fit.blend.shrinkage(sample.labels) < settings.cross_fitting.slight_shrinkage:
            break
        blending = replace(settings.blending, isotropic_speakers=speakers)
        other_fit = fit_covariances(recentred, sample, replace(settings, blending=blending))
        other = _held_out(other_fit, recentred.pool, sample, settings.cross_fitting)
        if (
            not other
            or (cllr := other.cllr(other.calibration(0.5)))
            > settings.cross_fitting.tie * least_cllr
        ):
            break
        fit, held_out, least_cllr = other_fit, other, min(cllr, least_cllr)
    return fit, held_out


def calibrated(model: Model, held_out: HeldOut, speakers: Speakers, settings: Starting) -> Model:
    """Thresholds need only impostors, so they are given even where the targets are in doubt."""
    calibration = held_out.calibration()
    if not speakers.are_clear or speakers.may_be_recordings(held_out.cllr(calibration), settings):
        return replace(model, thresholds=held_out.thresholds())
    return replace(model, calibration=calibration, thresholds=held_out.thresholds(calibration))


def _held_out(fit: Fit, pool: Pool, sample: Sample, settings: CrossFitting) -> HeldOut | None:
    if not sample.trust:
        return None
    labels = sample.draws[-1]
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
        return factors.scores(factors), renumbered(labels[rows])

    with suppress(DaadaptError):  # too few pairs, or targets that score no higher than impostors
        held_out = HeldOut.of(parallel_map(held_out_scores, folds), are_clusters=True)
        held_out.calibration()
        return held_out
    return None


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
