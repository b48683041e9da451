"""Adaptation without labels or settings."""

from dataclasses import replace

import numpy as np

from daadapt.adapt.interpolation import DEFAULT_ALPHA, fit_in_domain, interpolate
from daadapt.arrays import Floats
from daadapt.cluster.average import average_linkage
from daadapt.cluster.stopping import best_silhouette
from daadapt.plda.factors import plda_factors
from daadapt.plda.model import Model
from daadapt.plda.statistics import SpeakerStats


def adapt(model: Model, vectors: Floats) -> Model:
    """Twice: cluster the raw in-domain vectors with the latest model, and interpolate."""
    adapted = model = model.recentred(vectors)
    preprocessed = model.preprocess(vectors)
    for _ in range(2):
        factors = plda_factors(adapted, vectors, np.float32)
        dendrogram = average_linkage(factors)
        labels = dendrogram.cut(best_silhouette(dendrogram, factors.u))
        in_domain = fit_in_domain(model.plda, SpeakerStats.of(preprocessed, labels))
        adapted = replace(model, plda=interpolate(model.plda, in_domain, DEFAULT_ALPHA))
    return adapted
