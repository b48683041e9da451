"""`daadapt evaluate`: detection metrics of scores, or the quality of clusters."""

import logging
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from daadapt.cli.options import Number
from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option, given_options
from daadapt.errors import blaming
from daadapt.evaluation.settings import (
    COST_NAMES,
    STANDARD_FA_RATES,
    Cost,
    Resampling,
    check_evaluation_options,
    chosen_costs,
    chosen_primaries,
)

if TYPE_CHECKING:
    from daadapt.arrays import Bools, Floats, Ints
    from daadapt.evaluation.plots import Curves
    from daadapt.io.streams.specifiers import Source
    from daadapt.io.trials import Trials

log = logging.getLogger(__name__)

_ERROR_COST = Number(1e-9, 10**9)


def _image_name(name: str) -> str:
    if not name.lower().endswith((".png", ".pdf", ".svg")):
        raise ValueError(f"end {name!r} in .png, .pdf or .svg.")
    return name


SECTIONS = {
    "Options for detection costs": ("prior", "c_miss", "c_fa", "cost", "equalise"),
    "Options for confidence intervals": ("bootstrap", "utt2spk", "confidence", "seed"),
    "Options for conditions and plots": ("by", "by_enrol", "by_test", "det_plot", "bayes_plot"),
}


@click.command("evaluate", cls=Verb, sections=SECTIONS)
@click.argument("scores", type=SOURCE)
@click.argument("key", required=False)
@click.option("--json", type=bool, default=False, help="Print JSON, not a table.")
@click.option(
    "--eer-only", type=bool, default=False, help="Print only the EER, as compute-eer does."
)
@click.option(
    "--utt2reco",
    metavar="MAP",
    help="With speaker labels as KEY: leave out the pairs from one recording.",
)
@click.option("--clusters", type=bool, default=False, help="Compare two files of labels.")
@click.option(
    "--prior",
    "--p-target",
    type=Number(1e-12, 1, max_open=True),
    multiple=True,
    help="A target prior for the DCFs, besides 0.01 and 0.001. May be repeated.",
)
@click.option(
    "--c-miss", type=_ERROR_COST, default=Cost.c_miss, help="Cost of a miss, at every prior."
)
@click.option("--c-fa", type=_ERROR_COST, default=Cost.c_fa, help="Cost of a false accept.")
@click.option(
    "--cost",
    type=click.Choice(COST_NAMES, case_sensitive=False),
    multiple=True,
    help="Add the DCFs of a NIST evaluation. May be repeated.",
)
@click.option(
    "--equalise",
    "--equalize",
    metavar="COLUMNS",
    multiple=True,
    help="Weight each combination of these columns of the key equally, as in gender,language.",
)
@click.option(
    "--fa-rate",
    type=Number(0, 1, max_open=True),
    multiple=True,
    help="Give the miss rate at this false-accept rate, besides 0.01 and 0.001. May be repeated.",
)
@click.option(
    "--threshold",
    type=Number(),
    multiple=True,
    help="Give the error rates of SCORES, accepting from this score up. May be repeated.",
)
@click.option(
    "--bootstrap",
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
    help="The intervals' confidence level.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=Resampling.seed, help="Seeds the resampling."
)
@click.option(
    "--by",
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
def command(scores: Source, key: str | None, **options: Any) -> None:
    """Measure scores against a key, or clusters against speakers.

    SCORES is a list of `enrol test score` lines, or a matrix from score-matrix. KEY has lines
    `enrol test target|nontarget`; VoxCeleb's, CN-Celeb's, VoxSRC's and NIST's layouts work too.
    They are joined by id, and every trial of KEY must have a score. Prints EER, minimum and actual
    normalised DCF, Cllr, minimum Cllr, and the thresholds that reach them.

    With a matrix, KEY may instead be utt2spk or spk2utt: the trials are then all pairs of labelled
    vectors. Without KEY, SCORES holds the labels too, as in Kaldi's `score target|nontarget` lines.

    With --clusters, SCORES and KEY are the found and the true labels, as utt2spk or spk2utt.
    Prints purity, fragmentation and the adjusted Rand index.

    \b
    Examples:
      daadapt evaluate exp/scores data/eval/trials
      daadapt evaluate --compare exp/scores_before --det-plot det.png exp/scores data/eval/trials
      daadapt evaluate exp/matrix.h5 data/eval/utt2spk
      daadapt evaluate --clusters exp/labels data/in_domain/utt2spk
    """
    from daadapt.io.text.json_files import encode_json

    check_evaluation_options(given_options())
    if [os.fspath(name or "") for name in (scores, key, options["compare"])].count("-") > 1:
        raise click.UsageError("only one input can be standard input.")
    if options["eer_only"]:
        from daadapt.evaluation.detection import Roc

        scored = _read_scored(scores, key, options)
        click.echo(f"{100 * Roc.from_scores(scored.scores, scored.is_target).eer:.4g}")
        return
    if not options["clusters"]:
        report, table = _evaluate_scores(scores, key, options)
    elif key:
        report, table = _evaluate_clusters(scores, key)
    else:
        raise click.UsageError("--clusters needs the found labels and the true ones.")
    click.echo(encode_json(report) if options["json"] else f"{table}\n", nl=False)


@dataclass(frozen=True)
class _Scored:
    trials: Trials
    scores: Floats
    is_target: Bools
    speakers: tuple[Ints, Ints] | None = None  # known if speaker labels stood for the key


def _read_scored(source: Source, key: str | None, options: dict[str, Any]) -> _Scored:
    from daadapt.io.matrices import is_matrix_file
    from daadapt.io.streams.specifiers import parse_source
    from daadapt.io.trial_groups import is_key, read_labelled_pairs
    from daadapt.io.trials import read_scored_key, scores_for

    table = parse_source(key) if key else source
    if table.name != source.name and not options["columns"]:
        source = source.kept()
        if is_matrix_file(source) and not is_key(table := table.kept()):
            trials, (enrol, test) = read_labelled_pairs(source, table, options["utt2reco"])
            return _Scored(trials, scores_for(trials, source, table), enrol == test, (enrol, test))
    given_options().reject("utt2reco", because="unless SCORES is a matrix and KEY names speakers")
    return _Scored(*read_scored_key(source, table, options["columns"]))


def _evaluate_scores(
    source: Source, key: str | None, options: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    from daadapt.evaluation.bootstrap import Bootstrap
    from daadapt.evaluation.report import Evaluation
    from daadapt.evaluation.trials import Conditions
    from daadapt.io.trial_groups import read_side_conditions, trial_speakers
    from daadapt.io.trials import scores_for

    images = options["det_plot"], options["bayes_plot"]
    if any(images):
        from daadapt.io.outputs import Output, check_outputs

        check_outputs(*((image, Output.IMAGE) for image in images))
    scored = _read_scored(source, key, options)
    trials, is_target, key = scored.trials, scored.is_target, key or str(source)
    systems = {os.fspath(source): scored.scores}
    if baseline := options["compare"]:
        name = f"{os.fspath(baseline)} (baseline)"
        systems[name] = scores_for(trials, baseline, key, options["columns"])
    conditions = Conditions(key, trials.conditions, is_target)
    groupings = {heading: conditions.rows(heading) for heading in options["by"]}
    groupings |= read_side_conditions(trials, key, options["by_enrol"], options["by_test"])
    bootstrap = None
    if options["bootstrap"] or baseline:
        if scored.speakers:
            given_options().reject("utt2spk", because=f"to {key}, which names the speakers")
        speakers = scored.speakers or trial_speakers(trials, is_target, key, options["utt2spk"])
        bootstrap = Bootstrap(*speakers, options["bootstrap"] or Resampling.draws, options["seed"])

    primaries = chosen_primaries(options["cost"])
    equalised = [name.strip() for names in options["equalise"] for name in names.split(",")]
    evaluation = Evaluation(
        chosen_costs(options["prior"], options["c_miss"], options["c_fa"], options["cost"]),
        options["confidence"],
        primaries,
        (*STANDARD_FA_RATES, *options["fa_rate"]),
        options["threshold"],
        conditions.partitions(equalised, primaries),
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

        _write_plots(curves_of(systems, is_target, groupings, evaluation.partitions), *images)
    return report, table


def _write_plots(curves: Curves, det_image: str | None, bayes_image: str | None) -> None:
    from daadapt.evaluation.plots import bayes_error_plot, det_plot, rendered
    from daadapt.io.streams.files import open_output

    for path, plot in [(det_image, det_plot), (bayes_image, bayes_error_plot)]:
        if path:
            with open_output(path) as stream:
                stream.write(rendered(plot(curves), image_format=path.rpartition(".")[2]))


def _evaluate_clusters(found_name: Source, true_name: str) -> tuple[dict[str, Any], str]:
    from daadapt.evaluation.clustering import agreement
    from daadapt.evaluation.results import aligned
    from daadapt.io.labels import read_two_labellings

    found, true = read_two_labellings(os.fspath(found_name), true_name)
    if unknown := int((true < 0).sum()):
        log.warning("%d utterances have no speaker in %s and are left out", unknown, true_name)
    report = agreement(found, true)
    cells = [
        f"{value:.4f}" if isinstance(value, float) else str(value) for value in report.values()
    ]
    return report, "\n".join(aligned([list(report), cells]))
