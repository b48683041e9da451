"""Every detection metric of one or two systems, with intervals, as a table or as JSON's dicts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.evaluation.bootstrap import Bootstrap, corrected
from daadapt.evaluation.detection import SortedScores, Tally
from daadapt.evaluation.settings import Cost, Resampling

Groupings = dict[str, dict[str, Ints]]  # for each way to group trials, each condition's rows

_TITLES = {
    "eer_percent": "EER %",
    "rocch_eer_percent": "ROCCH-EER %",
    "min_dcf": "minDCF",
    "act_dcf": "actDCF",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
}
_CEILINGS = {"eer_percent": 100, "rocch_eer_percent": 50, "min_dcf": 1, "min_cllr": 1}
_SYSTEMS = ("scores", "baseline", "difference")


@dataclass(frozen=True)
class Result:
    """Arrays run over systems (one; or two and their difference), then over metrics.

    `values` is None for trials of one class. `intervals` has a last axis of low and high.
    """

    targets: int
    nontargets: int
    values: Floats | None = None
    intervals: Floats | None = None
    p_values: Floats | None = None


@dataclass(frozen=True)
class Evaluation:
    """What to measure: the costs, by name, and the confidence of the intervals."""

    costs: Mapping[str, Cost]
    confidence: float = Resampling.confidence

    def run(
        self, systems: Sequence[Floats], is_target: Bools, bootstrap: Bootstrap | None = None
    ) -> Result:
        """Measures one system's scores; or two systems', and the first less the second."""
        targets = int(is_target.sum())
        counts = (targets, len(is_target) - targets)
        if not all(counts):
            return Result(*counts)
        tallies = (SortedScores.split(scores, is_target).tally() for scores in systems)
        values = _with_difference(np.array([self._measure(tally) for tally in tallies]))
        speakers = bootstrap.target_speakers(is_target) if bootstrap else 0
        if not bootstrap or speakers < Resampling.min_speakers:
            return Result(*counts, values)
        draws = _with_difference(bootstrap.replicate(systems, is_target, self._measure))
        draws = corrected(draws, values, speakers, self.confidence)
        tail = (1 - self.confidence) / 2
        low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method="weibull")
        intervals = np.stack([np.minimum(low, values), np.maximum(high, values)], axis=-1)
        ceilings = [[_CEILINGS.get(key, np.inf)] for key, _ in self._metrics]
        intervals[: len(systems)] = intervals[: len(systems)].clip(0, ceilings)
        p_values = _two_sided_p(draws[:, -1]) if len(systems) > 1 else None
        return Result(*counts, values, intervals, p_values)

    def report(
        self,
        systems: Sequence[Floats],
        is_target: Bools,
        groupings: Groupings,
        bootstrap: Bootstrap | None = None,
    ) -> tuple[dict[str, Any], str]:
        """The results on all trials and in each condition: for JSON, and as text."""
        if bootstrap:
            bootstrap.require_speakers(is_target)
        pooled = self.run(systems, is_target, bootstrap)
        report, tables = self.as_dict(pooled), [self.as_table(pooled)]
        report["costs"] = {name: asdict(cost) for name, cost in self.costs.items()}
        if bootstrap:
            report["bootstrap"] = {"draws": bootstrap.draws, "confidence": self.confidence}
        for grouping, groups in groupings.items():
            results = report.setdefault("conditions", {}).setdefault(grouping, {})
            for value, rows in groups.items():
                resampling = bootstrap.of_trials(rows) if bootstrap else None
                result = self.run([one[rows] for one in systems], is_target[rows], resampling)
                results[value] = self.as_dict(result)
                tables.append(f"{grouping} = {value}: {self.as_table(result)}")
        return report, "\n\n".join(tables)

    def as_dict(self, result: Result) -> dict[str, Any]:
        report: dict[str, Any] = {"targets": result.targets, "nontargets": result.nontargets}
        if result.values is None:
            return report
        for system, values in enumerate(result.values):
            part = report.setdefault(_SYSTEMS[system], {}) if system else report
            part.update(self._nested(values))
            if result.intervals is not None:
                part["intervals"] = self._nested(result.intervals[system])
        if result.p_values is not None:
            report["difference"]["p_values"] = self._nested(result.p_values)
        return report

    def as_table(self, result: Result) -> str:
        counts = f"{result.targets} target and {result.nontargets} non-target trials"
        if result.values is None:
            return f"{counts}: the metrics need both kinds"
        columns = [["", *(self._title(*metric) for metric in self._metrics)]]
        for system, values in enumerate(result.values):
            columns.append([_SYSTEMS[system], *(f"{value:.4f}" for value in values)])
            if result.intervals is not None:
                spans = (f"[{low:.4f}, {high:.4f}]" for low, high in result.intervals[system])
                columns.append([f"{100 * self.confidence:g}% interval", *spans])
        if result.p_values is not None:
            columns.append(["p", *(f"{p:.3f}" for p in result.p_values)])
        rows = aligned(columns)
        return "\n".join([counts, *(rows if len(columns) > 2 else rows[1:])])

    @property
    def _metrics(self) -> list[tuple[str, str | None]]:
        """Each metric's key and its cost's name, in the order of `_measure`."""
        return [(key, cost) for key in _TITLES for cost in (self.costs if "dcf" in key else [None])]

    def _measure(self, tally: Tally) -> list[float]:
        roc, costs = tally.roc, self.costs.values()
        return [
            100 * roc.eer,
            100 * roc.rocch_eer,
            *(roc.min_dcf(*astuple(cost)) for cost in costs),
            *(tally.act_dcf(cost) for cost in costs),
            tally.cllr,
            roc.min_cllr,
        ]

    def _nested(self, values: Floats) -> dict[str, Any]:
        nested: dict[str, Any] = {}
        for (key, cost), value in zip(self._metrics, values.tolist(), strict=True):
            nested[key] = value if cost is None else {**nested.get(key, {}), cost: value}
        return nested

    def _title(self, key: str, name: str | None) -> str:
        if name is None:
            return _TITLES[key]
        cost = self.costs[name]
        weights = "" if cost.c_miss == cost.c_fa else f", {cost.c_miss:g}:{cost.c_fa:g}"
        return f"{_TITLES[key]}({name}{weights})"


def aligned(columns: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table, with its first column flush left and the others flush right."""
    padded = []
    for index, column in enumerate(columns):
        width = max(map(len, column))
        padded.append([cell.rjust(width) if index else cell.ljust(width) for cell in column])
    return ["  ".join(row) for row in zip(*padded, strict=True)]


def _with_difference(values: Floats) -> Floats:
    """For two systems on the last axis but one, appends the first less the second."""
    return np.concatenate([values, values[..., :-1, :] - values[..., 1:, :]], axis=-2)


def _two_sided_p(differences: Floats) -> Floats:
    """Twice the share of draws on the rarer side of zero; never 0, which draws cannot show."""
    rarer = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    p_values: Floats = np.minimum(2 * (rarer + 1) / (len(differences) + 1), 1.0)
    return p_values
