"""The options, inputs and outputs that the clustering verbs share."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from daadapt.errors import blaming

if TYPE_CHECKING:
    from daadapt.backend.affine import Calibration
    from daadapt.backend.model import Model
    from daadapt.cluster.settings import Method
    from daadapt.cluster.stopping import Clustering, Stop
    from daadapt.io.streams.specifiers import Source
    from daadapt.io.vectors import Vectors

log = logging.getLogger(__name__)

model_option = click.option(
    "--model",
    metavar="MODEL",
    help="Compare vectors by this model, or `cosine`. Unless adapted, it is recentred on them.",
)
num_clusters_option = click.option(
    "--num-clusters", type=click.IntRange(1), help="Stop at this many clusters."
)
min_clusters_option = click.option(
    "--min-clusters", type=click.IntRange(1), help="Make at least this many, whatever the stop."
)
max_clusters_option = click.option(
    "--max-clusters", type=click.IntRange(1), help="Make at most this many, whatever the stop."
)
from_dendrogram_option = click.option(
    "--from-dendrogram", type=bool, default=False, help="The input is a saved dendrogram: only cut."
)
save_dendrogram_option = click.option(
    "--save-dendrogram",
    metavar="FILE",
    help="Also write every merge to FILE, for --from-dendrogram to cut again.",
)


def check_cluster_outputs(labels: str, dendrogram: str | None) -> None:
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target, table_target

    check_outputs(
        (table_target(labels), Output.LABELS),
        (dendrogram and plain_target(dendrogram), Output.DENDROGRAM),
    )


def read_inputs(sources: Sequence[Source], model: str | None) -> tuple[Model | None, Vectors]:
    from daadapt.io.models import read_model
    from daadapt.io.vectors import read_vectors

    back_end = read_model(model)[0] if model else None
    return back_end, read_vectors(sources, dim=back_end.input_dim if back_end else None)


def read_saved(
    source: Source, method: Method, calibration: Calibration | None = None
) -> tuple[list[str], Clustering]:
    from daadapt.cluster.methods import reopened
    from daadapt.io.calibrations import read_origin
    from daadapt.io.dendrograms import read_dendrogram

    saved, origin = read_dendrogram(source), read_origin(source)
    with blaming(str(source)):
        return saved.ids, reopened(
            saved.dendrogram, saved.counts, saved.has_costs, method, origin, calibration
        )


def write_cut(
    name: str, ids: list[str], clustering: Clustering, stop: Stop, labels: str, tree: str | None
) -> None:
    """Writes the labels. The dendrogram is written even if the stop is refused, to cut again."""
    from daadapt.io.dendrograms import SavedDendrogram, write_dendrogram
    from daadapt.io.labels import write_labels
    from daadapt.io.streams.files import appearing_together

    clustering = clustering.remembering()
    with blaming(name):
        stop.check_size(len(ids))
        counts = clustering.counts_to_save() if tree else {}
    clusters = []
    try:
        with blaming(name):
            clusters = (clustering.labels(stop.count(clustering)) + 1).tolist()
        if tree and stop.is_rule:
            counts = clustering.counts_to_save(also=stop.rule)
    finally:
        if tree:
            saved = SavedDendrogram(
                ids, clustering.dendrogram, counts, clustering.has_costs, clustering.origin
            )
            with appearing_together(alone=not clusters):
                write_dendrogram(tree, saved)
    write_labels(labels, ids, clusters)
    sizes = list(Counter(clusters).values())
    log.info(
        "put %d utterances in %d clusters; the largest has %d, and %d have only one",
        *(len(clusters), len(sizes), max(sizes), sizes.count(1)),
    )
