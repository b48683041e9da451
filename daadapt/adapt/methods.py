"""From a method's name and options to an adaptation. Each method imports only what it needs."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from daadapt.adapt import covariance
from daadapt.adapt.options import (
    CLUSTERING_OPTIONS,
    OPTIONS_OF_METHOD,
    Options,
    check_adapt_options,
    implied_method,
)
from daadapt.adapt.result import Adaptation
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.inputs import as_labels, as_vectors

if TYPE_CHECKING:
    from daadapt.adapt.thinning import Thinned

COVARIANCE_METHODS: dict[str, Any] = {
    "aplda": covariance.aplda,
    "coral": covariance.coral,
    "coral+": covariance.coral_plus,
    "fda": covariance.fda,
    "mean": covariance.mean_only,
}


def adapt_by(
    model: Model, pool: ArrayLike | Thinned, method: str | None = None, **given: Any
) -> Adaptation:
    """Adapts as `daadapt adapt` does with these options. An option that is None is not given."""
    given = {name: value for name, value in given.items() if value is not None}
    check_adapt_options(method, given)
    implied = implied_method(given)
    if (method or implied) == "auto" and given.keys() <= {"seed"}:
        from daadapt.adapt.auto import adaptation
        from daadapt.adapt.thinning import Thinned, thinned_for_labels

        if not isinstance(pool, Thinned):
            pool = thinned_for_labels(model, as_vectors(pool, "the pool"))
        return adaptation(model, pool, **given)
    vectors = as_vectors(cast(ArrayLike, pool), "the pool")
    labels, groups, domains = (
        as_labels(given.pop(name), len(vectors), name) if name in given else None
        for name in ("labels", "same_speaker", "domains")
    )
    method, options = method or implied, Options(**given)
    if method == "auto":
        from daadapt.adapt.auto import adaptation
        from daadapt.cluster.hints import Hints

        hints = Hints.of(len(vectors), labels, groups, domains)
        return adaptation(model, vectors, hints, seed=options.seed)

    unused = {"labels"}
    if labels is not None:
        unused.update(CLUSTERING_OPTIONS)
    if options.num_clusters or options.threshold is not None:
        unused.add("stop")
    used = {
        name: value
        for name in OPTIONS_OF_METHOD[method]
        if name not in unused and (value := getattr(options, name)) is not None
    }
    plda_model = replace(model.uncalibrated(), pool=None).as_plda(vectors.shape[1])
    if method == "mean" and model.is_cosine:
        model.preprocess(vectors[:1])  # checks the dimension
        adapted = Model.cosine(vectors.mean(axis=0, dtype=float))
    elif method == "interpolate":
        adapted = _interpolated(plda_model, vectors, labels, options)
    else:
        update = partial(COVARIANCE_METHODS[method], **used)
        adapted = covariance.adapt_by_covariance(plda_model, vectors, update)
    report = {"method": method, "vectors": len(vectors), **used}
    if labels is not None and labels.min() >= 0:
        return Adaptation.of(adapted, report, labels, np.ones(len(labels)))
    return Adaptation.of(adapted, report)


def _interpolated(model: Model, vectors: Floats, labels: Ints | None, options: Options) -> Model:
    from daadapt.adapt.interpolation import adapt_by_clustering, adapt_with_labels
    from daadapt.cluster.methods import Ahc, Bottleneck, cluster
    from daadapt.cluster.stopping import Stop

    if labels is not None:
        return adapt_with_labels(model, vectors, labels, options.alpha)
    clusterer: Any = options.clusterer
    similarity: Any = options.similarity
    method = Bottleneck(relevance=similarity) if clusterer == "ib" else Ahc(clusterer, similarity)
    stop = Stop(options.num_clusters, options.threshold, options.stop)

    def pseudo_speakers(latest: Model) -> Ints:
        clustering = cluster(method, latest, vectors)
        return clustering.labels(stop.count(clustering))

    return adapt_by_clustering(model, vectors, pseudo_speakers, options.alpha, options.rounds)
