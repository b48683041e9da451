"""Clustering each recording on its own, as Kaldi's agglomerative-cluster does."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from daadapt.calibration.origin import Origin
from daadapt.cluster.stopping import Clustering, Stop
from daadapt.errors import DaadaptError, blaming

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """Utterances that are clustered together: one recording's, or else the whole input's."""

    name: str
    ids: list[str]
    clustering: Clustering
    origin: Origin | None = None  # of its scores, if known


def label_each(
    recordings: Iterable[Recording],
    stop: Stop,
    counts: Mapping[str, int] | None = None,
    max_spk_fraction: float = 1.0,
    first_pass_max_utterances: int | None = None,
) -> dict[str, int]:
    """Each utterance's cluster within its recording, numbered from 1 as Kaldi's are.

    `counts`, by recording, replace `stop`. Kaldi's recipes always pass its two limits, so those
    fail only where they would act.
    """
    labels: dict[str, int] = {}
    for recording in recordings:
        name, size = recording.name, len(recording.ids)
        if first_pass_max_utterances and size > first_pass_max_utterances:
            raise DaadaptError(
                f"{name} has {size} utterances, which Kaldi would cluster approximately, in two "
                "passes; daadapt is always exact, so remove --first-pass-max-utterances"
            )
        if counts is not None and name not in counts:
            raise DaadaptError(f"--reco2num-spk has {len(counts)} counts, but not for {name!r}")
        count = stop.num_clusters if counts is None else counts[name]
        if count and 1 / count <= max_spk_fraction < 1:
            raise DaadaptError(
                f"--max-spk-fraction would limit the size of the clusters in {name}, which "
                "daadapt cannot do; set it to 1"
            )
        own_stop = stop if counts is None else Stop(min(counts[name], size))
        with blaming(name):
            own_stop.check_size(size)
            count = own_stop.count(recording.clustering)
            clusters = recording.clustering.dendrogram.cut_by_age(count) + 1
        labels.update(zip(recording.ids, clusters.tolist(), strict=True))
    log.info("labelled %d utterances, recording by recording", len(labels))
    return labels
