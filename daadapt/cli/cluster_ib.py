"""The `cluster-ib` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli import cluster_options as shared
from daadapt.cli.options import Number
from daadapt.cli.verb import PAPERS, SOURCE, Verb, allow_commands_option, given_options
from daadapt.cluster.settings import (
    IB_RULES,
    Bottleneck,
    Relevance,
    SoftmaxSign,
    check_ib_options,
    method_from,
)
from daadapt.errors import blaming

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


@click.command("cluster-ib", cls=Verb, sections={PAPERS: ("beta", "temperature", "softmax_sign")})
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.argument("labels")
@shared.model_option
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
    help="The weight of relevance against compression. A low value favours one giant cluster.",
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
@shared.num_clusters_option
@shared.min_clusters_option
@shared.max_clusters_option
@click.option(
    "--stop",
    type=click.Choice(IB_RULES),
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
@shared.save_dendrogram_option
@shared.from_dendrogram_option
@allow_commands_option
def command(vectors: tuple[Source, ...], labels: str, **_: Any) -> None:
    """Cluster vectors into pseudo-speakers, by the agglomerative information bottleneck.

    LABELS gets a line `utterance cluster` for each vector, with clusters numbered from 1.
    With --relevance zeroth, VECTORS holds zeroth-order statistics, or Kaldi's frame posteriors
    to average. The other kinds need 4 N^2 bytes of memory for N vectors.

    \b
    Examples:
      daadapt cluster-ib --model plda.h5 in_domain/vectors.ark utt2cluster
      daadapt cluster-ib --relevance zeroth --num-clusters 150 in_domain/zeroth.ark utt2cluster
    """
    from daadapt.cluster.methods import cluster
    from daadapt.cluster.stopping import Stop
    from daadapt.io.kaldi.posteriors import read_mean_posteriors
    from daadapt.io.streams.specifiers import sources_name

    given, name = given_options(), sources_name(vectors)
    check_ib_options(given)
    method, stop = method_from(Bottleneck, given), Stop.of(given, default_rule="silhouette")
    if len(vectors) > 1:
        given.reject("from_dendrogram", because="to several inputs")
        if method.relevance == Relevance.ZEROTH:
            raise click.UsageError(
                "zeroth-order statistics come from one input; give 'cat FILES |'."
            )
    shared.check_cluster_outputs(labels, given.get("save_dendrogram"))
    if "from_dendrogram" in given:
        ids, clustering = shared.read_saved(vectors[0], method)
    else:
        if method.relevance == Relevance.ZEROTH:
            model, data = None, read_mean_posteriors(vectors[0])
        else:
            model, data = shared.read_inputs(vectors, given.get("model"))
        with blaming(name):
            ids, clustering = data.ids, cluster(method, model, data.values)
    shared.write_cut(name, ids, clustering, stop, labels, given.get("save_dendrogram"))
