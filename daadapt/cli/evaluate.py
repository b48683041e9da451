"""`daadapt evaluate`: detection metrics of scores, or the quality of clusters."""

import os
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, reject
from daadapt.errors import blaming
from daadapt.evaluation.settings import (
    COST_NAMES,
    STANDARD_FA_RATES,
    Cost,
    Resampling,
    chosen_costs,
    chosen_primaries,
)

if TYPE_CHECKING:
    from daadapt.evaluation.plots import Curves
    from daadapt.io.streams.specifiers import Source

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
@click.option(
    "--c-miss", type=_ERROR_COST, default=Cost.c_miss, help="Cost of a miss, at every prior."
)
@click.option(
    "--c-fa", type=_ERROR_COST, default=Cost.c_fa, help="Cost of a false alarm, likewise."
)
@click.option(
    "--cost",
    "cost_names",
    type=click.Choice(COST_NAMES, case_sensitive=False),
    multiple=True,
    help="Add the DCFs of a NIST evaluation. May be repeated.",
)
@click.option(
    "--equalise",
    "--equalize",
    "equalised",
    metavar="COLUMNS",
    multiple=True,
    help="Weight each combination of these columns of the key equally, as in gender,language.",
)
@click.option(
    "--fa-rate",
    "fa_rates",
    type=Number(0, 1, max_open=True),
    multiple=True,
    help="Give the miss rate at this false-accept rate, besides 0.01 and 0.001. May be repeated.",
)
@click.option(
    "--threshold",
    "thresholds",
    type=Number(),
    multiple=True,
    help="Give both error rates when scores from this one up are accepted. May be repeated.",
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
    "--confidence",
    type=Number(0.5, 1, max_open=True),
    default=Resampling.confidence,
    help="Of the intervals.",
)
@click.option("--seed", type=click.IntRange(0), default=Resampling.seed, help="Of the resampling.")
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
@columns_option
@allow_commands_option
def command(scores: "Source", key: str, as_json: bool, clusters: bool, **options: Any) -> None:
    """Measure scores against a key, or clusters against speakers.

    SCORES is a list of `enrol test score` lines, or a matrix from score-matrix. KEY has lines
    `enrol test target|nontarget`; VoxCeleb's, CN-Celeb's, VoxSRC's and NIST's layouts work too.
    They are joined by id, and every trial of KEY must have a score. Prints EER, minimum and actual
    normalised DCF, Cllr, minimum Cllr, and the thresholds that reach them.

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
        if not options["draws"] and not options["compare"]:
            reject("utt2spk", "confidence", "seed", because="without --bootstrap or --compare")
        report, table = _evaluate_scores(scores, key, options)
    click.echo(encode_json(report) if as_json else f"{table}\n", nl=False)


def _evaluate_scores(
    source: "Source", key: str, options: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    from daadapt.evaluation.bootstrap import Bootstrap
    from daadapt.evaluation.report import Evaluation
    from daadapt.io.trial_groups import read_groupings, read_partitions, trial_speakers
    from daadapt.io.trials import read_scored_key, scores_for

    images = options["det_plot"], options["bayes_plot"]
    if any(images):
        from daadapt.io.outputs import Output, check_outputs

        check_outputs(*((image, Output.IMAGE) for image in images))
    trials, scores, is_target = read_scored_key(source, key, options["columns"])
    systems = {os.fspath(source): scores}
    if options["compare"]:
        name = f"{os.fspath(options['compare'])} (baseline)"
        systems[name] = scores_for(trials, options["compare"], key, options["columns"])
    groupings = read_groupings(
        trials, key, options["headings"], options["by_enrol"], options["by_test"]
    )
    bootstrap = None
    if options["draws"] or options["compare"]:
        speakers = trial_speakers(trials, is_target, key, options["utt2spk"])
        bootstrap = Bootstrap(*speakers, options["draws"] or Resampling.draws, options["seed"])
    costs = chosen_costs(
        options["priors"], options["c_miss"], options["c_fa"], options["cost_names"]
    )
    primaries = chosen_primaries(options["cost_names"])
    equalised = [name.strip() for names in options["equalised"] for name in names.split(",")]
    partitions = read_partitions(trials, is_target, key, equalised, primaries)
    fa_rates = (*STANDARD_FA_RATES, *options["fa_rates"])
    evaluation = Evaluation(
        costs, options["confidence"], primaries, fa_rates, options["thresholds"], partitions
    )
    with blaming(key):
        report, table = evaluation.report([*systems.values()], is_target, groupings, bootstrap)
    if equalised:
        report["equalised"] = equalised
        table = f"Equal weight for each combination of {', '.join(equalised)}\n{table}"
    if trials.spoofs:
        report["spoof_trials"] = trials.spoofs
        table += f"\n{trials.spoofs} spoof trials were set aside"
    if any(images):
        from daadapt.evaluation.plots import curves_of

        _write_plots(curves_of(systems, is_target, groupings, partitions), *images)
    return report, table


def _write_plots(curves: "Curves", det_image: str | None, bayes_image: str | None) -> None:
    from daadapt.evaluation.plots import bayes_error_plot, det_plot, rendered
    from daadapt.io.streams.files import open_output

    for path, plot in [(det_image, det_plot), (bayes_image, bayes_error_plot)]:
        if path:
            with open_output(path) as stream:
                stream.write(rendered(plot(curves), image_format=path.rpartition(".")[2]))


def _evaluate_clusters(found_name: "Source", true_name: str) -> tuple[dict[str, Any], str]:
    from daadapt.evaluation.clustering import adjusted_rand, fragmentation, purity
    from daadapt.evaluation.results import aligned
    from daadapt.io.labels import read_two_labellings

    found, true = read_two_labellings(os.fspath(found_name), true_name)
    counts = {
        "utterances": len(found),
        "clusters": int(found.max()) + 1,
        "speakers": int(true.max()) + 1,
    }
    metrics = {one.__name__: one(found, true) for one in (purity, fragmentation, adjusted_rand)}
    cells = [*map(str, counts.values()), *(f"{value:.4f}" for value in metrics.values())]
    return counts | metrics, "\n".join(aligned([[*counts, *metrics], cells]))
