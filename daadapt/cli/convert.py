"""The `convert` verb."""

import click

from daadapt.cli.score_matrix import check_rescaling
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject

MODEL_OPTIONS = ("mean", "transform", "normalize_length", "simple_length_normalization")


@click.command("convert", cls=Verb)
@click.argument("input_name", metavar="INPUT", type=SOURCE)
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
    input_name: str,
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

    from daadapt.cli.jobs.convert import (
        Output,
        convert_model,
        convert_scores,
        convert_trials,
        convert_vectors,
    )
    from daadapt.errors import DaadaptError
    from daadapt.io.foreign.models import import_model
    from daadapt.io.identify import Kind, identify
    from daadapt.io.kaldi.folders import read_folder
    from daadapt.io.streams.specifiers import parse_source

    target = Output.of(output, layout, binary)
    if os.path.isdir(input_name):
        reject("mean", "transform", "kind", because="to a folder, which brings its own files")
        source, found = parse_source(input_name), Kind.KALDI_PLDA
    else:
        source = parse_source(input_name).kept()
        found = Kind(kind) if kind else identify(source)
    is_model = found in (Kind.MODEL, Kind.KALDI_PLDA, Kind.WESPEAKER_PLDA)
    is_scores = found in (Kind.SCORES, Kind.SCORE_MATRIX, Kind.KALDI_MATRICES)
    if not is_model:
        reject(*MODEL_OPTIONS, because=f"to {source} ({found})")
    if not is_scores:
        reject("reco2utt", because=f"to {source} ({found})")

    if is_model:
        is_folder = os.path.isdir(input_name)
        model = read_folder(input_name) if is_folder else import_model(source, mean, transform)
        model = model.with_kaldi_rescaling(normalize_length, simple_length_normalization)
        if command_line := convert_model(model, target, is_ours=found is Kind.MODEL):
            click.echo(command_line)
    elif is_scores:
        convert_scores(source, target, reco2utt)
    elif found in (Kind.VECTORS, Kind.ARRAY, Kind.POSTERIORS):
        convert_vectors(source, target, found is Kind.POSTERIORS)
    elif found in (Kind.KEY, Kind.TRIALS):
        convert_trials(source, target, found is Kind.KEY)
    elif found is Kind.VBX_TRANSFORM:
        raise DaadaptError(f"{source} is VBx's transform; give it as --transform, with its plda")
    else:
        raise DaadaptError(
            f"{source} ({found}) is not vectors, scores, a key or a model; see `daadapt info`, "
            "or say what it is with --kind"
        )
    logging.getLogger(__name__).info("converted %s (%s) to %s", source, found, output)
