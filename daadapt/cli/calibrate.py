"""The `calibrate` verb."""

from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject

if TYPE_CHECKING:
    from daadapt.calibration.fusion import Fusion
    from daadapt.io.streams.specifiers import Source


@click.command("calibrate", cls=Verb)
@click.argument("sources", metavar="SCORES...", type=SOURCE, nargs=-1, required=True)
@click.argument("calibration")
@click.option("--key", metavar="KEY", help="Learn from these labelled trials.")
@click.option(
    "--model",
    metavar="MODEL",
    help="Score the input, if it is vectors, with this model. Or the model that made SCORES.",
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
    type=click.Choice(["auto", "logistic", "tied-gaussians", "pseudo-speakers"]),
    default="auto",
    help="logistic needs --key. pseudo-speakers needs vectors, or a set scored against itself.",
)
@click.option(
    "--prior",
    "--p-target",
    "prior",
    type=Number(1e-9, 1, max_open=True),
    default=0.5,
    help="The targets' weight in logistic regression. 0.5 minimises Cllr; a small prior favours "
    "the high thresholds.",
)
@columns_option
@allow_commands_option
def command(sources: tuple["Source", ...], calibration: str, **options: Any) -> None:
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
    _check_options(len(sources), options)
    key, method, prior, columns = (options[name] for name in ("key", "method", "prior", "columns"))

    from daadapt.io.calibrating import Scoring, learn_with_key, learn_without_key
    from daadapt.io.calibrations import write_fusion
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.streams.specifiers import plain_target

    check_outputs((plain_target(calibration), Output.CALIBRATION))
    scoring = None
    if options["model"]:
        scoring = Scoring.read(options["model"], options["cohort"], options["cohort_top"])
    if key:
        durations = options["durations"], options["max_duration"]
        learned = learn_with_key(sources, key, scoring, prior, *durations, columns)
        notes = {"method": "logistic", "prior": prior}
    else:
        learned, notes = learn_without_key(sources[0], scoring, method, prior, columns)
    write_fusion(calibration, learned, notes)
    _log_map(learned, [str(source) for source in sources], notes["method"], prior)


def _check_options(systems: int, options: dict[str, Any]) -> None:
    method = options["method"]
    if method in ("tied-gaussians", "pseudo-speakers"):
        reject("key", because=f"to --method {method}, which uses no labels")
    if not options["key"]:
        if method == "logistic" or systems > 1:
            needing = "fusing several SCORES" if systems > 1 else "--method logistic"
            raise click.UsageError(f"{needing} needs --key.")
        reject("durations", because="without --key")
        if method != "pseudo-speakers":
            reject("prior", because="without --key or --method pseudo-speakers")
    if systems > 1:
        reject("model", because="to several systems' scores")
    for option, needed in (
        ("cohort", "model"),
        ("cohort_top", "cohort"),
        ("max_duration", "durations"),
    ):
        if not options[needed]:
            reject(option, because=f"without --{needed}")


def _log_map(learned: "Fusion", systems: list[str], method: str, prior: float) -> None:
    import logging

    from daadapt.evaluation.detection import bayes_threshold

    log = logging.getLogger(__name__)
    if not learned.is_affine:
        log.info("LLR = %s, by %s", learned.formula(systems), method)
        return
    log.info("LLR = %s, by %s", learned.formula(["score"]), method)
    for target_prior in sorted({0.5, 0.01, 0.001, prior}, reverse=True):
        threshold = bayes_threshold(target_prior)
        log.info(
            "Bayes threshold at a target prior of %g: LLR %.3f, raw score %.6g",
            *(target_prior, threshold, learned.calibration.score_at(threshold)),
        )
