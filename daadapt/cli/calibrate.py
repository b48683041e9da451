"""The `calibrate` verb."""

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject


@click.command("calibrate", cls=Verb)
@click.argument("scores", type=SOURCE)
@click.argument("calibration")
@click.option("--key", metavar="KEY", help="Learn from these labelled trials.")
@click.option(
    "--method",
    type=click.Choice(["auto", "logistic", "tied-gaussians", "pseudo-speakers"]),
    default="auto",
    help="logistic needs --key. pseudo-speakers needs a set scored against itself.",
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
@allow_commands_option
def command(scores: str, calibration: str, key: str | None, method: str, prior: float) -> None:
    """Learn the map from scores to log-likelihood ratios.

    SCORES is a list or a matrix from score-matrix; a vector's score against itself is left out.
    CALIBRATION gets JSON, with LLR = scale x score + offset, for the --calibration option of
    score-matrix and cluster-ahc.

    With --key the map comes from logistic regression. Without, it comes from two tied Gaussians if
    the scores have that shape. Real scores seldom do: then a square matrix is clustered into
    pseudo-speakers, which serve as the key, and a list is refused.

    \b
    Examples:
      daadapt calibrate --key dev/trials dev.scores calibration.json
      daadapt score-matrix adapted.h5 in_domain/vectors.ark in_domain/vectors.ark matrix.h5
      daadapt calibrate matrix.h5 calibration.json
    """
    if method in ("tied-gaussians", "pseudo-speakers"):
        reject("key", because=f"to --method {method}, which uses no labels")
    if method == "logistic" and not key:
        raise click.UsageError("--method logistic needs --key.")
    if not key and method != "pseudo-speakers":
        reject("prior", because="without --key or --method pseudo-speakers")

    import logging

    from daadapt.calibration import fit_logistic
    from daadapt.cluster.self_calibration import calibrate_without_labels
    from daadapt.errors import blaming
    from daadapt.evaluation.detection import bayes_threshold
    from daadapt.io.calibrations import write_calibration
    from daadapt.io.outputs import Output, check_outputs
    from daadapt.io.pair_scores import read_pair_scores
    from daadapt.io.streams.specifiers import parse_source, plain_target
    from daadapt.io.trials import read_scored_key

    check_outputs((plain_target(calibration), Output.CALIBRATION))
    source = parse_source(scores).kept()
    if key:
        _, values, is_target = read_scored_key(source, key)
        with blaming(str(source)):
            learned = fit_logistic(values, is_target, prior)
        notes = {"method": "logistic", "prior": prior}
    else:
        pairs, square = read_pair_scores(source)
        with blaming(str(source)):
            learned, notes = calibrate_without_labels(pairs, square, method, prior)
    write_calibration(calibration, learned, notes)
    log = logging.getLogger(__name__)
    log.info("LLR = %.6g x score %+.6g, by %s", learned.scale, learned.offset, notes["method"])
    for target_prior in sorted({0.5, 0.01, 0.001, prior}, reverse=True):
        threshold = bayes_threshold(target_prior)
        log.info(
            "Bayes threshold at a target prior of %g: LLR %.3f, raw score %.6g",
            *(target_prior, threshold, learned.score_at(threshold)),
        )
