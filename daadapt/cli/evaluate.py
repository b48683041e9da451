"""`daadapt evaluate`: detection metrics of scores, or the quality of clusters."""

from __future__ import annotations

import logging
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.verb import Verb, reject
from daadapt.errors import DaadaptError

if TYPE_CHECKING:
    from daadapt.arrays import Bools, Floats, Ints
    from daadapt.evaluation.bootstrap import Bootstrap
    from daadapt.evaluation.detection import Cost
    from daadapt.io.trials import Trials

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
STANDARD_PRIORS = (0.01, 0.001)
DRAWS_FOR_COMPARISON = 1000
IMAGE_FORMATS = ("png", "pdf", "svg")
MAX_CURVES = 10  # as many as there are colours

_ERROR_COST = Number(1e-9, 1e9)


def _image_format(path: str) -> str:
    if (suffix := PurePath(path).suffix[1:].lower()) not in IMAGE_FORMATS:
        raise click.UsageError(f"end the plot's name, {path!r}, in .png, .pdf or .svg.")
    return suffix


@click.command("evaluate", cls=Verb)
@click.argument("scores")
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
@click.option("--det-plot", metavar="IMAGE", help="Draw DET curves to a .png, .pdf or .svg file.")
@click.option("--bayes-plot", metavar="IMAGE", help="Draw actual and minimum DCF by prior.")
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
    import json

    if clusters:
        reject(*options, because="with --clusters")
    if scores == key == "-":
        raise click.UsageError("only one input can be standard input.")
    report, table = _clustering(scores, key) if clusters else _detection(scores, key, **options)
    versioned = {"format_version": FORMAT_VERSION, **report}
    click.echo(json.dumps(versioned, indent=2) if as_json else table)


def _clustering(found_name: str, true_name: str) -> tuple[dict[str, Any], str]:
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


def _detection(
    scores_name: str,
    key_name: str,
    *,
    compare: str | None,
    draws: int | None,
    confidence: float,
    **options: Any,
) -> tuple[dict[str, Any], str]:
    from dataclasses import asdict

    from daadapt.evaluation.report import Evaluation
    from daadapt.io.trials import read_scored_key, scores_for

    draws = draws or (DRAWS_FOR_COMPARISON if compare else None)
    if not draws:
        reject("utt2spk", "confidence", "seed", because="without --bootstrap or --compare")
    plots = {kind: options[kind] for kind in ("det_plot", "bayes_plot") if options[kind]}
    image_formats = [_image_format(path) for path in plots.values()]
    evaluation = Evaluation(_costs(options), confidence)

    trials, scores, is_target = read_scored_key(scores_name, key_name)
    systems = [scores, scores_for(trials, compare, key_name)] if compare else [scores]
    groupings = _groupings(trials, key_name, options)
    bootstrap = _bootstrap(trials, is_target, key_name, draws, options) if draws else None

    pooled = evaluation.run(systems, is_target, bootstrap)
    report, tables = evaluation.as_dict(pooled), [evaluation.as_table(pooled)]
    report["costs"] = {name: asdict(cost) for name, cost in evaluation.costs.items()}
    if bootstrap:
        report["bootstrap"] = {"draws": draws, "confidence": confidence, "seed": bootstrap.seed}
    for grouping, groups in groupings.items():
        results = report.setdefault("conditions", {}).setdefault(grouping, {})
        for value, rows in groups.items():
            result = evaluation.run_on(rows, systems, is_target, bootstrap)
            results[value] = evaluation.as_dict(result)
            tables.append(f"{grouping} = {value}: {evaluation.as_table(result)}")
    if plots:
        named = list(zip([scores_name, compare or ""], systems, strict=False))
        _draw(plots, image_formats, named, is_target, groupings)
    return report, "\n\n".join(tables)


def _costs(options: dict[str, Any]) -> dict[str, Cost]:
    from daadapt.evaluation.detection import NAMED_COSTS, Cost

    priors = (*STANDARD_PRIORS, *options["priors"])
    costs = {str(prior): Cost(prior, options["c_miss"], options["c_fa"]) for prior in priors}
    return costs | {name: NAMED_COSTS[name] for name in options["cost_names"]}


def _groupings(
    trials: Trials, key_name: str, options: dict[str, Any]
) -> dict[str, dict[str, Ints]]:
    """For each way of grouping the trials, the rows of each condition."""
    from daadapt.io.conditions import rows_by_column, rows_by_table

    groupings = {name: rows_by_column(trials, name, key_name) for name in options["headings"]}
    if table := options["by_enrol"]:
        groupings["enrol"] = rows_by_table(trials.enrol_ids, trials.enrol, table, key_name)
    if table := options["by_test"]:
        groupings["test"] = rows_by_table(trials.test_ids, trials.test, table, key_name)
    return groupings


def _bootstrap(
    trials: Trials, is_target: Bools, key_name: str, draws: int, options: dict[str, Any]
) -> Bootstrap:
    from daadapt.evaluation.bootstrap import MIN_SPEAKERS, Bootstrap, linked_speakers
    from daadapt.io.conditions import read_trial_speakers
    from daadapt.io.ids import numbered

    if options["utt2spk"]:
        enrol, test = read_trial_speakers(options["utt2spk"], trials, key_name)
    else:
        ids, first_test = numbered(trials.enrol_ids + trials.test_ids), len(trials.enrol_ids)
        enrol, test = linked_speakers(ids[trials.enrol], ids[first_test + trials.test], is_target)
        if (enrol == test)[~is_target].any():  # the sides reuse names: model 7 is not segment 7
            enrol, test = linked_speakers(trials.enrol, first_test + trials.test, is_target)
    bootstrap = Bootstrap(enrol, test, draws, options["seed"])
    if not bootstrap.has_enough_speakers(is_target):
        raise DaadaptError(
            f"the target trials of {key_name} have fewer than {MIN_SPEAKERS} speakers, too few to "
            "resample; if there are more, name them with --utt2spk"
        )
    log.info("resampling %d speakers %d times", max(enrol.max(), test.max()) + 1, draws)
    return bootstrap


def _draw(
    paths: dict[str, str],
    image_formats: list[str],
    systems: list[tuple[str, Floats]],
    is_target: Bools,
    groupings: dict[str, dict[str, Ints]],
) -> None:
    """One curve for each system, over all the trials and in each condition."""
    from daadapt.evaluation import plots
    from daadapt.evaluation.detection import SortedScores
    from daadapt.io.streams import open_output

    subsets: dict[str, Ints | slice] = {"": slice(None)}
    subsets |= {
        f", {grouping} = {value}": rows
        for grouping, groups in groupings.items()
        for value, rows in groups.items()
        if 0 < is_target[rows].sum() < len(rows)
    }
    if len(subsets) * len(systems) > MAX_CURVES:
        log.warning("too many conditions to tell apart in a plot; drawing the pooled trials only")
        subsets = {"": slice(None)}
    curves = [
        (name + subset, SortedScores.split(scores[rows], is_target[rows]).tally())
        for subset, rows in subsets.items()
        for name, scores in systems
    ]
    for (kind, path), image_format in zip(paths.items(), image_formats, strict=True):
        figure = plots.det_plot(curves) if kind == "det_plot" else plots.bayes_error_plot(curves)
        with open_output(path) as stream:
            stream.write(plots.rendered(figure, image_format))
