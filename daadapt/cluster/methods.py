"""The one way from a clusterer's options, a model and raw vectors to a clustering.

clustering = cluster(Ahc(Linkage.WARD), model.recentred(vectors), vectors)
labels = clustering.labels(Stop().count(clustering))
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

from daadapt.arrays import Floats
from daadapt.backend.factors import Factors
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.calibration import Histogram
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.average.neighbours import Neighbours
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ib.collapse import refuse_collapse
from daadapt.cluster.likelihood import best_likelihood
from daadapt.cluster.settings import Ahc, Bottleneck, Linkage, Method, Similarity
from daadapt.cluster.silhouette import best_silhouette
from daadapt.cluster.similarity import chosen_similarity, similarity_factors
from daadapt.cluster.stopping import Clustering, calibrated_count, count_at_nmi
from daadapt.errors import DaadaptError

__all__ = ["Ahc", "Bottleneck", "Linkage", "Method", "cluster", "cluster_factors", "reopened"]


def cluster(method: Method, model: Model | None, vectors: Floats) -> Clustering:
    """The dendrogram of raw vectors and the rules that can stop it. `model` is used as it is."""
    if isinstance(method, Bottleneck):
        from daadapt.cluster.ib.bottleneck import cluster_by_bottleneck

        clustering = cluster_by_bottleneck(method, model, vectors)
    else:
        clustering = _cluster_by_linkage(method, model, vectors)
    if model is None:
        return clustering
    return clustering.with_rules(
        likelihood=lambda: best_likelihood(clustering.dendrogram, model, vectors)
    )


def cluster_factors(factors: Factors, shares: Iterable[Neighbours] | None = None) -> Clustering:
    """`average_linkage` with its stopping rules."""
    return _with_rules(partial(average_linkage, factors, shares), factors)


def reopened(
    dendrogram: Dendrogram,
    counts: Mapping[str, int],
    has_costs: bool = False,
    method: Method | None = None,
) -> Clustering:
    """A saved clustering. Its rules repeat the saved `counts`, unless `method` needs no vectors."""
    rules = {rule: partial(int, count) for rule, count in counts.items()}
    finish = refuse_collapse if "nmi" in counts else None  # only the bottleneck has that rule
    clustering = Clustering(lambda: dendrogram, rules, finish, has_costs)
    if not isinstance(method, Bottleneck):
        return clustering
    if "nmi" not in counts:
        raise DaadaptError("cluster-ib did not make this dendrogram; cut it with cluster-ahc")
    return clustering.with_rules(nmi=partial(count_at_nmi, dendrogram, method.nmi_threshold))


def _with_rules(link: Callable[[], Dendrogram], factors: Factors) -> Clustering:
    """The stopping rules of a linkage whose merge scores are on these factors' scale."""
    link = cache(link)
    rules = {
        "silhouette": lambda: best_silhouette(link(), factors.u),
        "calibration": lambda: calibrated_count(link, Histogram.of_pairs(factors)),
    }
    return Clustering(link, rules)


def _cluster_by_linkage(method: Ahc, model: Model | None, vectors: Floats) -> Clustering:
    similarity = chosen_similarity(method.similarity, model)
    factors = similarity_factors(similarity, model, vectors)
    match Linkage(method.linkage):
        case Linkage.AVERAGE:
            return cluster_factors(factors)
        case Linkage.VECTOR_AVERAGE:
            from daadapt.cluster.vector_average.linkage import vector_average_linkage

            inputs = (model, vectors) if similarity is Similarity.PLDA else (None, factors.u)
            return _with_rules(partial(vector_average_linkage, *inputs), factors)
        case Linkage.WARD:
            from daadapt.cluster.ward import ward_linkage

            clustering = _with_rules(lambda: ward_linkage(with_length(factors.u)), factors)
            rules = {"silhouette": clustering.rules["silhouette"]}
            return replace(clustering, rules=rules, has_costs=True)
