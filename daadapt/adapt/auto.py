"""Adaptation without labels or settings. docs/adaptation.md explains and measures each stage."""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daadapt.adapt.cross_fit import held_out_scores
from daadapt.adapt.fit import LENGTH_SAMPLE, Fit, Sample
from daadapt.adapt.mismatch import mean_weight
from daadapt.adapt.result import Adaptation
from daadapt.adapt.thinning import Thinned
from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.pool_record import PoolRecord
from daadapt.backend.preprocessing import LengthNormalise, Subtract
from daadapt.calibration.held_out import Evidence, HeldOut, speakers_needed
from daadapt.cluster.hints import Hints
from daadapt.cluster.pool import Pool, effective_speakers
from daadapt.cluster.speakers import Speakers, as_prior, find_speakers
from daadapt.errors import DaadaptError
from daadapt.inputs import as_vectors

log = logging.getLogger(__name__)

MOST_LENGTH_RATIO = 3  # new domains changed the length by a factor of 1.5 at most
EVEN_LENGTHS = 0.2  # their deviation over their mean; real extractors give 0 to 0.18


def adapt(model: Model, vectors: ArrayLike) -> Model:
    """The model adapted to these raw vectors. Its notes record what was found."""
    return adaptation(model, as_vectors(vectors)).model


def adaptation(
    model: Model, pool: Floats | Thinned, hints: Hints | None = None, seed: int = 0
) -> Adaptation:
    vectors = pool.vectors if isinstance(pool, Thinned) else pool
    start = prior = _checked_prior(model, vectors)
    known = hints or Hints.of(len(vectors))
    speakers = find_speakers(prior, vectors, known, seed)
    if isinstance(pool, Thinned):
        log.info("clustered %d of the %d vectors", len(vectors), pool.count)
        vectors = pool.mirrored(speakers)

    if hints is None and model.pool and model.pool.is_of(vectors):
        # Its scores of these vectors are too good, which would spoil new thresholds.
        log.info("the model was adapted to this very pool, and stays as it is")
        result = Adaptation(model, {"method": "auto", "vectors": len(vectors)})
    else:
        prior = _at_any_scale(prior, vectors, speakers)
        fit = Fit.of(prior, Sample.of(prior, vectors, speakers, known.domains))
        adapted, support = _with_thresholds(fit, speakers)
        adapted = replace(adapted, pool=PoolRecord.of(adapted, vectors))
        result = Adaptation.of(adapted, _report(speakers, fit, adapted, support))
    if isinstance(pool, Thinned):
        if pool.to_label is None:
            return result
        speakers = find_speakers(start, pool.to_label, seed=seed)
    return replace(result, labels=speakers.labels, confidence=speakers.confidence)


def _checked_prior(model: Model, vectors: Floats) -> Model:
    prior = as_prior(model, vectors.shape[1])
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


def _at_any_scale(prior: Model, vectors: Floats, speakers: Speakers) -> Model:
    """A new domain's mean has the pool's scale. Normalising first lets others have their own.

    Where lengths vary much, it would turn them into a feature.
    """
    if not (prior.chain and isinstance(prior.chain[0], Subtract)):
        return prior
    rows = speakers.rows[:LENGTH_SAMPLE]
    lengths = np.linalg.norm(vectors[rows], axis=1)
    pool, count = Pool.of(prior, vectors, rows), effective_speakers(speakers.likeliest)
    moved = mean_weight(prior, pool, count, speakers.are_clear)
    if moved < 0.5 or lengths.std() > EVEN_LENGTHS * lengths.mean():
        return prior
    return replace(prior, chain=(LengthNormalise(float(lengths.mean())), *prior.chain))


def _with_thresholds(fit: Fit, speakers: Speakers) -> tuple[Model, float]:
    """The model with what its held-out speakers support, and how many those are in effect.

    Thresholds need only impostors, so they are given even where the targets are in doubt.
    """
    model = fit.whole()
    groups, labels = held_out_scores(fit)
    support = effective_speakers(labels) if len(labels) else 0.0
    if support < speakers_needed(Evidence.rates[0]):
        return model, support
    with suppress(DaadaptError):  # too few pairs, or targets that score no higher than impostors
        held_out = HeldOut.of(groups, support)
        if not speakers.are_clear:
            return replace(model, thresholds=held_out.thresholds()), support
        calibration = held_out.calibration()
        model = replace(model, calibration=calibration, thresholds=held_out.thresholds(calibration))
    return model, support


def _report(speakers: Speakers, fit: Fit, adapted: Model, support: float) -> dict[str, Any]:
    """Figures, and a `summary` in plain sentences, which are also logged."""
    lines: list[str] = []

    def say(line: str, level: int = logging.INFO) -> None:
        lines.append(line)
        log.log(level, "%s", line)

    say(f"Found {speakers.count} pseudo-speakers among {len(speakers.place_of)} vectors.")
    say(f"Moved the mean {fit.mean_weight:.0%} of the way to the pool's.")
    say(f"Gave the pool's covariances a weight of {fit.blend.alpha:.2f}.")
    if (domains := int(fit.sample.domains.max()) + 1) > 1:
        say(f"Scores ignore the differences between the {domains} given domains.")
    if adapted.is_calibrated:
        say("Calibrated the scores on held-out pseudo-speakers.")
    elif adapted.thresholds:
        say(
            "The clusters may be look-alikes or recordings, so the scores are not calibrated.",
            logging.WARNING,
        )
    else:
        say("The pool gives no calibration and no thresholds.", logging.WARNING)
    for rate in Evidence.rates[:2]:
        if (more := round(speakers_needed(rate) - support + 0.5)) > 0:
            say(f"A threshold for {100 * rate:g}% false accepts takes about {more} more speakers.")
            break
    return {
        "method": "auto",
        "vectors": len(speakers.place_of),
        "clusters": speakers.count,
        "mean_weight": round(fit.mean_weight, 4),
        "alpha": round(fit.blend.alpha, 4),
        "summary": lines,
    }
