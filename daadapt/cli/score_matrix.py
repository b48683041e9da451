"""The `score-matrix` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, given, reject

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source


def check_rescaling(normalize_length: bool | None, simple: bool | None) -> None:
    if normalize_length is False and simple:
        reject("simple_length_normalization", because="with --normalize-length=false")


@click.command("score-matrix", cls=Verb)
@click.argument("model")
@click.argument("enrol", type=SOURCE)
@click.argument("test", type=SOURCE)
@click.argument("last", nargs=-1, required=True, metavar="[TRIALS] SCORES")
@click.option("--trials", metavar="TRIALS", help="Score these pairs only. A key will do.")
@click.option(
    "--num-utts", metavar="TABLE", help="How many utterances each enrolment vector averages."
)
@click.option("--spk2utt", metavar="MAP", help="Enrol each speaker from several ENROL vectors.")
@click.option(
    "--enrolment",
    type=click.Choice(["average", "exact"]),
    default="average",
    help="With --spk2utt: score the vectors' mean as one vector, or take the exact joint LLR.",
)
@click.option("--cohort", type=SOURCE, metavar="VECTORS", help="S-normalise against these vectors.")
@click.option(
    "--cohort-top",
    type=click.IntRange(2),
    help="Adaptive S-norm: use only each side's this many highest cohort scores.",
)
@click.option("--calibration", metavar="FILE", help="Apply this output of `calibrate` last.")
@click.option(
    "--normalize-length",
    type=bool,
    show_default="true for a Kaldi model",
    help="Rescale vectors in the PLDA's space as Kaldi does; false gives the textbook LLR.",
)
@click.option(
    "--simple-length-normalization",
    type=bool,
    help="Kaldi's other rescaling, to length sqrt(dimension).",
)
@columns_option
@allow_commands_option
def command(
    model: str, enrol: "Source", test: "Source", last: tuple[str, ...], **options: Any
) -> None:
    """Score trials, or every pair, with a model or with `cosine`.

    With trials, SCORES gets a line `enrol test score` for each, in their order. Without, it gets
    the whole ENROL x TEST matrix: HDF5 if its name ends in .h5, and otherwise an ark.

    \b
    Examples:
      daadapt score-matrix --trials eval/trials plda.h5 eval/vectors.ark eval/vectors.ark scores
      daadapt score-matrix plda.h5 in_domain/vectors.ark in_domain/vectors.ark matrix.h5
    """
    *positional_trials, scores = last
    if len(positional_trials) + len(given("trials")) > 1:
        raise click.UsageError("give one list of trials, as --trials or just before SCORES.")
    if "" in positional_trials:
        raise click.UsageError("TRIALS is an empty word; name the list, or leave it out.")
    trials_name = options["trials"] or next(iter(positional_trials), None)
    spk2utt, num_utts, cohort = options["spk2utt"], options["num_utts"], options["cohort"]
    exact = options["enrolment"] == "exact"
    rescaling = options["normalize_length"], options["simple_length_normalization"]
    if not trials_name:
        reject("columns", because="without TRIALS")
    if not spk2utt:
        reject("enrolment", because="without --spk2utt")
    if exact:
        reject("num_utts", because="to --enrolment exact, which counts the vectors itself")
    if not cohort:
        reject("cohort_top", because="without --cohort")
    check_rescaling(*rescaling)

    import logging
    from functools import cache, partial

    from daadapt import Backend
    from daadapt.calibration.origin import Origin
    from daadapt.io.calibrations import read_calibration
    from daadapt.io.matrices import write_matrix
    from daadapt.io.models import read_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import table_target
    from daadapt.io.trial_sides import ScoringFiles, prepare_sides
    from daadapt.io.trials import read_trials, write_scores
    from daadapt.io.vectors import read_vectors

    log = logging.getLogger(__name__)
    check_outputs((table_target(scores) if trials_name else scores, Output.SCORES))
    back_end = Backend(read_model(model)[0].with_kaldi_rescaling(*rescaling))
    trials = read_trials(trials_name, options["columns"]) if trials_name else None
    # Each set is read once, as a pipe requires.
    read = cache(partial(read_vectors, dim=back_end.model.input_dim))
    files = ScoringFiles(enrol, test, spk2utt, num_utts, trials_name)
    sides = prepare_sides(back_end.model, files, read, trials, exact)
    s_norm = {"cohort": cohort and read(cohort).values, "cohort_top": options["cohort_top"]}
    if cohort and (shared := {*read(enrol).ids, *read(test).ids} & {*read(cohort).ids}):
        log.warning("%d cohort ids are also enrolment or test ids", len(shared))
    origin = Origin.of(back_end.model, **s_norm, scored=read(test).values)
    calibration = options["calibration"] and read_calibration(options["calibration"], origin)

    if trials:
        rows = sides.enrol_rows[trials.enrol], sides.test_rows[trials.test]
        values = back_end.score_trials(sides.enrol, sides.test, *rows, **s_norm)
        write_scores(scores, trials, calibration(values) if calibration else values)
    else:
        blocks = back_end.score_blocks(sides.enrol, sides.test, **s_norm)
        calibrated = map(calibration, blocks) if calibration else blocks
        origin = origin.after(calibration) if calibration else origin
        write_matrix(scores, sides.enrol_ids, read(test).ids, calibrated, origin)
    count = len(trials) if trials else len(sides.enrol) * len(sides.test)
    log.info("wrote %d scores to %s", count, scores)
