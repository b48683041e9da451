"""`daadapt evaluate`: detection metrics of scores, or the quality of clusters."""

import os
from typing import Any

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject

_ERROR_COST = Number(1e-9, 1e9)


def _image_name(name: str) -> str:
    if not name.lower().endswith((".png", ".pdf", ".svg")):
        raise ValueError(f"end {name!r} in .png, .pdf or .svg.")
    return name


@click.command("evaluate", cls=Verb)
@click.argument("scores", type=SOURCE)
@click.argument("key")
@click.option("--json", "as_json", type=bool, default=False, help="Print JSON, not a table.")
@click.option("--clusters", type=bool, default=False, help="Compare two files of labels.")
@click.option(
    "--p-target",
    "--prior",
    "priors",
    type=Number(1e-12, 1, max_open=True),
    multiple=True,
    help="A target prior for the DCFs, besides 0.01 and 0.001. May be repeated.",
)
@click.option("--c-miss", type=_ERROR_COST, default=1.0, help="Cost of a miss, at every prior.")
@click.option("--c-fa", type=_ERROR_COST, default=1.0, help="Cost of a false alarm, likewise.")
@click.option(
    "--cost",
    "cost_names",
    type=click.Choice(["sre08", "sre10"], case_sensitive=False),
    multiple=True,
    help="Add the DCFs of a NIST evaluation. May be repeated.",
)
@click.option(
    "--bootstrap",
    "draws",
    type=click.IntRange(100, 1_000_000),
    metavar="DRAWS",
    help="Give confidence intervals from so many resamples of the speakers; 1000 is usual.",
)
@click.option(
    "--compare",
    type=SOURCE,
    metavar="BASELINE",
    help="Another system's scores: test the differences, on the same resamples.",
)
@click.option(
    "--utt2spk",
    metavar="LABELS",
    help="The speakers of the key's ids, to resample.  [default: linked by target trials]",
)
@click.option(
    "--confidence", type=Number(0.5, 1, max_open=True), default=0.95, help="Of the intervals."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the resampling.")
@click.option(
    "--by",
    "headings",
    metavar="COLUMN",
    multiple=True,
    help="Add results by this column of the key: its heading, or its number if it has none.",
)
@click.option("--by-enrol", metavar="TABLE", help="Add results by `enrol-id condition` lines.")
@click.option("--by-test", metavar="TABLE", help="Add results by `test-id condition` lines.")
@click.option(
    "--det-plot",
    type=_image_name,
    metavar="IMAGE",
    help="Draw DET curves to a .png, .pdf or .svg file.",
)
@click.option(
    "--bayes-plot", type=_image_name, metavar="IMAGE", help="Draw actual and minimum DCF by prior."
)
@allow_commands_option
def command(scores: str, key: str, as_json: bool, clusters: bool, **options: Any) -> None:
    """Measure scores against a key, or clusters against speakers.

    SCORES is a list of `enrol test score` lines, or a matrix from score-matrix. KEY has lines
    `enrol test target|nontarget`; VoxCeleb's, CN-Celeb's, VoxSRC's and NIST's layouts work too.
    They are joined by id, and every trial of KEY must have a score. Prints EER, minimum and actual
    normalised DCF, Cllr and minimum Cllr.

    With --clusters, SCORES and KEY are the found and the true labels, as utt2spk or spk2utt.
    Prints purity, fragmentation and the adjusted Rand index.

    \b
    Examples:
      daadapt evaluate exp/scores data/eval/trials
      daadapt evaluate --compare exp/scores_before --det-plot det.png exp/scores data/eval/trials
      daadapt evaluate --clusters exp/labels data/in_domain/utt2spk
    """
    from daadapt.io.text.json_files import encode_json

    if [os.fspath(name or "") for name in (scores, key, options["compare"])].count("-") > 1:
        raise click.UsageError("only one input can be standard input.")
    if clusters:
        reject(*options, because="with --clusters")
        report, table = _evaluate_clusters(scores, key)
    else:
        from daadapt.cli.jobs.evaluate import Request, evaluate_scores

        if not options["draws"] and not options["compare"]:
            reject("utt2spk", "confidence", "seed", because="without --bootstrap or --compare")
        report, table = evaluate_scores(Request(scores, key, **options))
    click.echo(encode_json(report) if as_json else f"{table}\n", nl=False)


def _evaluate_clusters(found_name: str, true_name: str) -> tuple[dict[str, Any], str]:
    from daadapt.evaluation.clustering import adjusted_rand, fragmentation, purity
    from daadapt.evaluation.report import aligned
    from daadapt.io.labels import read_two_labellings

    found, true = read_two_labellings(found_name, true_name)
    counts = {
        "utterances": len(found),
        "clusters": int(found.max()) + 1,
        "speakers": int(true.max()) + 1,
    }
    metrics = {one.__name__: one(found, true) for one in (purity, fragmentation, adjusted_rand)}
    cells = [*map(str, counts.values()), *(f"{value:.4f}" for value in metrics.values())]
    return counts | metrics, "\n".join(aligned([[*counts, *metrics], cells]))
