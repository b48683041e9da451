"""The one way from a clusterer's options, a model and raw vectors to a clustering.

clustering = cluster(Ahc(Linkage.WARD), model_for(model, vectors), vectors)
labels = clustering.labels(Stop().count(clustering))
"""

from collections.abc import Iterable, Mapping
from functools import cache, partial

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.calibration.histogram import Histogram
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.average.neighbours import Neighbours
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ib.collapse import refuse_collapse
from daadapt.cluster.likelihood import best_likelihood
from daadapt.cluster.settings import Ahc, Bottleneck, Linkage, Method, Similarity
from daadapt.cluster.silhouette import peak, silhouette_curve
from daadapt.cluster.similarity import chosen_similarity, is_adapted, similarity_factors
from daadapt.cluster.speaker_count import auto_count
from daadapt.cluster.stopping import Clustering, calibrated_count, count_at_nmi
from daadapt.cluster.ward import ward_linkage
from daadapt.errors import DaadaptError

__all__ = ["Ahc", "Bottleneck", "Linkage", "Method", "cluster", "cluster_by_linkage", "reopened"]


def cluster(method: Method, model: Model | None, vectors: Floats) -> Clustering:
    """The dendrogram of raw vectors and the rules that can stop it. `model` is used as it is."""
    if isinstance(method, Bottleneck):
        from daadapt.cluster.ib.bottleneck import cluster_by_bottleneck

        clustering = cluster_by_bottleneck(method, model, vectors)
    else:
        clustering = cluster_by_linkage(method, model, vectors)
    if model is None or model.is_cosine:
        return clustering
    return clustering.with_rules(
        likelihood=lambda: best_likelihood(clustering.dendrogram, model, vectors)
    )


def cluster_by_linkage(
    method: Ahc, model: Model | None, vectors: Floats, shares: Iterable[Neighbours] | None = None
) -> Clustering:
    """`shares` are the parts of a split search, for `average_linkage`."""
    similarity, linkage = chosen_similarity(method.similarity, model), Linkage(method.linkage)
    factors, is_llr = similarity_factors(similarity, model, vectors), similarity is Similarity.PLDA

    @cache
    def link() -> Dendrogram:
        if linkage is Linkage.AVERAGE:
            return average_linkage(factors, shares)
        if linkage is Linkage.WARD:
            return ward_linkage(with_length(factors.u))
        from daadapt.cluster.vector_average.linkage import vector_average_linkage

        return vector_average_linkage(*((model, vectors) if is_llr else (None, factors.u)))

    curve = cache(lambda: silhouette_curve(link(), factors.u))
    is_calibrated = is_llr and linkage is Linkage.AVERAGE and is_adapted(model)
    rules = {
        "auto": lambda: auto_count(link(), curve(), factors.u, vectors, is_calibrated),
        "silhouette": lambda: peak(curve()),
    }
    if linkage is not Linkage.WARD:
        rules["calibration"] = lambda: calibrated_count(link, Histogram.of_pairs(factors))
    return Clustering(link, rules, has_costs=linkage is Linkage.WARD)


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
