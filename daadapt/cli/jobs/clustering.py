"""The steps that the clustering verbs share: reading vectors, and cutting and saving the result."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from daadapt.arrays import Ints
from daadapt.backend.model import Model
from daadapt.cluster.methods import Ahc, Bottleneck, Method
from daadapt.cluster.stopping import Clustering, Stop
from daadapt.errors import DaadaptError, blaming
from daadapt.io.dendrograms import SavedDendrogram, read_dendrogram, write_dendrogram
from daadapt.io.ids import rows_of, samples
from daadapt.io.labels import read_groups, write_labels
from daadapt.io.models import read_model
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.specifiers import plain_target, table_target
from daadapt.io.vector_checks import check_distinct
from daadapt.io.vectors import Vectors, read_vectors

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """Utterances that are clustered together: one recording's, or else the whole input's."""

    name: str
    ids: list[str]
    cluster: Callable[[], Clustering]


def method_from(options: Mapping[str, Any]) -> Method:
    """The method that the parsed options of `cluster-ahc` or `cluster-ib` describe."""
    kind = Bottleneck if "relevance" in options else Ahc
    return kind(**{f.name: options[f.name] for f in fields(kind) if f.name in options})


def read_input(vectors: str, model: str | None) -> tuple[Vectors, Model | None]:
    """The vectors, and the model recentred on them."""
    if model is None:
        return read_vectors(vectors), None
    back_end, _ = read_model(model)
    data = read_vectors(vectors, dim=back_end.input_dim)
    return data, back_end.recentred(data.values)


def read_saved(name: str) -> Recording:
    """A saved dendrogram, with the saved rules' counts and its method's check of a cut."""
    saved = read_dendrogram(name)
    rules = {rule: partial(int, count) for rule, count in saved.counts.items()}
    clustering = Clustering(saved.dendrogram, rules, has_costs=saved.has_costs)
    if "nmi" in rules:
        from daadapt.cluster.ib.bottleneck import refuse_collapse

        clustering = replace(clustering, finish=refuse_collapse)
    return Recording(name, saved.ids, lambda: clustering)


def rows_by_recording(
    reco2utt: str | None, ids: list[str], source: str
) -> Iterator[tuple[str, list[str], slice | Ints]]:
    """Each recording's name, utterances and rows among `ids`. Without a map, there is one."""
    if reco2utt is None:
        yield source, ids, slice(None)
        return
    groups = read_groups(reco2utt)
    listed = [utterance for members in groups.values() for utterance in members]
    check_distinct(listed, reco2utt)
    rows, end = rows_of(listed, ids, reco2utt, source), 0
    warn_of_unused(sorted({*ids} - {*listed}), f"utterances of {source} are not in {reco2utt}")
    for name, members in groups.items():
        end += len(members)
        yield name, members, rows[end - len(members) : end]


def warn_of_unused(names: list[str], problem: str) -> None:
    """Only a warning, since Kaldi's recipes split one of the two inputs over jobs."""
    if names:
        log.warning("%d %s, so they get no labels: %s", len(names), problem, samples(names))


def cluster_whole(recording: Recording, stop: Stop, labels: str, dendrogram: str | None) -> None:
    """Clusters, cuts, and writes the labels and, if it has a name, the dendrogram."""
    check_outputs(
        (table_target(labels), Output.LABELS),
        (dendrogram and plain_target(dendrogram), Output.DENDROGRAM),
    )
    clustering, count = _cluster(recording, stop)
    with blaming(recording.name):
        clusters = clustering.labels(count)
    if dendrogram:
        counts = {stop.rule: count} if stop == Stop(rule=stop.rule) else {}
        for rule in sorted(({Stop().rule, "nmi"} & clustering.rules.keys()) - counts.keys()):
            counts[rule] = clustering.rules[rule]()
        saved = SavedDendrogram(recording.ids, clustering.dendrogram, counts, clustering.has_costs)
        write_dendrogram(dendrogram, saved)
    write_labels(labels, recording.ids, (clusters + 1).tolist())
    sizes = np.bincount(clusters)
    log.info(
        "put %d utterances in %d clusters; the largest has %d, and %d have only one",
        len(clusters),
        count,
        sizes.max(),
        np.count_nonzero(sizes == 1),
    )


def cluster_each(
    recordings: Iterable[Recording], stop_for: Callable[[Recording], Stop], labels: str
) -> None:
    """Clusters each recording alone, and writes labels numbered as Kaldi's are."""
    check_outputs((table_target(labels), Output.LABELS))
    ids: list[str] = []
    clusters: list[int] = []
    counts = []
    for recording in recordings:
        clustering, count = _cluster(recording, stop_for(recording))
        ids += recording.ids
        clusters += (clustering.dendrogram.cut_by_age(count) + 1).tolist()
        counts.append(count)
    write_labels(labels, ids, clusters)
    log.info(
        "put %d utterances of %d recordings in %d clusters", len(ids), len(counts), sum(counts)
    )


def _cluster(recording: Recording, stop: Stop) -> tuple[Clustering, int]:
    if stop.num_clusters is not None and stop.num_clusters > len(recording.ids):
        raise DaadaptError(
            f"{recording.name}: cannot make {stop.num_clusters} clusters of {len(recording.ids)} "
            f"utterances; give --num-clusters {len(recording.ids)} or less"
        )
    with blaming(recording.name):
        clustering = recording.cluster()
        return clustering, stop.count(clustering)
