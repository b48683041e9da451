"""The part of `daadapt evaluate` that measures scores: read, call, draw."""

import logging
from dataclasses import asdict, dataclass
from typing import Any

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation.bootstrap import MIN_SPEAKERS, Bootstrap, linked_speakers
from daadapt.evaluation.detection import NAMED_COSTS, Cost, SortedScores
from daadapt.evaluation.report import Evaluation
from daadapt.io.conditions import read_trial_speakers, rows_by_column, rows_by_table
from daadapt.io.ids import ranks
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.files import open_output
from daadapt.io.trials import Trials, read_scored_key, scores_for

log = logging.getLogger(__name__)

STANDARD_PRIORS = (0.01, 0.001)
DRAWS_FOR_COMPARISON = 1000
MAX_CURVES = 10  # as many as there are colours

# For each way of grouping the trials, the rows of each condition.
Groupings = dict[str, dict[str, Ints]]


@dataclass(frozen=True)
class Request:
    """The verb's arguments and options."""

    scores: str
    key: str
    priors: tuple[float, ...]
    c_miss: float
    c_fa: float
    cost_names: tuple[str, ...]
    draws: int | None
    compare: str | None
    utt2spk: str | None
    confidence: float
    seed: int
    headings: tuple[str, ...]
    by_enrol: str | None
    by_test: str | None
    det_plot: str | None
    bayes_plot: str | None


def evaluate_scores(request: Request) -> tuple[dict[str, Any], str]:
    """The results, for JSON and as text."""
    check_outputs((request.det_plot, Output.IMAGE), (request.bayes_plot, Output.IMAGE))
    trials, scores, is_target = read_scored_key(request.scores, request.key)
    systems = [scores]
    if request.compare:
        systems.append(scores_for(trials, request.compare, request.key))
    groupings = _groupings(request, trials)
    bootstrap = _bootstrap(request, trials, is_target) if request.draws or request.compare else None

    evaluation = Evaluation(_costs(request), request.confidence)
    pooled = evaluation.run(systems, is_target, bootstrap)
    report, tables = evaluation.as_dict(pooled), [evaluation.as_table(pooled)]
    report["costs"] = {name: asdict(cost) for name, cost in evaluation.costs.items()}
    if bootstrap:
        report["bootstrap"] = {"draws": bootstrap.draws, "confidence": request.confidence}
    for grouping, groups in groupings.items():
        results = report.setdefault("conditions", {}).setdefault(grouping, {})
        for value, rows in groups.items():
            result = evaluation.run_on(rows, systems, is_target, bootstrap)
            results[value] = evaluation.as_dict(result)
            tables.append(f"{grouping} = {value}: {evaluation.as_table(result)}")
    if request.det_plot or request.bayes_plot:
        _draw(request, systems, is_target, groupings)
    return report, "\n\n".join(tables)


def _costs(request: Request) -> dict[str, Cost]:
    priors = (*STANDARD_PRIORS, *request.priors)
    costs = {str(prior): Cost(prior, request.c_miss, request.c_fa) for prior in priors}
    return costs | {name: NAMED_COSTS[name] for name in request.cost_names}


def _groupings(request: Request, trials: Trials) -> Groupings:
    groupings = {name: rows_by_column(trials, name, request.key) for name in request.headings}
    if table := request.by_enrol:
        groupings["enrol"] = rows_by_table(trials.enrol_ids, trials.enrol, table, request.key)
    if table := request.by_test:
        groupings["test"] = rows_by_table(trials.test_ids, trials.test, table, request.key)
    return groupings


def _bootstrap(request: Request, trials: Trials, is_target: Bools) -> Bootstrap:
    if request.utt2spk:
        enrol, test = read_trial_speakers(request.utt2spk, trials, request.key)
    else:
        ids, first_test = ranks(trials.enrol_ids + trials.test_ids), len(trials.enrol_ids)
        enrol, test = linked_speakers(ids[trials.enrol], ids[first_test + trials.test], is_target)
        if (enrol == test)[~is_target].any():  # the sides reuse names: model 7 is not segment 7
            enrol, test = linked_speakers(trials.enrol, first_test + trials.test, is_target)
    bootstrap = Bootstrap(enrol, test, request.draws or DRAWS_FOR_COMPARISON, request.seed)
    if bootstrap.target_speakers(is_target) < MIN_SPEAKERS:
        raise DaadaptError(
            f"the target trials of {request.key} have fewer than {MIN_SPEAKERS} speakers, too few "
            "to resample; if there are more, name them with --utt2spk"
        )
    log.info("resampling %d speakers", max(enrol.max(), test.max()) + 1)
    return bootstrap


def _draw(request: Request, systems: list[Floats], is_target: Bools, groupings: Groupings) -> None:
    """One curve for each system, over all the trials and in each condition."""
    from daadapt.evaluation.plots import bayes_error_plot, det_plot, rendered

    conditions = {
        f", {grouping} = {value}": rows
        for grouping, groups in groupings.items()
        for value, rows in groups.items()
        if 0 < is_target[rows].sum() < len(rows)
    }
    if (1 + len(conditions)) * len(systems) > MAX_CURVES:
        log.warning("too many conditions to tell apart in a plot; drawing the pooled trials only")
        conditions = {}
    subsets: dict[str, Ints | slice] = {"": slice(None), **conditions}
    curves = [
        (f"{name}{subset}", SortedScores.split(scores[rows], is_target[rows]).tally())
        for subset, rows in subsets.items()
        for name, scores in zip([request.scores, request.compare], systems, strict=False)
    ]
    for path, plot in [(request.det_plot, det_plot), (request.bayes_plot, bayes_error_plot)]:
        if path:
            with open_output(path) as stream:
                stream.write(rendered(plot(curves), image_format=path.rpartition(".")[2]))
