"""The one way from a clusterer's options, a model and raw vectors to a clustering."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CHECKED_ROWS, CheckedCalibration, check_square
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.average.neighbours import Neighbours
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.ib.collapse import refuse_collapse
from daadapt.cluster.likelihood import best_likelihood
from daadapt.cluster.settings import Ahc, Bottleneck, Linkage, Method, Similarity
from daadapt.cluster.silhouette import peak, silhouette_curve
from daadapt.cluster.similarity import (
    chosen_similarity,
    model_for,
    similarity_factors,
)
from daadapt.cluster.speaker_count import auto_count
from daadapt.cluster.stopping import Clustering, calibrated_count, count_at_nmi
from daadapt.cluster.ward import ward_linkage
from daadapt.errors import DaadaptError
from daadapt.inputs import as_vectors
from daadapt.options import OptionError
from daadapt.order import value_order

__all__ = [
    "Ahc",
    "Bottleneck",
    "Linkage",
    "Method",
    "cluster",
    "cluster_with",
    "prepared",
    "reopened",
]


def cluster(
    method: Method, model: Model | None, vectors: ArrayLike, calibration: Calibration | None = None
) -> Clustering:
    """The dendrogram of (N, D) raw vectors and the rules that can stop it, as the verbs make it.

    `calibration` is the one whose threshold will stop it, if any.
    """
    vectors = as_vectors(vectors)
    model, origin = prepared(method, model, vectors, calibration)
    return replace(cluster_with(method, model, vectors), origin=origin)


def prepared(
    method: Method, model: Model | None, vectors: Floats, calibration: Calibration | None = None
) -> tuple[Model | None, Origin | None]:
    """The model to cluster these vectors with, and the origin of the merge scores.

    A calibration that was learned on other scores is refused.
    """
    # A calibration that names its model holds only for that model's own mean.
    keeps_mean = isinstance(calibration, CheckedCalibration) and calibration.origin
    used = model if keeps_mean or model is None else model_for(model, vectors)
    if isinstance(method, Bottleneck):
        return used, None
    origin, similarity = Origin.of(model), chosen_similarity(method.similarity, model)
    if similarity is not chosen_similarity(None, model):
        origin = origin.changed(f"--similarity {similarity}")
    if calibration:
        sample = similarity_factors(similarity, used, vectors[value_order(vectors)[:CHECKED_ROWS]])
        check_square(calibration, origin, sample.scores(sample))
    return used, origin


def cluster_with(method: Method, model: Model | None, vectors: Floats) -> Clustering:
    """As `cluster`, but the model is used as it is, without recentring."""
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
        from daadapt.cluster.vector_average import vector_average_linkage

        return vector_average_linkage(*((model, vectors) if is_llr else (None, factors.u)))

    rules = {
        "auto": lambda: auto_count(link(), model, vectors, vectors),
        "silhouette": lambda: peak(silhouette_curve(link(), factors.u)),
    }
    if linkage is not Linkage.WARD:
        rules["calibration"] = lambda: calibrated_count(link, Histogram.of_pairs(factors))
    return Clustering(len(vectors), link, rules, has_costs=linkage is Linkage.WARD)


def reopened(
    dendrogram: Dendrogram,
    counts: Mapping[str, int],
    has_costs: bool = False,
    method: Method | None = None,
    origin: Origin | None = None,
    calibration: Calibration | None = None,
) -> Clustering:
    """A saved clustering. Its rules repeat the saved `counts`, unless `method` needs no vectors."""
    if calibration and has_costs:
        raise OptionError("--calibration does not apply to a dendrogram that merges by a cost")
    check_square(calibration, origin, np.empty((0, 0)))  # only the origin is left to check
    rules = {rule: partial(int, count) for rule, count in counts.items()}
    finish = refuse_collapse if "nmi" in counts else None  # only the bottleneck has that rule
    clustering = Clustering(dendrogram.num_items, lambda: dendrogram, rules, finish, has_costs)
    if not isinstance(method, Bottleneck):
        return clustering
    if "nmi" not in counts:
        raise DaadaptError("cluster-ib did not make this dendrogram; cut it with cluster-ahc")
    return clustering.with_rules(nmi=partial(count_at_nmi, dendrogram, method.nmi_threshold))
