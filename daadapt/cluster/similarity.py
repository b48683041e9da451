"""The similarities that average linkage can use."""

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import ROWS_PER_BLOCK, Floats, blocks, working_dtype
from daadapt.backend.factors import Factors, cosine_factors, plda_factors, plda_vectors
from daadapt.backend.model import Model
from daadapt.cluster.settings import Similarity
from daadapt.errors import DaadaptError


def chosen_similarity(name: str | None, model: Model | None) -> Similarity:
    """By default the LLR if there is a PLDA, and else the cosine."""
    return Similarity(name or ("plda" if model and not model.is_cosine else "cosine"))


def model_for(model: Model, vectors: Floats) -> Model:
    """The model recentred on the vectors, unless its mean is already that of their domain.

    An adapted model holds the domain's mean in its PLDA, so recentring would take it off twice.
    """
    if model.is_adapted:
        model.check_like_pool(vectors)
        return model
    return model if model.is_cosine else model.recentred(vectors)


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


def _preprocessed(model: Model, vectors: Floats, dtype: DTypeLike) -> Floats:
    """Block by block, since the chain works in float64."""
    result = np.empty((len(vectors), model.plda.dim or vectors.shape[1]), dtype)
    for block in blocks(len(vectors), ROWS_PER_BLOCK):
        result[block] = model.preprocess(vectors[block])
    return result
