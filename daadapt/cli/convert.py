"""The `convert` verb."""

from typing import TYPE_CHECKING

import click

from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject
from daadapt.options import check_rescaling

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

MODEL_OPTIONS = ("mean", "transform", "normalize_length", "simple_length_normalization")


@click.command("convert", cls=Verb)
@click.argument("inputs", metavar="INPUT...", type=SOURCE, nargs=-1, required=True)
@click.argument("output")
@click.option(
    "--format",
    "layout",
    type=click.Choice(["hdf5", "kaldi", "pyannote", "sidekit", "hyperion"]),
    show_default="by OUTPUT's name",
    help="Whose layout to write; hdf5 is our own.",
)
@click.option("--binary", type=bool, help="Write Kaldi's layout in binary, or as text.")
@click.option(
    "--skip-bad",
    type=bool,
    default=False,
    help="Vectors: leave out those that are zero or hold NaN or infinity, and name them.",
)
@click.option("--mean", metavar="FILE", help="Model: a mean.vec or .npy vector, to subtract first.")
@click.option("--transform", metavar="FILE", help="Model: transform.mat, or VBx's transform.h5.")
@click.option("--normalize-length", type=bool, help="Model: store this option of score-matrix.")
@click.option(
    "--simple-length-normalization", type=bool, help="Model: store this option of score-matrix."
)
@click.option(
    "--reco2utt",
    metavar="MAP",
    help="Scores: give ids to Kaldi's matrix for each recording, or cut ours into such matrices.",
)
@click.option("--calibration", metavar="FILE", help="Scores: apply this map or fusion to them.")
@click.option(
    "--durations",
    metavar="TABLE",
    multiple=True,
    help="Scores: utt2dur, for a calibration that was learned with durations.",
)
@click.option(
    "--kind",
    type=click.Choice(["vectors", "scores", "key", "trials"]),
    show_default="by content",
    help="What INPUT holds, where that is ambiguous.",
)
@columns_option
@allow_commands_option
def command(
    inputs: tuple[Source, ...],
    output: str,
    layout: str | None,
    binary: bool | None,
    skip_bad: bool,
    mean: str | None,
    transform: str | None,
    normalize_length: bool | None,
    simple_length_normalization: bool | None,
    reco2utt: str | None,
    calibration: str | None,
    durations: tuple[str, ...],
    kind: str | None,
    columns: tuple[dict[str, str], ...],
) -> None:
    """Convert vectors, scores, keys or a model to another format.

    An OUTPUT that ends in .h5 is HDF5, and vectors may also be .npz, .npy or .csv. Otherwise
    vectors become a Kaldi archive, and scores and keys a text list; scores become a matrix in an
    archive if OUTPUT says ark. Several INPUTs are vectors to join, or scores to fuse.

    A model of ours becomes a folder with Kaldi's mean.vec, transform.mat and plda, and the Kaldi
    command that gives the same scores is printed. Such a folder, pyannote's, VBx's, a Kaldi PLDA
    and WeSpeaker's model become one of ours.

    \b
    Examples:
      daadapt convert xvector.*.ark vectors.npz
      daadapt convert --calibration calibration.json matrix.h5 llrs.txt
      daadapt convert --format pyannote adapted.h5 plda
      daadapt convert --mean exp/mean.vec --transform exp/transform.mat exp/plda model.h5
    """
    check_rescaling(normalize_length, simple_length_normalization)
    if not calibration:
        reject("durations", because="without --calibration")

    import logging

    from daadapt.errors import DaadaptError
    from daadapt.io import conversion
    from daadapt.io.formats import (
        MODEL_KINDS,
        SCORE_KINDS,
        VECTOR_KINDS,
        Kind,
        identify,
        rereadable,
    )
    from daadapt.io.streams.specifiers import parse_sources, sources_name

    target, layout = conversion.target_and_layout(output, layout, binary)
    sources = [rereadable(source) for source in parse_sources(inputs)]
    first = sources[0]
    found = Kind(kind) if kind else identify(first, columns)
    if calibration and found in (Kind.VECTORS, Kind.TABLE):
        found = Kind.SCORES  # which these may be; the reader will say if not
    what = f"{first} ({found})"
    if found not in MODEL_KINDS:
        reject(*MODEL_OPTIONS, because=f"to {what}")
        if layout == "pyannote":
            raise click.UsageError(f"--format does not apply to {what} with the value pyannote.")
    if found is not Kind.VECTORS:
        reject("skip_bad", because=f"to {what}")
    if found not in SCORE_KINDS:
        reject("reco2utt", "calibration", because=f"to {what}")
    if found in (Kind.KEY, Kind.TRIALS) or (found in SCORE_KINDS and not target.archive):
        reject("binary", because="to a list; write ark:FILE for a matrix of scores")
    if found not in (Kind.SCORES, Kind.KEY, Kind.TRIALS):
        reject("columns", because=f"to {what}")
    if target.form in ("npy", "npz") and found not in VECTOR_KINDS:
        raise DaadaptError(f"only vectors are written as .{target.form}, not {what}; try .h5")
    if len(sources) > 1 and found not in (Kind.VECTORS, Kind.ARRAY) and not calibration:
        raise click.UsageError(f"only vectors, or scores to fuse, can be joined; not {what}.")

    if found in MODEL_KINDS:
        model = conversion.read_any_model(first, mean, transform)
        model = model.with_kaldi_rescaling(normalize_length, simple_length_normalization)
        if command_line := conversion.convert_model(model, found, target, layout):
            click.echo(command_line)
    elif found in SCORE_KINDS:
        conversion.convert_scores(
            sources, target, layout, reco2utt, calibration, durations, columns
        )
    elif found in VECTOR_KINDS:
        conversion.convert_vectors(sources, found, target, layout, skip_bad)
    elif found in (Kind.KEY, Kind.TRIALS):
        conversion.convert_trials(first, found, target, layout, columns)
    else:
        remedy = {
            Kind.VBX_TRANSFORM: "give it as --transform, with its plda",
            Kind.PYANNOTE_PART: "name its folder",
        }.get(found, "see `daadapt info`, or say what it is with --kind")
        raise DaadaptError(f"{what} is not vectors, scores, a key or a model; {remedy}")
    log = logging.getLogger(__name__)
    log.info("converted %s (%s) to %s", sources_name(sources), found, output)
