"""Clustering each recording on its own, as Kaldi's agglomerative-cluster does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats, Ints
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.cluster.methods import cluster_with, prepared
from daadapt.cluster.settings import Ahc
from daadapt.cluster.stopping import Clustering, Stop
from daadapt.errors import DaadaptError, blaming
from daadapt.inputs import Names, as_labels, as_vectors


@dataclass(frozen=True)
class Recordings:
    """Where to stop in each recording: at its own count, if there are `counts`, or else at `stop`.

    Kaldi's recipes always pass its two limits, so those fail only where they would act.
    """

    stop: Stop
    counts: Mapping[str, int] | None = None
    max_spk_fraction: float = 1.0
    first_pass_max_utterances: int | None = None

    def labels(self, name: str, clustering: Clustering) -> Ints:
        """The clusters of one recording, from 0, in the order that Kaldi numbers them."""
        size = clustering.size
        if self.first_pass_max_utterances and size > self.first_pass_max_utterances:
            raise DaadaptError(
                f"{name} has {size} utterances, which Kaldi would cluster approximately, in two "
                "passes; daadapt is always exact, so remove --first-pass-max-utterances"
            )
        count = self.stop.num_clusters
        # One short recording must not fail the whole job.
        stop = replace(self.stop, min_clusters=min(self.stop.min_clusters, size))
        if self.counts is not None:
            if name not in self.counts:
                raise DaadaptError(
                    f"--reco2num-spk has {len(self.counts)} counts, but not for {name!r}"
                )
            count = self.counts[name]
            stop = Stop(min(count, size))
        if count and 1 / count <= self.max_spk_fraction < 1:
            raise DaadaptError(
                f"--max-spk-fraction would limit the size of the clusters in {name}, which "
                "daadapt cannot do; set it to 1"
            )
        with blaming(name):
            count = stop.count(clustering)
            return clustering.dendrogram.cut_by_age(count)


def cluster_each(
    method: Ahc,
    model: Model | None,
    vectors: Floats,
    rows: Mapping[str, Ints],
    calibration: Calibration | None = None,
) -> Iterator[tuple[str, Clustering]]:
    """The clustering of each recording's `rows`. The model is recentred once, on all vectors."""
    model, _ = prepared(method, model, vectors, calibration)
    for name, own in rows.items():
        with blaming(name):
            clustering = cluster_with(method, model, vectors[own])
        yield name, clustering


def label_each(
    method: Ahc,
    model: Model | None,
    vectors: ArrayLike,
    recordings: Names,
    stop: Stop,
    calibration: Calibration | None = None,
) -> Ints:
    """Each vector's cluster within its recording, or -1 if it has no recording."""
    vectors = as_vectors(vectors)
    numbers = as_labels(recordings, len(vectors), "recordings")
    order = np.argsort(numbers, kind="stable")
    _, *groups = np.split(order, np.cumsum(np.bincount(numbers + 1))[:-1])
    rows = {f"the recording of vector {own[0]}": own for own in groups}
    labels = np.full(len(vectors), -1)
    for name, clustering in cluster_each(method, model, vectors, rows, calibration):
        labels[rows[name]] = Recordings(stop).labels(name, clustering)
    return labels
