"""The `convert` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.score_matrix import check_rescaling
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

MODEL_OPTIONS = ("mean", "transform", "normalize_length", "simple_length_normalization")


@click.command("convert", cls=Verb)
@click.argument("source", metavar="INPUT", type=SOURCE)
@click.argument("output")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["hdf5", "kaldi", "sidekit", "hyperion"]),
    show_default="by OUTPUT's name",
    help="Whose layout to write; hdf5 is our own.",
)
@click.option("--binary", type=bool, help="Write Kaldi's layout in binary, or as text.")
@click.option("--mean", metavar="FILE", help="Model: Kaldi's mean.vec, to subtract first.")
@click.option("--transform", metavar="FILE", help="Model: transform.mat, or VBx's transform.h5.")
@click.option("--normalize-length", type=bool, help="Model: store this option of score-matrix.")
@click.option("--simple-length-normalization", type=bool, help="Model: store this one too.")
@click.option(
    "--reco2utt",
    metavar="MAP",
    help="Scores: give ids to Kaldi's matrix for each recording, or cut ours into such matrices.",
)
@click.option(
    "--kind",
    type=click.Choice(["vectors", "scores", "key", "trials"]),
    show_default="by content",
    help="What INPUT holds, where that is ambiguous.",
)
@allow_commands_option
def command(
    source: "Source",
    output: str,
    layout: str | None,
    binary: bool | None,
    mean: str | None,
    transform: str | None,
    normalize_length: bool | None,
    simple_length_normalization: bool | None,
    reco2utt: str | None,
    kind: str | None,
) -> None:
    """Convert vectors, scores, keys or a model to another format.

    An OUTPUT that ends in .h5 is HDF5. Otherwise vectors become a Kaldi archive, and scores and
    keys a text list; scores become a matrix in an archive if OUTPUT says ark.

    A model of ours becomes a folder with Kaldi's mean.vec, transform.mat and plda, and the Kaldi
    command that gives the same scores is printed. Such a folder, VBx's, a Kaldi PLDA and
    WeSpeaker's model become one of ours.

    \b
    Examples:
      daadapt convert in_domain/vectors.ark vectors.h5
      daadapt convert matrix.h5 scores.txt
      daadapt convert --format kaldi plda.h5 exported
      daadapt convert --mean exp/mean.vec --transform exp/transform.mat exp/plda model.h5
    """
    check_rescaling(normalize_length, simple_length_normalization)

    import logging
    import os

    from daadapt.io import conversion
    from daadapt.io.identify import MODEL_KINDS, SCORE_KINDS, Kind, identify

    source = source if os.path.isdir(source) else source.kept()
    target, layout = conversion.target_and_layout(output, layout, binary)
    found = Kind(kind) if kind else identify(source)
    if found not in MODEL_KINDS:
        reject(*MODEL_OPTIONS, because=f"to {source} ({found})")
    if found not in SCORE_KINDS:
        reject("reco2utt", because=f"to {source} ({found})")
    if found in (Kind.KEY, Kind.TRIALS) or (found in SCORE_KINDS and not target.archive):
        reject("binary", because="to a list; write ark:FILE for a matrix of scores")

    if found in MODEL_KINDS:
        model = conversion.import_any_model(source, mean, transform)
        model = model.with_kaldi_rescaling(normalize_length, simple_length_normalization)
        if command_line := conversion.convert_model(model, found, target, layout):
            click.echo(command_line)
    else:
        conversion.convert_data(source, found, target, layout, reco2utt)
    logging.getLogger(__name__).info("converted %s (%s) to %s", source, found, output)
