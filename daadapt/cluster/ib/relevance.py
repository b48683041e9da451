"""The information bottleneck's relevance variables (Dey et al. 2016, 4.2)."""

import math
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats, Ints, working_dtype
from daadapt.backend.model import Model
from daadapt.cluster.settings import Bottleneck, Relevance, Similarity, SoftmaxSign
from daadapt.cluster.similarity import similarity_factors
from daadapt.errors import DaadaptError
from daadapt.order import value_order

LEAST_VALUE = 1e-20  # stands for 0, so that logarithms and ratios need no special case


@dataclass(frozen=True, eq=False)
class RelevanceRows:
    """Each item's distribution over the relevance variable, made on demand.

    The items stand in an order that their values decide; item i is the input's `order[i]`.
    """

    order: Ints
    points: Floats  # unit vectors, or zeroth-order statistics if there is no `sharpness`
    sharpness: float | None  # multiplies the cosines in the softmax

    def __len__(self) -> int:
        return len(self.points)

    @property
    def width(self) -> int:
        return self.points.shape[1] if self.sharpness is None else len(self)

    def __getitem__(self, items: slice | Ints) -> Floats:
        """The distributions, each scaled to a mean of 1, where its logarithms are most precise."""
        if self.sharpness is None:
            rows = self.points[items].copy()
        else:
            rows = self.points[items] @ self.points.T
            rows *= self.sharpness
            rows -= rows.max(axis=1, keepdims=True)
            np.exp(np.maximum(rows, math.log(LEAST_VALUE), out=rows), out=rows)
        rows /= rows.mean(axis=1, keepdims=True)
        return np.maximum(rows, LEAST_VALUE, out=rows)

    def directions(self) -> Floats:
        """The input's vectors as the silhouette sees them."""
        points = self.points[np.argsort(self.order)]
        if self.sharpness is not None:
            return points
        roots: Floats = np.sqrt(points)
        roots -= roots.mean(axis=0, dtype=np.float64)
        return roots


def relevance_rows(options: Bottleneck, model: Model | None, vectors: Floats) -> RelevanceRows:
    has_plda = model is not None and not model.is_cosine
    relevance = Relevance(options.relevance or ("plda-vector" if has_plda else "cosine"))
    if relevance is not Relevance.ZEROTH:
        order = value_order(vectors)
        points = similarity_factors(Similarity(relevance.value), model, vectors[order]).u
        # The sign is that of the distance, which is 1 - cosine.
        sign = 1 if SoftmaxSign(options.softmax_sign) is SoftmaxSign.NEGATIVE else -1
        return RelevanceRows(order, points, sign / options.temperature)
    totals = vectors.sum(axis=1, keepdims=True, dtype=np.float64)
    if model or vectors.min() < 0 or not totals.all():
        raise DaadaptError(
            "zeroth-order relevance takes no model, and vectors of counts or posteriors, which "
            "are never negative or all zero; for embeddings, use cosine or plda-vector"
        )
    points = np.empty(vectors.shape, working_dtype(len(vectors)))
    order = value_order(np.divide(vectors, totals, out=points))
    return RelevanceRows(order, points[order], None)
