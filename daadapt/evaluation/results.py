"""The results of an evaluation, as JSON's dicts and as a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from daadapt.arrays import Floats
from daadapt.evaluation.settings import Cost

type Metric = tuple[str, str | None]  # JSON's key, and the key within it if it is a map

_TITLES = {
    "eer_percent": "EER %",
    "rocch_eer_percent": "ROCCH-EER %",
    "min_dcf": "minDCF({})",
    "act_dcf": "actDCF({})",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
    "miss_percent_at_fa": "miss % at FA {}",
    "miss_percent": "miss % at threshold {}",
    "fa_percent": "FA % at threshold {}",
    "nist_eer_percent": "EER({}) %",
    "eer_threshold": "threshold at EER",
    "min_dcf_threshold": "threshold at minDCF({})",
    "fa_threshold": "threshold at FA {}",
}
_CEILINGS = {"rocch_eer_percent": 50, "min_dcf": 1, "min_cllr": 1}
# A typed threshold is on the first system's scale, and says nothing about a baseline.
_OF_FIRST_SYSTEM = ("miss_percent", "fa_percent")
_SYSTEMS = ("scores", "baseline", "difference")


@dataclass(frozen=True)
class Result:
    """Arrays run over systems (one; or two and their difference), then over `metrics`.

    Trials of one class have no metrics. `intervals` has a last axis of low and high. Each system
    has `thresholds`, without intervals or differences.
    """

    targets: int
    nontargets: int
    costs: Mapping[str, Cost]
    confidence: float
    metrics: Sequence[Metric] = ()
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    thresholds: Sequence[Mapping[Metric, float]] = ()
    intervals: Floats | None = None
    p_values: Floats | None = None

    def as_dict(self) -> dict[str, Any]:
        report: dict[str, Any] = {"targets": self.targets, "nontargets": self.nontargets}
        for system, values in enumerate(self.values):
            part = report.setdefault(_SYSTEMS[system], {}) if system else report
            part.update(_nested(self._shown(system, values)))
            if system < len(self.thresholds):
                part.update(_nested(self.thresholds[system]))
            if self.intervals is not None:
                part["intervals"] = _nested(self._shown(system, self.intervals[system]))
        if self.p_values is not None:
            report["difference"]["p_values"] = _nested(self._shown(-1, self.p_values))
        return report

    def as_table(self) -> str:
        counts = f"{self.targets} target and {self.nontargets} non-target trials"
        if not self.metrics:
            return f"{counts}: the metrics need both kinds"
        columns = [["", *map(self._title, [*self.metrics, *self.thresholds[0]])]]
        for system, values in enumerate(self.values):
            columns.append([_SYSTEMS[system], *self._cells(system, values, "{:.4f}")])
            if system < len(self.thresholds):
                columns[-1] += map(str, self.thresholds[system].values())
            if self.intervals is not None:
                spans = self._cells(system, self.intervals[system], "[{0[0]:.4f}, {0[1]:.4f}]")
                columns.append([f"{100 * self.confidence:g}% interval", *spans])
        if self.p_values is not None:
            columns.append(["p", *self._cells(-1, self.p_values, "{:.3f}")])
        rows = aligned([column + [""] * (len(columns[0]) - len(column)) for column in columns])
        return "\n".join([counts, *map(str.rstrip, rows if len(columns) > 2 else rows[1:])])

    def _shown(self, system: int, values: Floats) -> dict[Metric, Any]:
        pairs = zip(self.metrics, values.tolist(), strict=True)
        return {one: value for one, value in pairs if not system or one[0] not in _OF_FIRST_SYSTEM}

    def _cells(self, system: int, values: Floats, form: str) -> list[str]:
        shown = self._shown(system, values)
        return [form.format(shown[one]) if one in shown else "" for one in self.metrics]

    def _title(self, metric: Metric) -> str:
        key, name = metric
        cost = self.costs.get(name or "")
        if "dcf" in key and cost and cost.c_miss != cost.c_fa:
            name = f"{name}, {cost.c_miss:g}:{cost.c_fa:g}"
        elif name and key in ("miss_percent_at_fa", "fa_threshold"):
            name = f"{100 * float(name):g}%"
        return _TITLES[key].format(name)


def ceiling_of(metric: Metric) -> float:
    key, _ = metric
    return _CEILINGS.get(key, 100 if "percent" in key else math.inf)


def aligned(columns: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a table, with its first column flush left and the others flush right."""
    padded = []
    for index, column in enumerate(columns):
        width = max(map(len, column))
        padded.append([cell.rjust(width) if index else cell.ljust(width) for cell in column])
    return ["  ".join(row) for row in zip(*padded, strict=True)]


def _nested(values: Mapping[Metric, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for (key, name), value in values.items():
        nested[key] = value if name is None else {**nested.get(key, {}), name: value}
    return nested
