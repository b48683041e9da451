"""Every detection metric of one or two systems, with intervals, as a table or as JSON's dicts."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation import thresholds
from daadapt.evaluation.bootstrap import Bootstrap, corrected
from daadapt.evaluation.detection import Tally
from daadapt.evaluation.results import Metric, Result, ceiling_of
from daadapt.evaluation.settings import (
    MEAN_COSTS,
    PRIMARY_COSTS,
    STANDARD_FA_RATES,
    Cost,
    Resampling,
)
from daadapt.evaluation.weighting import MAIN, Partitions, Tallies, tallies_of
from daadapt.inputs import as_key, as_scores

log = logging.getLogger(__name__)

type Groupings = dict[str, dict[str, Ints]]  # for each way to group, each condition's rows


@dataclass(frozen=True)
class Evaluation:
    """What to measure. `primaries` are names from PRIMARY_COSTS."""

    costs: Mapping[str, Cost]
    confidence: float = Resampling.confidence
    primaries: Sequence[str] = ()
    fa_rates: Sequence[float] = STANDARD_FA_RATES
    thresholds: Sequence[float] = ()
    partitions: Partitions = field(default_factory=dict)

    def run(
        self, systems: Sequence[ArrayLike], is_target: ArrayLike, bootstrap: Bootstrap | None = None
    ) -> Result:
        """Measures one system's scores; or two systems', and the first less the second.

        Each system's scores and `is_target` have the shape (trials,).
        """
        is_target = as_key(is_target)
        checked = [as_scores(scores, len(is_target)) for scores in systems]
        if len(checked) not in (1, 2):
            raise DaadaptError("give a list of one system's scores, or of two systems'")
        targets = int(is_target.sum())
        result = Result(targets, len(is_target) - targets, self.costs, self.confidence)
        if not (result.targets and result.nontargets):
            return result
        measured, found = [], []
        for scores in checked:
            tallies = tallies_of(scores, is_target, self.partitions)
            measured.append(self._measure(tallies))
            found.append(self._thresholds(tallies[MAIN]))
        values = _with_difference(np.array([list(one.values()) for one in measured]))
        result = replace(result, metrics=list(measured[0]), values=values, thresholds=found)
        speakers = bootstrap.target_speakers(is_target) if bootstrap else 0
        if not bootstrap or speakers < Resampling.min_speakers:
            return result

        usable = {name: rows for name, rows in self.partitions.items() if name in tallies}
        draws = bootstrap.replicate(
            checked, is_target, lambda drawn: list(self._measure(drawn).values()), usable
        )
        draws = corrected(_with_difference(draws), values, speakers, self.confidence)
        tail = (1 - self.confidence) / 2
        low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method="weibull")
        intervals = np.stack([np.minimum(low, values), np.maximum(high, values)], axis=-1)
        ceilings = [[ceiling_of(metric)] for metric in result.metrics]
        intervals[: len(systems)] = intervals[: len(systems)].clip(0, ceilings)
        p_values = _two_sided_p(draws[:, -1]) if len(systems) > 1 else None
        return replace(result, intervals=intervals, p_values=p_values)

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
        self._check_primaries(pooled)
        _warn_if_reversed(pooled)
        report, tables = pooled.as_dict(), [pooled.as_table()]
        report["costs"] = {name: asdict(cost) for name, cost in self.costs.items()}
        report["costs"] |= {name: asdict(PRIMARY_COSTS[name]) for name in self.primaries}
        if bootstrap:
            report["bootstrap"] = {"draws": bootstrap.draws, "confidence": self.confidence}
        for grouping, groups in groupings.items():
            results = report.setdefault("conditions", {}).setdefault(grouping, {})
            for value, rows in groups.items():
                partitions = {name: part[rows] for name, part in self.partitions.items()}
                result = replace(self, partitions=partitions).run(
                    [scores[rows] for scores in systems],
                    is_target[rows],
                    bootstrap.of_trials(rows) if bootstrap else None,
                )
                results[value] = result.as_dict()
                tables.append(f"{grouping} = {value}: {result.as_table()}")
        return report, "\n\n".join(tables)

    def _measure(self, tallies: Tallies) -> dict[Metric, float]:
        tally, costs = tallies[MAIN], self.costs.items()
        roc = tally.roc
        values: dict[Metric, float] = {
            ("eer_percent", None): 100 * roc.eer,
            ("rocch_eer_percent", None): 100 * roc.rocch_eer,
            **{("min_dcf", name): roc.min_dcf(*astuple(cost)) for name, cost in costs},
            **{("act_dcf", name): tally.act_dcf(cost) for name, cost in costs},
            ("cllr", None): tally.cllr,
            ("min_cllr", None): roc.min_cllr,
        }
        for rate in self.fa_rates:
            values["miss_percent_at_fa", str(rate)] = 100 * thresholds.miss_rate_at(tally, rate)
        for threshold in self.thresholds:
            p_miss, p_fa = tally.error_rates_at(threshold)
            values["miss_percent", str(threshold)] = 100 * p_miss
            values["fa_percent", str(threshold)] = 100 * p_fa
        return values | self._primary_costs(tallies)

    def _primary_costs(self, tallies: Tallies) -> dict[Metric, float]:
        """Each prior has its own threshold, which all partitions share."""
        values: dict[Metric, float] = {}
        for name in self.primaries:
            primary = PRIMARY_COSTS[name]
            tally = tallies.get(name if primary.has_own_weights else MAIN)
            if tally is None:
                continue
            if primary.has_own_weights:
                values["nist_eer_percent", name] = 100 * tally.roc.eer
            values["min_dcf", name] = _mean(map(tally.roc.min_dcf, primary.p_targets))
            values["act_dcf", name] = _mean(map(tally.act_dcf, map(Cost, primary.p_targets)))
        for name, parts in MEAN_COSTS.items():
            if all(("act_dcf", part) in values for part in parts):
                values["act_dcf", name] = _mean(values["act_dcf", part] for part in parts)
        return values

    def _thresholds(self, tally: Tally) -> dict[Metric, float]:
        found: dict[Metric, float] = {("eer_threshold", None): thresholds.eer_threshold(tally)}
        for name, cost in self.costs.items():
            found["min_dcf_threshold", name] = thresholds.min_dcf_threshold(tally, cost)
        for rate in self.fa_rates:
            found["fa_threshold", str(rate)] = thresholds.false_accept_threshold(tally, rate)
        return found

    def _check_primaries(self, pooled: Result) -> None:
        missing = [name for name in self.primaries if ("act_dcf", name) not in pooled.metrics]
        if missing:
            problem = f"no target or no non-target trial counts towards {' or '.join(missing)}"
            if len(missing) == len(self.primaries):
                raise DaadaptError(f"{problem}; check the column data_source")
            log.warning("%s, so it is left out", problem)


def _warn_if_reversed(result: Result) -> None:
    """Warns of an EER more than two standard errors above 50%, as distances would give."""
    chance = 50 + 50 * math.sqrt(1 / result.targets + 1 / result.nontargets)
    for name, values, _ in zip(
        ("scores", "baseline's scores"), result.values, result.thresholds, strict=False
    ):
        if values[0] >= min(chance, 100):
            log.warning(
                "the %s look reversed: targets score lower than non-targets. If they are "
                "distances, negate them, which gives an EER of %.4f%%; else check the key's labels",
                *(name, 100 - values[0]),
            )


def _with_difference(values: Floats) -> Floats:
    """For two systems on the last axis but one, appends the first less the second."""
    return np.concatenate([values, values[..., :-1, :] - values[..., 1:, :]], axis=-2)


def _two_sided_p(differences: Floats) -> Floats:
    """Twice the share of draws on the rarer side of zero; never 0, which draws cannot show."""
    rarer = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    p_values: Floats = np.minimum(2 * (rarer + 1) / (len(differences) + 1), 1.0)
    return p_values


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))
