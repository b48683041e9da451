"""The `adapt` verb."""

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import Verb, allow_commands_option, given, reject

APLDA_OPTIONS = ("within_covar_scale", "between_covar_scale", "mean_diff_scale")


@click.command("adapt", cls=Verb)
@click.argument("model")
@click.argument("vectors")
@click.argument("adapted")
@click.option(
    "--method",
    type=click.Choice(["auto", "interpolate", "aplda", "coral", "coral+", "fda"]),
    show_default="auto, or the method of the other options given",
)
@click.option("--labels", metavar="LABELS", help="interpolate: speakers, true or clustered.")
@click.option(
    "--alpha", type=Number(0, 1), default=0.5, help="interpolate: the in-domain model's weight."
)
@click.option("--within-covar-scale", type=Number(0, 1e6), default=0.3, help="aplda: as in Kaldi.")
@click.option("--between-covar-scale", type=Number(0, 1e6), default=0.7, help="aplda: as in Kaldi.")
@click.option("--mean-diff-scale", type=Number(0, 1e6), default=1.0, help="aplda: as in Kaldi.")
@click.option("--binary", type=bool, help="Write a Kaldi model in binary, or as text.")
@allow_commands_option
def command(
    model: str,
    vectors: str,
    adapted: str,
    method: str | None,
    labels: str | None,
    alpha: float,
    within_covar_scale: float,
    between_covar_scale: float,
    mean_diff_scale: float,
    binary: bool | None,
    allow_commands: bool,
) -> None:
    """Adapt a PLDA model to the domain of some unlabelled vectors."""
    if method is None:
        method = "aplda" if given(*APLDA_OPTIONS) else "interpolate" if labels else "auto"
    if method != "aplda":
        reject(*APLDA_OPTIONS, because=f"to --method {method}")
    if method != "interpolate":
        reject("labels", "alpha", because=f"to --method {method}")

    from dataclasses import replace

    from daadapt.adapt import covariance
    from daadapt.adapt.auto import adapt
    from daadapt.adapt.interpolation import adapt_with_labels
    from daadapt.io.labels import labels_for
    from daadapt.io.models import ModelFormat, read_model, write_model
    from daadapt.io.vectors import read_vectors
    from daadapt.plda.statistics import Moments

    back_end, model_format = read_model(model)
    if binary is not None:
        model_format = ModelFormat.KALDI if binary else ModelFormat.KALDI_TEXT
    data = read_vectors(vectors, allow_commands=allow_commands, dim=back_end.input_dim)
    if labels:
        result = adapt_with_labels(back_end, data.values, labels_for(labels, data.ids), alpha)
    elif method == "aplda":
        back_end = back_end.recentred(data.values)
        moments = Moments.of([back_end.preprocess(data.values)])
        scales = within_covar_scale, between_covar_scale, mean_diff_scale
        result = replace(back_end, plda=covariance.aplda(back_end.plda, moments, *scales))
    else:
        result = adapt(back_end, data.values)
    write_model(adapted, result, model_format)
