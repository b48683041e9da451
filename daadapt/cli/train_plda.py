"""The `train-plda` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, at_most_one, reject
from daadapt.plda.settings import EM_PASSES

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


@click.command("train-plda", cls=Verb)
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
    "model_format",
    type=click.Choice(["hdf5", "kaldi"]),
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
    vectors: tuple["Source", ...],
    model: str,
    rank: int | None,
    lda_dim: int | None,
    whiten: bool,
    whiten_on: str | None,
    shrinkage: float | None,
    num_em_iters: int,
    model_format: str,
    binary: bool,
    write_calibration: str | None,
) -> None:
    """Train a PLDA back end on labelled vectors.

    LABELS is an utt2spk or spk2utt file for the raw VECTORS. MODEL holds its own preprocessing,
    so every other verb takes raw vectors too, and a calibration from held-out speakers.

    \b
    Example:
      daadapt train-plda out_domain/utt2spk out_domain/vectors.ark plda.h5
    """
    if model_format == "kaldi":
        reject("rank", "lda_dim", "whiten", "whiten_on", "shrinkage", because="to --format kaldi")
    else:
        reject("binary", "write_calibration", because="without --format kaldi")
    at_most_one("whiten", "whiten_on")

    import logging
    from collections.abc import Iterator

    from daadapt.arrays import Floats
    from daadapt.errors import blaming
    from daadapt.io.labels import labels_for
    from daadapt.io.model_calibrations import write_model_calibration
    from daadapt.io.models import ModelFormat, write_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target, sources_name
    from daadapt.io.vectors import VectorStream
    from daadapt.plda.statistics import Moments
    from daadapt.plda.training import TrainingOptions, train_kaldi_plda, train_model

    log = logging.getLogger(__name__)
    check_outputs(
        (plain_target(model), Output.MODEL),
        (write_calibration and plain_target(write_calibration), Output.CALIBRATION),
    )
    with VectorStream(vectors) as stream:
        speakers = labels_for(labels, [name for chunk in stream for name in chunk.ids])
        if unlabelled := int((speakers < 0).sum()):
            log.warning("%d vectors have no speaker in %s and are left out", unlabelled, labels)

        def chunks() -> Iterator[Floats]:
            return (chunk.values for chunk in stream)

        moments = None
        if whiten_on:
            dim = next(chunks()).shape[1]
            with VectorStream(whiten_on, dim=dim) as other:
                moments = Moments.of(chunk.values for chunk in other)
        with blaming(f"cannot train on {sources_name(vectors)} with {labels}"):
            if model_format == "kaldi":
                trained = train_kaldi_plda(chunks, speakers, num_em_iters, bool(write_calibration))
            else:
                options = TrainingOptions(rank, lda_dim, whiten, moments, shrinkage, num_em_iters)
                trained = train_model(chunks, speakers, options)
    if write_calibration:
        write_model_calibration(write_calibration, trained)
    write_model(model, trained, ModelFormat(model_format) if binary else ModelFormat.KALDI_TEXT)
    log.info("trained on %d vectors; wrote %s", len(speakers) - unlabelled, model)
