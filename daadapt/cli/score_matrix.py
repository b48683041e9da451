"""The `score-matrix` verb."""

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, given, reject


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
@allow_commands_option
def command(
    model: str,
    enrol: str,
    test: str,
    last: tuple[str, ...],
    trials: str | None,
    num_utts: str | None,
    spk2utt: str | None,
    enrolment: str,
    cohort: str | None,
    cohort_top: int | None,
    calibration: str | None,
    normalize_length: bool | None,
    simple_length_normalization: bool | None,
) -> None:
    """Score trials, or every pair, with a PLDA model.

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
    trials = trials or next(iter(positional_trials), None)
    if not spk2utt:
        reject("enrolment", because="without --spk2utt")
    if enrolment == "exact":
        reject("num_utts", because="to --enrolment exact, which counts the vectors itself")
    if not cohort:
        reject("cohort_top", because="without --cohort")
    check_rescaling(normalize_length, simple_length_normalization)

    import logging
    from functools import cache

    from daadapt.cli.jobs.score_matrix import ScoringJob
    from daadapt.io.calibrations import read_calibration
    from daadapt.io.models import read_model
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import table_target
    from daadapt.io.vectors import Vectors, read_vectors

    check_outputs((table_target(scores) if trials else scores, Output.SCORES))
    back_end = read_model(model)[0].with_kaldi_rescaling(
        normalize_length, simple_length_normalization
    )

    @cache
    def read(specifier: str) -> Vectors:
        return read_vectors(specifier, dim=back_end.input_dim)

    job = ScoringJob(
        back_end,
        enrol,
        test,
        read,
        spk2utt,
        enrolment == "exact",
        num_utts,
        cohort,
        cohort_top,
        read_calibration(calibration) if calibration else None,
    )
    count = job.score_list(trials, scores) if trials else job.score_all(scores)
    logging.getLogger(__name__).info("wrote %d scores to %s", count, scores)
