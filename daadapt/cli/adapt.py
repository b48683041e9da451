"""The `adapt` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.adapt.options import CHOICES, RANGES, STOP_OPTIONS, Options, fault_in
from daadapt.cli.cluster_options import num_clusters_option
from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, given, reject

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


def _choice(name: str) -> click.Choice[str]:
    return click.Choice(list(CHOICES[name]))


@click.command("adapt", cls=Verb)
@click.argument("model")
@click.argument("vectors", type=SOURCE)
@click.argument("adapted")
@click.option(
    "--method",
    type=_choice("method"),
    show_default="auto, or the method that the other options belong to",
)
@click.option("--seed", type=click.IntRange(0), default=Options.seed, help="auto: of its samples.")
@click.option("--labels", metavar="LABELS", help="interpolate: speakers, true or clustered.")
@click.option(
    "--alpha",
    type=Number(*RANGES["alpha"]),
    default=Options.alpha,
    help="interpolate: the in-domain model's weight.",
)
@click.option(
    "--clusterer",
    type=_choice("clusterer"),
    default=Options.clusterer,
    help="interpolate without labels: a linkage of cluster-ahc, or cluster-ib.",
)
@click.option(
    "--similarity",
    type=_choice("similarity"),
    show_default="plda; for ib, plda-vector",
    help="What the clusterer compares.",
)
@num_clusters_option
@click.option("--threshold", type=Number(), help="Stop at the first merge that scores lower.")
@click.option(
    "--stop",
    type=_choice("stop"),
    default=Options.stop,
    help="The rule that finds the number of clusters.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=Options.rounds,
    help="Cluster and interpolate up to this many times, while the clusters improve.",
)
@click.option(
    "--within-covar-scale",
    type=Number(*RANGES["within_covar_scale"]),
    default=Options.within_covar_scale,
    help="aplda: within_cov's share of the excess.",
)
@click.option(
    "--between-covar-scale",
    type=Number(*RANGES["between_covar_scale"]),
    default=Options.between_covar_scale,
    help="aplda: between_cov's share.",
)
@click.option(
    "--mean-diff-scale",
    type=Number(*RANGES["mean_diff_scale"]),
    default=Options.mean_diff_scale,
    help="aplda, coral, coral+: how much the mean's shift counts as variance.",
)
@click.option(
    "--binary",
    type=bool,
    show_default="as MODEL is",
    help="Write a Kaldi model in binary, not text.",
)
@allow_commands_option
def command(
    model: str,
    vectors: "Source",
    adapted: str,
    method: str | None,
    binary: bool | None,
    **settings: Any,
) -> None:
    """Adapt a PLDA model to the domain of some unlabelled vectors.

    With no options it clusters VECTORS into pseudo-speakers, judges from the data how far to trust
    them, and logs what it chose. ADAPTED has the format of MODEL, which may be Kaldi's.

    \b
    Example:
      daadapt adapt plda.h5 in_domain/vectors.ark adapted.h5
    """
    at_most_one(*STOP_OPTIONS)
    options = {name: value for name, value in settings.items() if given(name)}
    if fault := fault_in(method, options):
        raise click.UsageError(f"{fault}.")

    import logging

    from daadapt import Backend
    from daadapt.errors import blaming
    from daadapt.io.labels import labels_for
    from daadapt.io.models import ModelFormat, read_model, write_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target
    from daadapt.io.vectors import read_vectors

    check_outputs((plain_target(adapted), Output.MODEL))
    back_end, model_format = read_model(model)
    if model_format is ModelFormat.HDF5:
        reject("binary", because=f"to {model}, which is not a Kaldi model")
    elif binary is not None:
        model_format = ModelFormat.KALDI if binary else ModelFormat.KALDI_TEXT
    data = read_vectors(vectors, dim=back_end.input_dim)
    if "labels" in options:
        options["labels"] = labels_for(options["labels"], data.ids)
    with blaming(f"cannot adapt to {vectors}"):
        result = Backend(back_end).adaptation(data.values, method, **options)
    write_model(adapted, result.model, model_format)
    logging.getLogger(__name__).info(
        "adapted by method %s; wrote %s", result.report["method"], adapted
    )
