"""The `train-plda` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import KALDI, PAPERS, SOURCE, Verb, allow_commands_option, given_options
from daadapt.plda.settings import EM_PASSES, FORMATS, check_training_options

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


SECTIONS = {
    KALDI: ("format", "binary", "write_calibration"),
    PAPERS: ("rank", "whiten", "whiten_on", "num_em_iters"),
}


@click.command("train-plda", cls=Verb, sections=SECTIONS)
@click.argument("labels")
@click.argument("vectors", nargs=-1, required=True, type=SOURCE)
@click.argument("model")
@click.option(
    "--rank",
    type=click.IntRange(1),
    help="Train simplified PLDA with a speaker subspace of this size, not two-covariance PLDA.",
)
@click.option("--lda-dim", type=click.IntRange(1), help="Reduce the vectors by LDA first.")
@click.option("--whiten", type=bool, default=False, help="Whiten on the training vectors.")
@click.option(
    "--whiten-on",
    type=SOURCE,
    metavar="VECTORS",
    help="Whiten on these unlabelled vectors, and store their mean in the model.",
)
@click.option(
    "--shrinkage",
    type=Number(0, 1),
    show_default="cross-validated",
    help="How far to pull both covariances toward a multiple of the identity. A given amount also "
    "keeps the textbook LLR, uncalibrated.",
)
@click.option("--num-em-iters", type=click.IntRange(1), default=EM_PASSES, help="Passes of EM.")
@click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="hdf5",
    help="kaldi gives ivector-compute-plda's estimate, with no preprocessing or shrinkage.",
)
@click.option("--binary", type=bool, default=True, help="Write a Kaldi model in binary, not text.")
@click.option(
    "--write-calibration",
    metavar="FILE",
    help="For a Kaldi model, which cannot hold it: write the calibration and its thresholds.",
)
@allow_commands_option
def command(
    labels: str,
    vectors: tuple[Source, ...],
    model: str,
    binary: bool,
    write_calibration: str | None,
    whiten_on: Source | None,
    **options: Any,
) -> None:
    """Train a PLDA back end on labelled vectors.

    LABELS is an utt2spk or spk2utt file for the raw VECTORS. MODEL holds a calibration from
    held-out speakers. It also holds its own preprocessing, so every other verb takes raw vectors.

    \b
    Example:
      daadapt train-plda out_domain/utt2spk out_domain/vectors.ark plda.h5
    """
    import logging
    from contextlib import ExitStack

    from daadapt import Backend
    from daadapt.errors import blaming
    from daadapt.io.calibrations import write_model_calibration
    from daadapt.io.labels import labels_for
    from daadapt.io.models import ModelFormat, write_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target, sources_name
    from daadapt.io.vectors import VectorStream

    check_training_options(given_options())
    log = logging.getLogger(__name__)
    check_outputs(
        (plain_target(model), Output.MODEL),
        (write_calibration and plain_target(write_calibration), Output.CALIBRATION),
    )
    with ExitStack() as stack:
        stream = stack.enter_context(VectorStream(vectors))
        speakers = labels_for(labels, [name for chunk in stream for name in chunk.ids])
        if unlabelled := int((speakers < 0).sum()):
            log.warning("%d vectors have no speaker in %s and are left out", unlabelled, labels)
        if whiten_on:
            dim = next(iter(stream)).values.shape[1]
            other = stack.enter_context(VectorStream(whiten_on, dim=dim))
            options["whiten_on"] = lambda: (chunk.values for chunk in other)
        with blaming(f"cannot train on {sources_name(vectors)} with {labels}"):
            trained = Backend.train(
                lambda: (chunk.values for chunk in stream),
                speakers,
                calibrate=bool(write_calibration),
                **options,
            ).model
    if write_calibration:
        write_model_calibration(write_calibration, trained)
    form = ModelFormat(options["format"]) if binary else ModelFormat.KALDI_TEXT
    write_model(model, trained, form)
    log.info("trained on %d vectors; wrote %s", len(speakers) - unlabelled, model)
