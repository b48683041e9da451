"""The `cluster-ib` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.cluster_options import (
    check_cluster_outputs,
    model_option,
    num_clusters_option,
    save_dendrogram_option,
    write_cut,
)
from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, given, reject
from daadapt.cluster.settings import Bottleneck, Relevance, SoftmaxSign, method_from

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

SOFTMAX_OPTIONS = ("model", "temperature", "softmax_sign")
CLUSTERING_OPTIONS = (*SOFTMAX_OPTIONS, "relevance", "beta", "refine_passes", "save_dendrogram")


@click.command("cluster-ib", cls=Verb)
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.argument("labels")
@model_option
@click.option(
    "--relevance",
    type=click.Choice([*map(str, Relevance)]),
    show_default="plda-vector with --model, else cosine",
    help="What the clusters should keep: the UBM's Gaussians, or each vector's likeness to all.",
)
@click.option(
    "--beta",
    type=Number(1e-6),
    default=Bottleneck.beta,
    help="The weight of relevant information against compression. A low value favours giants.",
)
@click.option(
    "--temperature",
    type=Number(1e-3, 10),
    default=Bottleneck.temperature,
    help="Divides the cosine distances in the softmax.",
)
@click.option(
    "--softmax-sign",
    type=click.Choice([*map(str, SoftmaxSign)]),
    default=str(Bottleneck.softmax_sign),
    help="The sign of the distance in the softmax. The paper prints positive, at temperature 1.",
)
@num_clusters_option
@click.option(
    "--stop",
    type=click.Choice(["silhouette", "nmi", "likelihood"]),
    show_default="silhouette, or nmi with --nmi-threshold",
    help="The rule that finds the number of clusters.",
)
@click.option(
    "--nmi-threshold",
    type=Number(0, 1),
    default=Bottleneck.nmi_threshold,
    help="nmi: the share of the relevant information that the clusters keep.",
)
@click.option(
    "--refine-passes",
    type=click.IntRange(0),
    default=Bottleneck.refine_passes,
    help="Then move vectors between clusters (sequential IB), for at most this many passes.",
)
@save_dendrogram_option
@click.option(
    "--from-dendrogram",
    type=bool,
    default=False,
    help="The input is a dendrogram that this verb saved: only cut.",
)
@allow_commands_option
def command(vectors: tuple["Source", ...], labels: str, **settings: Any) -> None:
    """Cluster vectors into pseudo-speakers, by the agglomerative information bottleneck.

    LABELS gets a line `utterance cluster` for each vector, with clusters numbered from 1.
    With --relevance zeroth, VECTORS holds zeroth-order statistics, or Kaldi's frame posteriors
    to average. The other kinds need 4 N^2 bytes of memory for N vectors.

    \b
    Examples:
      daadapt cluster-ib --model plda.h5 in_domain/vectors.ark utt2spk
      daadapt cluster-ib --relevance zeroth --num-clusters 150 in_domain/zeroth.ark utt2spk
    """
    settings["stop"] = settings["stop"] or ("nmi" if given("nmi_threshold") else "silhouette")
    _check_options(settings)
    if len(vectors) > 1:
        reject("from_dendrogram", because="to several inputs")

    from daadapt.cluster.stopping import Stop
    from daadapt.io.recordings import saved_recording, vector_recordings

    check_cluster_outputs(labels, settings["save_dendrogram"])
    method = method_from(Bottleneck, settings)
    if settings["from_dendrogram"]:
        whole = saved_recording(vectors[0], method)
    else:
        (whole,) = vector_recordings(vectors, settings["model"], method)
    stop = Stop(settings["num_clusters"], rule=settings["stop"])
    write_cut(whole, stop, labels, settings["save_dendrogram"])


def _check_options(settings: dict[str, Any]) -> None:
    at_most_one("num_clusters", "stop")
    at_most_one("num_clusters", "nmi_threshold")
    if settings["stop"] != "nmi":
        at_most_one("stop", "nmi_threshold")
    if settings["from_dendrogram"]:
        reject(*CLUSTERING_OPTIONS, because="to a saved dendrogram")
    elif settings["relevance"] == "zeroth":
        reject(*SOFTMAX_OPTIONS, because="to --relevance zeroth")
    if not settings["model"] and not settings["from_dendrogram"]:
        for name, value in (("relevance", "plda-vector"), ("stop", "likelihood")):
            if settings[name] == value:
                raise click.UsageError(f"--{name} {value} needs --model.")
