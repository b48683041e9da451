"""Calibrating an adapted model on pseudo-speakers that it has not seen.

The model's scores of its own pool are too good. So the pseudo-speakers are dealt into folds, and
each fold is scored with covariances from the others.
"""

from dataclasses import replace

import numpy as np

from daadapt.adapt.estimate import Fit, Sample
from daadapt.adapt.pool import Pool, places_in_clusters
from daadapt.adapt.settings import Settings
from daadapt.arrays import Floats, Ints
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model
from daadapt.calibration.held_out import fit_held_out
from daadapt.threads import parallel_map


def calibrated(fit: Fit, pool: Pool, sample: Sample, settings: Settings) -> Model:
    """Raises DaadaptError if the pseudo-speakers are too few to calibrate on."""
    labels = sample.draws[-1]
    is_scored = places_in_clusters(labels) < settings.scored_a_speaker
    folds = min(settings.folds, max(1, (labels.max() + 1) // 2))
    # Each fold of a large pool is a small part of it.
    stride = max(folds, int(np.count_nonzero(is_scored)) // settings.scored_a_fold)
    freedom = len(pool) - labels.max() - 1

    def held_out_scores(fold: int) -> tuple[Floats, Ints]:
        inside = labels % stride == fold
        model = fit.model
        if fit.blend.weight and folds > 1:
            own = pool.subset(np.flatnonzero(inside))
            offset, rest = own.mean - pool.mean, len(pool) - len(own)
            second_moment = own.cov + np.outer(offset, offset) * len(pool) / rest
            total_cov = (len(pool) * pool.cov - len(own) * second_moment) / rest
            own_freedom = len(own) - len(np.unique(labels[inside]))
            own_scatter = own_freedom * own.within_cov([labels[inside]])
            scatter = freedom * whole_within_cov - own_scatter
            within_cov = scatter / max(freedom - own_freedom, 1)
            model = replace(model, plda=fit.blend(total_cov, within_cov, sample.labels))
        scored = inside & is_scored
        factors = plda_factors(model, sample.vectors[sample.rows[scored]], np.float32)
        return factors.scores(factors), labels[scored]

    whole_within_cov = pool.within_cov([labels])
    calibration, thresholds = fit_held_out(
        parallel_map(held_out_scores, range(folds)), settings.prior
    )
    return replace(fit.model, calibration=calibration, thresholds=thresholds)
