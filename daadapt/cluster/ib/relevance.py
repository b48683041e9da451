"""The information bottleneck's options, and its relevance variables (Dey et al. 2016, 4.2)."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.cluster.average.linkage import working_dtype
from daadapt.cluster.similarity import Similarity, similarity_factors
from daadapt.errors import DaadaptError
from daadapt.order import value_order

LEAST_VALUE = 1e-20  # stands for 0, so that logarithms and ratios need no special case


class Relevance(StrEnum):
    ZEROTH = "zeroth"  # the UBM's Gaussians; the vectors are zeroth-order statistics (equation 7)
    COSINE = "cosine"  # all the vectors, through a softmax of their cosines (equation 8)
    PLDA_VECTOR = "plda-vector"  # the same, with the speaker factors (equation 9)


@dataclass(frozen=True)
class Bottleneck:
    """Equation 8 as printed is `softmax_sign="positive", temperature=1`."""

    relevance: Relevance | None = None  # None for PLDA-vectors if there is a model, else cosine
    beta: float = math.inf
    softmax_sign: str = "negative"  # of the cosine distance in the exponent
    temperature: float = 0.5
    nmi_threshold: float = 0.8
    refine_passes: int = 0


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
    relevance = Relevance(options.relevance or ("plda-vector" if model else "cosine"))
    if relevance is not Relevance.ZEROTH:
        order = value_order(vectors)
        points = similarity_factors(Similarity(relevance.value), model, vectors[order]).u
        sign = {"negative": 1, "positive": -1}[options.softmax_sign]  # distance = 1 - cosine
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
