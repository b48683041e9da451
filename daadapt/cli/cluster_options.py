"""The options and the outputs that the clustering verbs share."""

import logging
from collections import Counter
from typing import TYPE_CHECKING

import click

from daadapt.errors import blaming

if TYPE_CHECKING:
    from daadapt.cluster.recordings import Recording
    from daadapt.cluster.stopping import Stop

log = logging.getLogger(__name__)

model_option = click.option(
    "--model",
    metavar="MODEL",
    help="Compare vectors by this model, or `cosine`. Unless adapted, it is recentred on them.",
)
num_clusters_option = click.option(
    "--num-clusters", type=click.IntRange(1), help="Stop at this many clusters."
)
save_dendrogram_option = click.option(
    "--save-dendrogram",
    metavar="FILE",
    help="Also write every merge to FILE, for `cluster-ahc --from-dendrogram` to cut again.",
)


def check_cluster_outputs(labels: str, dendrogram: str | None) -> None:
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target, table_target

    check_outputs(
        (table_target(labels), Output.LABELS),
        (dendrogram and plain_target(dendrogram), Output.DENDROGRAM),
    )


def write_cut(whole: "Recording", stop: "Stop", labels: str, dendrogram: str | None) -> None:
    """Writes the labels. The dendrogram is written even if the stop is refused, to cut again."""
    from daadapt.io.dendrograms import SavedDendrogram, write_dendrogram
    from daadapt.io.labels import write_labels

    clustering, counts = whole.clustering, {}
    with blaming(whole.name):
        stop.check_size(len(whole.ids))
        if dendrogram:
            counts = clustering.counts_to_save()
    try:
        with blaming(whole.name):
            count = stop.count(clustering)
            if stop.is_rule:
                counts[stop.rule] = count
            clusters = (clustering.labels(count) + 1).tolist()
    finally:
        if dendrogram:
            saved = SavedDendrogram(
                whole.ids, clustering.dendrogram, counts, clustering.has_costs, whole.origin
            )
            write_dendrogram(dendrogram, saved)
    write_labels(labels, whole.ids, clusters)
    sizes = list(Counter(clusters).values())
    log.info(
        "put %d utterances in %d clusters; the largest has %d, and %d have only one",
        *(len(clusters), count, max(sizes), sizes.count(1)),
    )
