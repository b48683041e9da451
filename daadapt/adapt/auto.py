"""Adaptation without labels or settings. docs/adaptation.md explains and measures each stage."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from daadapt.adapt.cross_fit import calibrated, tested_fit
from daadapt.adapt.hints import Hints
from daadapt.adapt.recentring import recentre
from daadapt.adapt.report import report
from daadapt.adapt.result import Adaptation
from daadapt.adapt.sample import Sample
from daadapt.adapt.settings import DEFAULT_SETTINGS, Settings
from daadapt.adapt.speakers import find_speakers
from daadapt.adapt.thinning import Thinned
from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.pool_record import PoolRecord
from daadapt.errors import DaadaptError
from daadapt.inputs import as_vectors

log = logging.getLogger(__name__)

MOST_LENGTH_RATIO = 3  # new domains changed the length by a factor of 1.5 at most


def adapt(model: Model, vectors: ArrayLike, settings: Settings = DEFAULT_SETTINGS) -> Model:
    """The model adapted to these raw vectors. Its notes record what was found."""
    return adaptation(model, as_vectors(vectors), settings=settings).model


def adaptation(
    model: Model,
    pool: Floats | Thinned,
    hints: Hints | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    seed: int = 0,
) -> Adaptation:
    vectors = pool.vectors if isinstance(pool, Thinned) else pool
    prior = _starting_point(model, vectors)
    random = np.random.default_rng(seed)
    speakers = find_speakers(prior, vectors, hints or Hints.of(len(vectors)), settings, random)
    if isinstance(pool, Thinned):
        log.info("clustered %d of the %d vectors", len(vectors), pool.count)
        speakers = pool.mirrored(speakers)
        vectors = speakers.utterances.vectors
    sample = Sample.of(speakers, settings)
    recentred = recentre(prior, sample, settings.weighing)
    fit, held_out = tested_fit(recentred, sample, settings)

    if model.is_adapted and not (recentred.weight or fit.blend.weight or fit.blend.nuisance.any()):
        log.info("the model already fits this pool, and stays as it is")
        adapted = model  # it may have seen this pool, which would spoil a new calibration
    else:
        # A map from another domain is still nearer than none, but its thresholds would mislead.
        adapted = replace(fit.model, calibration=model.calibration)
        if held_out:
            adapted = calibrated(fit.model, held_out, speakers, settings.starting)
        record = PoolRecord.of(adapted, vectors)
        record = replace(record, cov=recentred.pool.cov if fit.blend.weight else None)
        adapted = replace(adapted, pool=record)

    if adapted is model:
        result = Adaptation(model, {"method": "auto", "vectors": len(vectors)})
    else:
        result = Adaptation.of(adapted, report(speakers, sample, recentred, fit, adapted))
    if isinstance(pool, Thinned):
        return result
    found, of_input = speakers.found, speakers.utterances.of_input
    return replace(result, labels=found.labels[of_input], confidence=found.confidence[of_input])


def _starting_point(model: Model, vectors: Floats) -> Model:
    prior = model.linear().uncalibrated().as_plda(vectors.shape[1])
    prior.preprocess(vectors[:1])  # checks the dimension
    if not prior.chain:
        # Kaldi's model has no preprocessing, so the pool must have had the training vectors'.
        expected = prior.plda.mean @ prior.plda.mean + np.trace(prior.plda.total_cov)
        ratio = np.sqrt(np.vecdot(vectors, vectors).mean(dtype=np.float64) / expected)
        if not 1 / MOST_LENGTH_RATIO < ratio < MOST_LENGTH_RATIO:
            raise DaadaptError(
                f"the vectors are {ratio:.3g} times as long as this model expects, so they were "
                "scaled or length-normalised unlike its training vectors; prepare them as for "
                "scoring"
            )
    return prior
