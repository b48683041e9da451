"""The `calibrate` verb."""

import logging
from typing import TYPE_CHECKING, Any

import click

from daadapt.calibration.settings import METHODS, PRIOR, check_calibration_options
from daadapt.cli.options import Number
from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, given_options
from daadapt.errors import DaadaptError, blaming

if TYPE_CHECKING:
    from daadapt import Backend
    from daadapt.calibration.fusion import Fusion
    from daadapt.calibration.origin import Origin
    from daadapt.calibration.record import CheckedCalibration
    from daadapt.io.streams.specifiers import Source
    from daadapt.io.vectors import Vectors

log = logging.getLogger(__name__)


SECTIONS = {"Options for durations": ("durations", "max_duration")}


@click.command("calibrate", cls=Verb, sections=SECTIONS)
@click.argument("sources", metavar="SCORES...", type=SOURCE, nargs=-1, required=True)
@click.argument("calibration")
@click.option("--key", metavar="KEY", help="Learn from these labelled trials.")
@click.option(
    "--model",
    metavar="MODEL",
    help="The model with which to score vectors, or the one that made SCORES.",
)
@click.option("--cohort", type=SOURCE, metavar="VECTORS", help="With --model: as in score-matrix.")
@click.option("--cohort-top", type=click.IntRange(2), help="With --cohort: as in score-matrix.")
@click.option(
    "--durations",
    metavar="TABLE",
    multiple=True,
    help="With --key: weigh both sides' durations too, from this utt2dur. May be repeated.",
)
@click.option(
    "--max-duration",
    type=Number(0, min_open=True),
    default=20.0,
    help="A longer duration counts as this many seconds.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="auto",
    help="logistic needs --key. pseudo-speakers needs vectors, or a set scored against itself.",
)
@click.option(
    "--prior",
    "--p-target",
    type=Number(1e-9, 1, max_open=True),
    default=PRIOR,
    help="The targets' weight in logistic regression. 0.5 minimises Cllr; a small prior favours "
    "the high thresholds.",
)
@columns_option
@allow_commands_option
def command(sources: tuple[Source, ...], calibration: str, **options: Any) -> None:
    """Learn the map from scores to log-likelihood ratios.

    SCORES is a list or a matrix of scores or, with --model, vectors. CALIBRATION gets JSON, for the
    --calibration option of score-matrix, cluster-ahc and convert. They refuse it for other scores.

    With --key the map comes from logistic regression, which also fuses several SCORES. Without,
    pseudo-speakers serve as the key. They are found as by `adapt`, in vectors or in the matrix of
    one set against itself. Other scores must have the shape of two Gaussians, which is rare.

    \b
    Examples:
      daadapt calibrate --model plda --cohort cohort.ark in_domain/vectors.ark calibration.json
      daadapt calibrate matrix.h5 calibration.json
      daadapt calibrate --key dev/trials dev.scores calibration.json
      daadapt calibrate --key dev/trials --durations dev/utt2dur a.scores b.scores fusion.json
    """
    from daadapt import Backend
    from daadapt.io.calibrations import write_calibration, write_fusion
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target
    from daadapt.io.vectors import read_vectors

    check_calibration_options(given_options(), len(sources))
    check_outputs((plain_target(calibration), Output.CALIBRATION))
    backend = Backend.load(options["model"]) if options["model"] else None
    if backend and options["cohort"]:
        options["cohort"] = read_vectors(options["cohort"], dim=backend.model.input_dim).values
    kept = [source.kept() for source in sources]
    if not options["key"]:
        learned = _without_key(kept[0], backend, options)
    elif (fusion := _with_key(kept, backend, options)).is_affine:
        learned = fusion.calibration
    else:
        write_fusion(calibration, fusion)
        log.info("LLR = %s, by logistic", fusion.formula([*map(str, sources)]))
        return
    write_calibration(calibration, learned)
    _log_map(learned, options["prior"])


def _without_key(
    source: Source, backend: Backend | None, options: dict[str, Any]
) -> CheckedCalibration:
    from daadapt.adapt.self_calibration import calibrate_scores
    from daadapt.calibration.record import CheckedCalibration, Record
    from daadapt.io.calibrated_scores import read_pair_scores
    from daadapt.io.formats import Kind, identify

    method, prior = options["method"], options["prior"]
    if backend and (vectors := _vectors_in(source, backend)):
        if method == "tied-gaussians" or options["columns"]:
            option = "--columns" if options["columns"] else "--method tied-gaussians"
            raise DaadaptError(f"{option} does not apply to vectors, which {source} holds")
        with blaming(str(source)):
            return backend.calibrate(vectors.values, prior=prior, **_s_norm(options))
    origin = _origin(source, backend, options)
    try:
        pairs = read_pair_scores(source, options["columns"])
    except DaadaptError as error:
        if identify(source) is Kind.VECTORS:
            raise DaadaptError(f"{source} holds vectors; give --model, or their scores") from error
        raise
    with blaming(str(source)):
        learned = calibrate_scores(pairs, method, prior, origin)
    return CheckedCalibration.of(learned.calibration, Record(origin, learned.extent), learned.notes)


def _with_key(sources: list[Source], backend: Backend | None, options: dict[str, Any]) -> Fusion:
    from daadapt.calibration.fusion import Fusion
    from daadapt.io.calibrated_scores import read_durations
    from daadapt.io.ids import rows_of
    from daadapt.io.trials import read_key, read_scored_key, scores_for

    (first, *others), key, columns = sources, options["key"], options["columns"]
    if backend and (vectors := _vectors_in(first, backend)):
        trials, is_target = read_key(key, columns)
        trials.require_ids(key)
        enrol = rows_of(trials.enrol_ids, vectors.ids, key, str(first))[trials.enrol]
        test = rows_of(trials.test_ids, vectors.ids, key, str(first))[trials.test]
        scores = backend.score_trials(
            vectors.values, vectors.values, enrol, test, **_s_norm(options)
        )
    else:
        trials, scores, is_target = read_scored_key(first, key, columns)
    systems = [scores, *(scores_for(trials, source, key, columns) for source in others)]
    durations = read_durations(options["durations"], trials, key), options["max_duration"]
    origins = [_origin(source, backend, options) for source in sources]
    with blaming(", ".join(map(str, sources))):
        return Fusion.fit(systems, is_target, options["prior"], *durations, origins)


def _vectors_in(source: Source, backend: Backend) -> Vectors | None:
    from daadapt.io.formats import Kind, identify
    from daadapt.io.vectors import read_vectors

    if identify(source) in (Kind.SCORES, Kind.SCORE_MATRIX, Kind.KALDI_MATRICES, Kind.KEY):
        return None
    return read_vectors(source, dim=backend.model.input_dim)


def _s_norm(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in ("cohort", "cohort_top")}


def _origin(source: Source, backend: Backend | None, options: dict[str, Any]) -> Origin | None:
    """What made the scores, by the file or by the options. The two must agree."""
    from daadapt.calibration.origin import Origin
    from daadapt.io.calibrations import read_origin

    stored = read_origin(source)
    if not backend:
        return stored
    described = Origin.of(backend.model, **_s_norm(options))
    if stored and (difference := described.difference(stored)):
        raise DaadaptError(
            f"{source} records its own model and cohort, and the options describe {difference}; "
            "leave out --model and --cohort"
        )
    return stored or described


def _log_map(learned: CheckedCalibration, prior: float) -> None:
    from daadapt.evaluation.settings import STANDARD_PRIORS, bayes_threshold

    log.info(
        "LLR = %.6g x score %+.6g, by %s", learned.scale, learned.offset, learned.notes["method"]
    )
    for target_prior in sorted({PRIOR, *STANDARD_PRIORS, prior}, reverse=True):
        threshold = bayes_threshold(target_prior)
        log.info(
            "Bayes threshold at a target prior of %g: LLR %.3f, raw score %.6g",
            *(target_prior, threshold, learned.score_at(threshold)),
        )
