"""The `adapt` verb."""

from typing import Any

import click

from daadapt.cli.cluster_options import num_clusters_option
from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, given, reject

STOP_OPTIONS = ("num_clusters", "threshold", "stop")
CLUSTERING_OPTIONS = ("clusterer", "similarity", "rounds", *STOP_OPTIONS)
# Without --method, the first method that takes an option given is the one meant.
OPTIONS_OF_METHOD = {
    "auto": (),
    "interpolate": ("labels", "alpha", *CLUSTERING_OPTIONS),
    "aplda": ("within_covar_scale", "between_covar_scale", "mean_diff_scale"),
    "coral": ("mean_diff_scale",),
    "coral+": ("mean_diff_scale",),
    "fda": (),
}
# The values of --stop and --similarity that each clusterer cannot take.
UNSUITED = {
    "average": ("nmi",),
    "vector-average": ("nmi",),
    "ward": ("nmi", "calibration"),
    "ib": ("calibration", "plda"),
}
SCALE = Number(0, 1e6)


@click.command("adapt", cls=Verb)
@click.argument("model")
@click.argument("vectors", type=SOURCE)
@click.argument("adapted")
@click.option(
    "--method",
    type=click.Choice(list(OPTIONS_OF_METHOD)),
    show_default="auto, or the method that the other options belong to",
)
@click.option("--labels", metavar="LABELS", help="interpolate: speakers, true or clustered.")
@click.option(
    "--alpha", type=Number(0, 1), default=0.5, help="interpolate: the in-domain model's weight."
)
@click.option(
    "--clusterer",
    type=click.Choice(list(UNSUITED)),
    default="average",
    help="interpolate without labels: a linkage of cluster-ahc, or cluster-ib.",
)
@click.option(
    "--similarity",
    type=click.Choice(["plda", "cosine", "plda-vector"]),
    show_default="plda; for ib, plda-vector",
    help="What the clusterer compares.",
)
@num_clusters_option
@click.option("--threshold", type=Number(), help="Stop at the first merge that scores lower.")
@click.option(
    "--stop",
    type=click.Choice(["silhouette", "calibration", "likelihood", "nmi"]),
    default="silhouette",
    help="The rule that finds the number of clusters.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=1,
    help="Cluster and interpolate up to this many times, while the clusters improve.",
)
@click.option(
    "--within-covar-scale", type=SCALE, default=0.3, help="aplda: within_cov's share of the excess."
)
@click.option("--between-covar-scale", type=SCALE, default=0.7, help="aplda: between_cov's share.")
@click.option(
    "--mean-diff-scale",
    type=SCALE,
    default=1.0,
    help="aplda, coral, coral+: how much the mean's shift counts as variance.",
)
@click.option(
    "--binary",
    type=bool,
    show_default="as MODEL is",
    help="Write a Kaldi model in binary, not text.",
)
@allow_commands_option
def command(model: str, vectors: str, adapted: str, **settings: Any) -> None:
    """Adapt a PLDA model to the domain of some unlabelled vectors.

    With no options it clusters VECTORS into pseudo-speakers, judges from the data how far to trust
    them, and logs what it chose. ADAPTED has the format of MODEL, which may be Kaldi's.

    \b
    Example:
      daadapt adapt plda.h5 in_domain/vectors.ark adapted.h5
    """
    implied = (name for name, options in OPTIONS_OF_METHOD.items() if given(*options))
    method = settings["method"] or next(implied, "auto")
    foreign = {option for options in OPTIONS_OF_METHOD.values() for option in options}
    reject(*foreign.difference(OPTIONS_OF_METHOD[method]), because=f"to --method {method}")
    if settings["labels"]:
        reject(*CLUSTERING_OPTIONS, because="with --labels")
    at_most_one(*STOP_OPTIONS)
    clusterer = settings["clusterer"]
    for name in "stop", "similarity":
        if settings[name] in UNSUITED[clusterer]:
            reject(name, because=f"to --clusterer {clusterer} with the value {settings[name]}")
    if clusterer == "ib":
        reject("threshold", because="to --clusterer ib")

    unused: tuple[str, ...] = CLUSTERING_OPTIONS if settings["labels"] else ()
    if given("num_clusters", "threshold"):
        unused = ("stop",)
    options = {name: settings[name] for name in OPTIONS_OF_METHOD[method] if name not in unused}

    import logging

    from daadapt.cli.jobs.adapt import adapt_by
    from daadapt.errors import blaming
    from daadapt.io.models import ModelFormat, read_model, write_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target
    from daadapt.io.vectors import read_vectors

    check_outputs((plain_target(adapted), Output.MODEL))
    back_end, model_format = read_model(model)
    if model_format is ModelFormat.HDF5:
        reject("binary", because=f"to {model}, which is not a Kaldi model")
    elif given("binary"):
        model_format = ModelFormat.KALDI if settings["binary"] else ModelFormat.KALDI_TEXT
    data = read_vectors(vectors, dim=back_end.input_dim)
    with blaming(f"cannot adapt to {vectors}"):
        result = adapt_by(method, options, back_end, data)
    write_model(adapted, result, model_format)
    logging.getLogger(__name__).info("adapted by method %s; wrote %s", method, adapted)
