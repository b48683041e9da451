"""Adaptation from speaker labels, true or clustered (Garcia-Romero et al. 2014, equation 2)."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daadapt.adapt.options import Options
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model, Plda
from daadapt.cluster.silhouette import silhouettes
from daadapt.plda.em import fit_plda
from daadapt.plda.statistics import SpeakerStats

log = logging.getLogger(__name__)


def interpolate(out_of_domain: Plda, in_domain: Plda, alpha: float) -> Plda:
    """Each covariance is alpha in-domain + (1 - alpha) out-of-domain; the mean is in-domain."""
    return Plda.from_covariances(
        in_domain.mean,
        alpha * in_domain.between_cov + (1 - alpha) * out_of_domain.between_cov,
        alpha * in_domain.within_cov + (1 - alpha) * out_of_domain.within_cov,
    )


def fit_in_domain(out_of_domain: Plda, stats: SpeakerStats) -> Plda:
    """A PLDA of the same kind, two-covariance or simplified, from in-domain statistics."""
    simplified = out_of_domain.rank < out_of_domain.dim
    return fit_plda(stats, out_of_domain.rank if simplified else None, start=out_of_domain)


def adapt_with_labels(
    model: Model, vectors: Floats, labels: Ints, alpha: float = Options.alpha
) -> Model:
    """Recentre on the raw in-domain vectors, estimate a PLDA from their labels, and interpolate."""
    model = model.recentred(vectors)
    labelled = labels >= 0
    if not labelled.all():
        log.warning("%d vectors have no label and count only for the mean", np.sum(~labelled))
    stats = SpeakerStats.of(model.preprocess(vectors[labelled]), labels[labelled])
    return replace(model, plda=interpolate(model.plda, fit_in_domain(model.plda, stats), alpha))


def adapt_by_clustering(
    model: Model,
    vectors: Floats,
    cluster: Callable[[Model], Ints],
    alpha: float = Options.alpha,
    most_rounds: int = 1,
) -> Model:
    """The papers' system, repeated: each round clusters with the model that the last one made.

    A model's own scores always favour the clusters that it was estimated from. So a round is kept
    only if its clusters have a higher silhouette among the preprocessed vectors, which are fixed.
    """
    adapted = model = model.recentred(vectors)
    points, best = model.preprocess(vectors), -np.inf
    for number in range(1, most_rounds + 1):
        labels = cluster(adapted)
        stats = SpeakerStats.of(points, labels)
        log.info("round %d: %d clusters", number, stats.num_speakers)
        if most_rounds > 1:
            silhouette = float(silhouettes(points - stats.centre, labels).mean())
            if silhouette <= best:
                log.info("its silhouette, %.4f, is no better; keeping the round before", silhouette)
                break
            best = silhouette
        in_domain = fit_in_domain(model.plda, stats)
        adapted = replace(model, plda=interpolate(model.plda, in_domain, alpha))
    return adapted
