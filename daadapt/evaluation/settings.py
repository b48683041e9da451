"""Operating points, and the defaults of an evaluation. It needs no numpy, so --help is quick."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from daadapt.options import Given, check_number

if TYPE_CHECKING:
    from daadapt.arrays import Floats

STANDARD_PRIORS = (0.01, 0.001)
STANDARD_FA_RATES = (0.01, 0.001)


class Resampling:
    """The statistical settings of confidence intervals."""

    confidence = 0.95
    draws = 1000
    seed = 0
    # With fewer speakers in the target trials, too few resamples differ for an interval to hold.
    min_speakers = 5


@dataclass(frozen=True)
class Cost:
    """An operating point: the prior of a target, and the cost of each kind of error."""

    p_target: float
    c_miss: float = 1.0
    c_fa: float = 1.0

    def __post_init__(self) -> None:
        check_number("p_target", self.p_target, 0, 1)
        check_number("c_miss", self.c_miss, 0)
        check_number("c_fa", self.c_fa, 0)

    @property
    def threshold(self) -> float:
        """Bayes' threshold on the log-likelihood ratio."""
        return math.log(self.c_fa / self.c_miss) + bayes_threshold(self.p_target)

    def normalised(self, p_miss: Floats, p_fa: Floats) -> Floats:
        """The expected cost, over that of the better fixed decision."""
        miss, false_alarm = self.c_miss * self.p_target, self.c_fa * (1 - self.p_target)
        return (miss * p_miss + false_alarm * p_fa) / min(miss, false_alarm)


@dataclass(frozen=True)
class PrimaryCost:
    """The mean of the normalised costs at these priors, over partitions of equal weight."""

    p_targets: tuple[float, ...]
    equalised: tuple[str, ...] = ()  # the key's columns whose combinations are the partitions
    data_source: str | None = None  # only the trials that have this in the column data_source

    @property
    def has_own_weights(self) -> bool:
        return bool(self.equalised or self.data_source)


NAMED_COSTS = {"sre08": Cost(0.01, c_miss=10.0), "sre10": Cost(0.001)}
_TELEPHONE_PRIORS = (0.01, 0.005)
_TELEPHONE_COLUMNS = ("num_enroll_segs", "phone_num_match", "gender")
PRIMARY_COSTS = {
    "sre16": PrimaryCost(_TELEPHONE_PRIORS, (*_TELEPHONE_COLUMNS, "language")),
    "sre18-cmn2": PrimaryCost(_TELEPHONE_PRIORS, (*_TELEPHONE_COLUMNS, "source_type"), "cmn2"),
    "sre18-vast": PrimaryCost((0.05,), (), "vast"),
    "cprimary": PrimaryCost(_TELEPHONE_PRIORS),
}
MEAN_COSTS = {"sre18": ("sre18-cmn2", "sre18-vast")}  # NIST averages only the actual costs
COST_NAMES = sorted([*NAMED_COSTS, *PRIMARY_COSTS, *MEAN_COSTS])


def chosen_costs(
    priors: Iterable[float], c_miss: float, c_fa: float, names: Iterable[str]
) -> dict[str, Cost]:
    """The standard priors and these, at the given costs of errors; then the named costs."""
    costs = {str(prior): Cost(prior, c_miss, c_fa) for prior in (*STANDARD_PRIORS, *priors)}
    return costs | {name: NAMED_COSTS[name] for name in names if name in NAMED_COSTS}


def chosen_primaries(names: Iterable[str]) -> list[str]:
    """The primary costs that these names stand for."""
    parts = {part for name in names for part in MEAN_COSTS.get(name, [name])}
    return [name for name in PRIMARY_COSTS if name in parts]


def check_evaluation_options(given: Given) -> None:
    """Refuses options of `evaluate` that do not go together."""
    if "clusters" in given:
        given.reject(*(given.keys() - {"clusters", "json"}), because="with --clusters")
    if "eer_only" in given:
        others = given.keys() - {"eer_only", "columns", "utt2reco"}
        given.reject(*others, because="with --eer-only")
    if not given.has("bootstrap", "compare"):
        given.reject("utt2spk", "confidence", "seed", because="without --bootstrap or --compare")


def bayes_threshold(prior: float) -> float:
    """The LLR above which accepting is the better decision, when both errors cost the same."""
    return math.log(1 - prior) - math.log(prior)
