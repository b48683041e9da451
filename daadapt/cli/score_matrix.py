"""The `score-matrix` verb."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import KALDI, SOURCE, Verb, allow_commands_option, reject
from daadapt.options import check_rescaling

if TYPE_CHECKING:
    from daadapt import Backend
    from daadapt.arrays import Floats
    from daadapt.backend.sides import Side
    from daadapt.io.streams.specifiers import Source


KALDI_OPTIONS = ("num_utts", "target_energy", "normalize_length", "simple_length_normalization")


@dataclass(frozen=True)
class _Options:
    """The options of `command`. None means that one is not given."""

    trials: str | None
    columns: tuple[dict[str, str], ...]
    spk2utt: str | None
    num_utts: str | None
    enrolment: str | None
    cohort: Source | None
    cohort_top: int | None
    calibration: str | None
    target_energy: float | None
    normalize_length: bool | None
    simple_length_normalization: bool | None


@click.command("score-matrix", cls=Verb, sections={KALDI: KALDI_OPTIONS})
@click.argument("model")
@click.argument("enrol", type=SOURCE)
@click.argument("test", type=SOURCE)
@click.argument("trials_and_scores", nargs=-1, required=True, metavar="[TRIALS] SCORES")
@click.option("--trials", metavar="TRIALS", help="Score these pairs only. A key will do.")
@click.option(
    "--num-utts", metavar="TABLE", help="How many utterances each enrolment vector averages."
)
@click.option("--spk2utt", metavar="MAP", help="Enrol each speaker from several ENROL vectors.")
@click.option(
    "--enrolment",
    type=click.Choice(["average", "exact"]),
    show_default="exact if adapt or train-plda gave the model thresholds",
    help="With --spk2utt: score the vectors' mean as one vector, or take the exact joint LLR.",
)
@click.option(
    "--cohort",
    type=SOURCE,
    metavar="VECTORS",
    help="S-normalise against these vectors. The model's thresholds then no longer apply.",
)
@click.option(
    "--cohort-top",
    type=click.IntRange(2),
    help="Adaptive S-norm: use only each side's this many highest cohort scores.",
)
@click.option("--calibration", metavar="FILE", help="Apply this output of `calibrate` last.")
@click.option(
    "--target-energy",
    type=click.FloatRange(0, 1),
    help="Score within recordings, after a PCA of each that keeps this share of its variance; "
    "1 is no PCA. The arguments are then MODEL RECO2UTT VECTORS SCORES.",
)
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
    model: str,
    enrol: Source,
    test: Source,
    trials_and_scores: tuple[str, ...],
    trials: str | None,
    **others: Any,
) -> None:
    """Score trials, or every pair, with a model or with `cosine`.

    With trials, SCORES gets a line `enrol test score` for each, in their order. Without, it gets
    the whole ENROL x TEST matrix: HDF5 if its name ends in .h5, and otherwise an ark. With
    --target-energy it gets a matrix for each recording, as from ivector-plda-scoring-dense.

    \b
    Examples:
      daadapt score-matrix --trials eval/trials plda.h5 eval/vectors.ark eval/vectors.ark scores
      daadapt score-matrix plda.h5 in_domain/vectors.ark in_domain/vectors.ark matrix.h5
      daadapt score-matrix --target-energy=0.1 plda ark:reco2utt scp:xvector.scp ark:scores.ark
    """
    *trial_lists, scores = trials_and_scores
    if trials:
        trial_lists.append(trials)
    if len(trial_lists) > 1:
        raise click.UsageError("give one list of trials, as --trials or just before SCORES.")
    if "" in trial_lists:
        raise click.UsageError("TRIALS is an empty word; name the list, or leave it out.")
    options = _Options(trials=trial_lists[0] if trial_lists else None, **others)
    _check_options(options)

    import logging

    from daadapt import Backend
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import table_target

    check_outputs((table_target(scores) if options.trials else scores, Output.SCORES))
    back_end = Backend.load(model).rescaling(
        options.normalize_length, options.simple_length_normalization
    )
    if options.target_energy is None:
        count = _score_sets(back_end, enrol, test, scores, options)
    else:
        reco2utt, vectors = enrol, test  # the arguments of ivector-plda-scoring-dense
        count = _score_recordings(back_end, reco2utt, vectors, scores, options.target_energy)
    logging.getLogger(__name__).info("wrote %d scores to %s", count, scores)


def _check_options(options: _Options) -> None:
    if options.target_energy is not None:
        because = "with --target-energy, which scores every pair of each recording"
        reject("trials", "spk2utt", "num_utts", "cohort", "calibration", because=because)
        if options.trials:
            raise click.UsageError("with --target-energy, give MODEL RECO2UTT VECTORS SCORES.")
    if not options.trials:
        reject("columns", because="without TRIALS")
    if not options.spk2utt:
        reject("enrolment", because="without --spk2utt")
    if options.enrolment == "exact":
        reject("num_utts", because="to --enrolment exact, which counts the vectors itself")
    if not options.cohort:
        reject("cohort_top", because="without --cohort")
    check_rescaling(options.normalize_length, options.simple_length_normalization)


def _score_sets(
    back_end: Backend, enrol_source: Source, test_source: Source, output: str, options: _Options
) -> int:
    """Writes the scores of the trials, or of every pair, and returns their number."""
    import logging
    from functools import cache, partial

    from daadapt.calibration.origin import Origin
    from daadapt.io.calibrations import read_calibration
    from daadapt.io.enrolments import read_enrolment
    from daadapt.io.ids import rows_of
    from daadapt.io.matrices import write_matrix
    from daadapt.io.trials import read_trials, write_scores
    from daadapt.io.vectors import read_vectors

    log = logging.getLogger(__name__)
    trials = read_trials(options.trials, options.columns) if options.trials else None
    # One pipe may be named for several of the sets, and can be read only once.
    read_once = cache(partial(read_vectors, dim=back_end.model.input_dim))
    enrol, test = read_once(enrol_source), read_once(test_source)
    cohort = read_once(options.cohort) if options.cohort else None
    if cohort and (shared := {*enrol.ids, *test.ids} & {*cohort.ids}):
        log.warning("%d cohort ids are also enrolment or test ids", len(shared))
    s_norm: dict[str, Any] = {
        "cohort": cohort.values if cohort else None,
        "cohort_top": options.cohort_top,
    }

    # A calibration suits only scores of the origin (model and cohort) that it was learned on.
    origin = Origin.of(back_end.model, **s_norm, scored=test.values)
    calibration = read_calibration(options.calibration, origin) if options.calibration else None

    enrol_ids = enrol.ids
    enrolled: Floats | Side = enrol.values
    if enrolment := read_enrolment(
        enrol,
        enrol_source,
        spk2utt=options.spk2utt,
        num_utts=options.num_utts,
        trial_ids=trials.enrol_ids if trials else None,
        trials_name=options.trials,
    ):
        exact = None if options.enrolment is None else options.enrolment == "exact"
        enrol_ids = enrolment.ids
        enrolled = back_end.enrol(
            enrolment.vectors, enrolment.speakers, counts=enrolment.counts, exact=exact
        )

    if trials:
        trials_name = str(options.trials)
        test_rows = rows_of(trials.test_ids, test.ids, trials_name, str(test_source))
        enrol_rows = rows_of(trials.enrol_ids, enrol_ids, trials_name, str(enrol_source))
        scores = back_end.score_trials(
            enrolled, test.values, enrol_rows[trials.enrol], test_rows[trials.test], **s_norm
        )
        write_scores(output, trials, calibration(scores) if calibration else scores)
        return len(trials)
    blocks = back_end.score_blocks(enrolled, test.values, **s_norm)
    if calibration:
        blocks, origin = map(calibration, blocks), origin.after(calibration)
    write_matrix(output, enrol_ids, test.ids, blocks, origin)
    return len(enrol_ids) * len(test.ids)


def _score_recordings(
    back_end: Backend, reco2utt: Source, source: Source, output: str, target_energy: float
) -> int:
    """Writes a matrix for each recording, and returns the number of scores."""
    from daadapt.io.enrolments import vectors_by_group
    from daadapt.io.labels import read_groups
    from daadapt.io.matrices import write_recording_matrices
    from daadapt.io.vectors import read_vectors

    groups, data = read_groups(reco2utt), read_vectors(source, dim=back_end.model.input_dim)
    vectors, recordings = vectors_by_group(data, source, groups, reco2utt)
    matrices = back_end.score_recordings(vectors, recordings, target_energy)
    write_recording_matrices(output, groups, matrices)
    return sum(len(segments) ** 2 for segments in groups.values())
