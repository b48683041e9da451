"""The `adapt` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.adapt.options import (
    CHOICES,
    CLUSTERING_OPTIONS,
    OPTIONS_OF_METHOD,
    RANGES,
    Options,
    check_adapt_options,
    implied_method,
)
from daadapt.cli.cluster_options import num_clusters_option
from daadapt.cli.options import Number
from daadapt.cli.verb import KALDI, PAPERS, SOURCE, Verb, allow_commands_option, given, reject

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

EXTRA_OUTPUTS = ("write_labels", "write_confidence", "write_calibration")
LABEL_FILTERS = ("min_confidence", "min_cluster_size")


def _choice(name: str) -> click.Choice[str]:
    return click.Choice(list(CHOICES[name]))


SECTIONS = {
    PAPERS: ("alpha", *CLUSTERING_OPTIONS),
    KALDI: ("write_calibration", "binary", *OPTIONS_OF_METHOD["aplda"]),
}


@click.command("adapt", cls=Verb, sections=SECTIONS)
@click.argument("model")
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.argument("adapted")
@click.option(
    "--method",
    type=_choice("method"),
    show_default="auto, or the method that the other options belong to",
)
@click.option(
    "--labels",
    metavar="LABELS",
    help="Known speakers. Vectors without one are clustered.",
)
@click.option(
    "--same-speaker",
    metavar="MAP",
    help="`utt group` lines, such as utt2reco. A group has one speaker, who may be in others too.",
)
@click.option("--domains", metavar="MAP", help="`utt domain` lines: channels for scores to ignore.")
@click.option("--write-labels", metavar="LABELS", help="Write each vector's pseudo-speaker.")
@click.option(
    "--write-confidence", metavar="TABLE", help="Write the probability that each label is right."
)
@click.option(
    "--min-confidence",
    type=Number(0, 1),
    default=0,
    help="With --write-labels: leave out the vectors whose probability is lower.",
)
@click.option(
    "--min-cluster-size",
    type=click.IntRange(1),
    default=1,
    help="With --write-labels: then leave out the clusters that are smaller.",
)
@click.option(
    "--write-calibration",
    metavar="FILE",
    help="For a Kaldi model, which cannot hold it: write the calibration and its thresholds.",
)
@click.option("--seed", type=click.IntRange(0), default=Options.seed, help="Seeds the clustering.")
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
    vectors: tuple[Source, ...],
    adapted: str,
    method: str | None,
    binary: bool | None,
    **settings: Any,
) -> None:
    """Adapt a model, or `cosine`, to the domain of some unlabelled vectors.

    With no options it clusters VECTORS into pseudo-speakers, adapts as far as they can be trusted,
    and calibrates the scores. `daadapt info ADAPTED` then shows thresholds, and what it found.
    ADAPTED has the format of MODEL, which may be Kaldi's.

    \b
    Examples:
      daadapt adapt cosine pool.npz adapted.h5
      daadapt adapt --write-labels clusters plda.h5 in_domain/xvector.*.ark adapted.h5
    """
    extras = {name: settings.pop(name) for name in (*EXTRA_OUTPUTS, *LABEL_FILTERS)}
    options = {name: value for name, value in settings.items() if given(name)}
    check_adapt_options(method, options)
    if (chosen := method or implied_method(options)) != "auto":
        reject(*EXTRA_OUTPUTS, because=f"to --method {chosen}")
    if not extras["write_labels"]:
        reject(*LABEL_FILTERS, because="without --write-labels")

    import logging

    from daadapt import Backend
    from daadapt.errors import blaming
    from daadapt.io.calibrations import write_model_calibration
    from daadapt.io.labels import write_values
    from daadapt.io.models import ModelFormat, read_model, write_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.pools import read_pool
    from daadapt.io.pseudo_labels import write_pseudo_labels
    from daadapt.io.streams.specifiers import plain_target, sources_name, table_target

    labels, confidence, calibration = (extras[name] for name in EXTRA_OUTPUTS)
    check_outputs(
        (plain_target(adapted), Output.MODEL),
        (labels and table_target(labels), Output.SPEAKERS if given("labels") else Output.LABELS),
        (confidence and table_target(confidence), Output.VALUES),
        (calibration and plain_target(calibration), Output.CALIBRATION),
    )
    back_end, model_format = read_model(model)
    if model_format is ModelFormat.HDF5:
        reject("binary", "write_calibration", because=f"to {model}, which is not a Kaldi model")
    elif binary is not None:
        model_format = ModelFormat.KALDI if binary else ModelFormat.KALDI_TEXT
    may_stream = chosen == "auto" and not (labels or confidence)
    data = read_pool(vectors, back_end, options, may_stream)

    with blaming(f"cannot adapt to {sources_name(vectors)}"):
        result = Backend(back_end).adaptation(data.vectors, method, **data.options)
    if calibration:
        write_model_calibration(calibration, result.model)
    if labels and result.labels is not None:
        is_kept = result.is_reliable(*(extras[name] for name in LABEL_FILTERS))
        write_pseudo_labels(labels, data.ids, result.labels, is_kept, data.speaker_of)
    if confidence and result.confidence is not None:
        write_values(confidence, data.ids, result.confidence)
    write_model(adapted, result.model, model_format)
    log = logging.getLogger(__name__)
    if model_format is not ModelFormat.HDF5 and result.model.is_calibrated and not calibration:
        log.info("a Kaldi model cannot hold the calibration; --write-calibration writes it")
    log.info("adapted by method %s; wrote %s", result.report["method"], adapted)
