"""The one way from a clusterer's options, a model and raw vectors to a clustering.

    clustering = cluster(Ahc(Linkage.WARD), model.recentred(vectors), vectors)
    labels = clustering.labels(Stop().count(clustering))

Each algorithm is imported only when it is used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, TypeAlias

from daadapt.arrays import Floats
from daadapt.cluster.average import average_linkage
from daadapt.cluster.ib.relevance import Bottleneck
from daadapt.cluster.similarity import Similarity, similarity_factors, with_rules
from daadapt.cluster.stopping import Clustering, best_silhouette
from daadapt.plda.model import Model
from daadapt.plda.preprocessing import with_length

__all__ = ["Ahc", "Bottleneck", "Linkage", "Method", "cluster", "method_from"]


class Linkage(StrEnum):
    AVERAGE = "average"  # score averaging (Garcia-Romero et al. 2014, section 3.1.2)
    VECTOR_AVERAGE = "vector-average"  # i-vector averaging (the same, section 3.1.1)
    WARD = "ward"  # on the similarity's u, at unit length


@dataclass(frozen=True)
class Ahc:
    linkage: Linkage = Linkage.AVERAGE
    similarity: Similarity | None = None  # None for the LLR if there is a model, else the cosine


Method: TypeAlias = Ahc | Bottleneck


def method_from(options: Mapping[str, Any]) -> Method:
    """The method that the parsed options of `cluster-ahc` or `cluster-ib` describe."""
    kind = Bottleneck if "relevance" in options else Ahc
    return kind(**{f.name: options[f.name] for f in fields(kind) if f.name in options})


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


def _cluster_by_linkage(method: Ahc, model: Model | None, vectors: Floats) -> Clustering:
    similarity = Similarity(method.similarity or ("plda" if model else "cosine"))
    factors = similarity_factors(similarity, model, vectors)
    match Linkage(method.linkage):
        case Linkage.AVERAGE:
            return with_rules(average_linkage(factors), factors)
        case Linkage.VECTOR_AVERAGE:
            from daadapt.cluster.vector_average import vector_average_linkage

            inputs = (model, vectors) if similarity is Similarity.PLDA else (None, factors.u)
            return with_rules(vector_average_linkage(*inputs), factors)
        case Linkage.WARD:
            from daadapt.cluster.ward import ward_linkage

            tree = ward_linkage(with_length(factors.u))
            # Its merge scores are not the pairs' scores, so their calibration says nothing.
            return Clustering(tree, {"silhouette": lambda: best_silhouette(tree, factors.u)})
