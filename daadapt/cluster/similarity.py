"""The similarities that average linkage can use, and the rules that can stop it."""

from collections.abc import Iterable
from enum import StrEnum

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats, blocks
from daadapt.calibration import Histogram
from daadapt.cluster.average import average_linkage, working_dtype
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.scan import Neighbours
from daadapt.cluster.stopping import Clustering, best_silhouette, calibrated_count
from daadapt.errors import DaadaptError
from daadapt.plda.factors import ROWS_PER_BLOCK, Factors, cosine_factors, plda_factors, plda_vectors
from daadapt.plda.model import Model


class Similarity(StrEnum):
    PLDA = "plda"  # the model's LLR (Garcia-Romero et al. 2014)
    COSINE = "cosine"  # of the vectors, after a model's preprocessing (Dey et al. 2016, system 1)
    PLDA_VECTOR = "plda-vector"  # the cosine of the speaker factors (Dey et al. 2016, system 2)


def similarity_factors(similarity: Similarity, model: Model | None, vectors: Floats) -> Factors:
    """The factors of raw vectors, in the precision that average linkage will use."""
    dtype = working_dtype(len(vectors))
    if similarity is Similarity.COSINE:
        return cosine_factors(_preprocessed(model, vectors, dtype) if model else vectors, dtype)
    if model is None:
        raise DaadaptError(f"the similarity {similarity} needs a model; give one, or use cosine")
    if similarity is Similarity.PLDA:
        return plda_factors(model, vectors, dtype)
    return cosine_factors(plda_vectors(model, vectors, dtype), dtype)


def cluster_factors(factors: Factors, scans: Iterable[Neighbours] | None = None) -> Clustering:
    """`average_linkage` with its stopping rules."""
    return with_rules(average_linkage(factors, scans), factors)


def with_rules(dendrogram: Dendrogram, factors: Factors) -> Clustering:
    """The stopping rules of a dendrogram whose merge scores are on these factors' scale."""
    rules = {
        "silhouette": lambda: best_silhouette(dendrogram, factors.u),
        "calibration": lambda: calibrated_count(dendrogram, Histogram.of_pairs(factors)),
    }
    return Clustering(dendrogram, rules)


def _preprocessed(model: Model, vectors: Floats, dtype: DTypeLike) -> Floats:
    """Block by block, since the chain works in float64."""
    result = np.empty((len(vectors), model.plda.dim), dtype)
    for block in blocks(len(vectors), ROWS_PER_BLOCK):
        result[block] = model.preprocess(vectors[block])
    return result
