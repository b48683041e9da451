"""From the options of `adapt` to a call of the library. Each method imports only what it needs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from daadapt.adapt import covariance
from daadapt.arrays import Ints
from daadapt.backend.model import Model
from daadapt.io.vectors import Vectors

COVARIANCE_METHODS: Mapping[str, Any] = {
    "aplda": covariance.aplda,
    "coral": covariance.coral,
    "coral+": covariance.coral_plus,
    "fda": covariance.fda,
}


def adapt_by(method: str, settings: Mapping[str, Any], model: Model, data: Vectors) -> Model:
    """`settings` holds the options that this method uses."""
    if method == "auto":
        from daadapt.adapt.auto import adapt

        return adapt(model, data.values)
    if method == "interpolate":
        adapted = _interpolated(settings, model, data)
    else:
        update = partial(COVARIANCE_METHODS[method], **settings)
        adapted = covariance.adapt_by_covariance(model, data.values, update)
    # A path is no fact about the model, and may be private.
    used = {key: value for key, value in settings.items() if value is not None and key != "labels"}
    notes = {"method": method, "vectors": len(data.ids), **used}
    return replace(adapted, notes={**model.notes, "adaptation": notes})


def _interpolated(settings: Mapping[str, Any], model: Model, data: Vectors) -> Model:
    from daadapt.adapt.interpolation import adapt_by_clustering, adapt_with_labels

    if settings["labels"]:
        from daadapt.io.labels import labels_for

        labels = labels_for(settings["labels"], data.ids)
        return adapt_with_labels(model, data.values, labels, settings["alpha"])

    from daadapt.cluster.methods import Ahc, Bottleneck, cluster
    from daadapt.cluster.stopping import Stop

    clusterer, similarity = settings["clusterer"], settings["similarity"]
    method = Bottleneck(relevance=similarity) if clusterer == "ib" else Ahc(clusterer, similarity)
    stop = Stop(settings["num_clusters"], settings["threshold"], settings.get("stop", Stop.rule))

    def pseudo_speakers(latest: Model) -> Ints:
        clustering = cluster(method, latest, data.values)
        return clustering.labels(stop.count(clustering))

    return adapt_by_clustering(
        model, data.values, pseudo_speakers, settings["alpha"], settings["rounds"]
    )
