"""The one way from a clusterer's options, a model and raw vectors to a clustering.

clustering = cluster(Ahc(Linkage.WARD), model.recentred(vectors), vectors)
labels = clustering.labels(Stop().count(clustering))
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeAlias

from daadapt.arrays import Floats
from daadapt.backend.factors import Factors
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.calibration import Histogram
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.average.scan import Neighbours
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ib.relevance import Bottleneck
from daadapt.cluster.similarity import Similarity, chosen_similarity, similarity_factors
from daadapt.cluster.stopping import Clustering, best_silhouette, calibrated_count

__all__ = ["Ahc", "Bottleneck", "Linkage", "Method", "cluster", "cluster_factors"]


class Linkage(StrEnum):
    AVERAGE = "average"  # score averaging (Garcia-Romero et al. 2014, section 3.1.2)
    VECTOR_AVERAGE = "vector-average"  # i-vector averaging (the same, section 3.1.1)
    WARD = "ward"  # on the similarity's u, at unit length


@dataclass(frozen=True)
class Ahc:
    linkage: Linkage = Linkage.AVERAGE
    similarity: Similarity | None = None  # None for the LLR if there is a model, else the cosine


Method: TypeAlias = Ahc | Bottleneck


def cluster(method: Method, model: Model | None, vectors: Floats) -> Clustering:
    """The dendrogram of raw vectors and the rules that can stop it. `model` is used as it is."""
    if isinstance(method, Bottleneck):
        from daadapt.cluster.ib.bottleneck import cluster_by_bottleneck

        clustering = cluster_by_bottleneck(method, model, vectors)
    else:
        clustering = _cluster_by_linkage(method, model, vectors)
    if model is None:
        return clustering

    def most_likely() -> int:
        from daadapt.cluster.likelihood import best_likelihood

        return best_likelihood(clustering.dendrogram, model, vectors)

    return replace(clustering, rules={**clustering.rules, "likelihood": most_likely})


def cluster_factors(factors: Factors, scans: Iterable[Neighbours] | None = None) -> Clustering:
    """`average_linkage` with its stopping rules."""
    return _with_rules(average_linkage(factors, scans), factors)


def _with_rules(dendrogram: Dendrogram, factors: Factors) -> Clustering:
    """The stopping rules of a dendrogram whose merge scores are on these factors' scale."""
    rules = {
        "silhouette": lambda: best_silhouette(dendrogram, factors.u),
        "calibration": lambda: calibrated_count(dendrogram, Histogram.of_pairs(factors)),
    }
    return Clustering(dendrogram, rules)


def _cluster_by_linkage(method: Ahc, model: Model | None, vectors: Floats) -> Clustering:
    similarity = chosen_similarity(method.similarity, model)
    factors = similarity_factors(similarity, model, vectors)
    match Linkage(method.linkage):
        case Linkage.AVERAGE:
            return cluster_factors(factors)
        case Linkage.VECTOR_AVERAGE:
            from daadapt.cluster.vector_average.linkage import vector_average_linkage

            inputs = (model, vectors) if similarity is Similarity.PLDA else (None, factors.u)
            return _with_rules(vector_average_linkage(*inputs), factors)
        case Linkage.WARD:
            from daadapt.cluster.ward import ward_linkage

            tree = ward_linkage(with_length(factors.u))
            rules = {"silhouette": lambda: best_silhouette(tree, factors.u)}
            return Clustering(tree, rules, has_costs=True)
