"""One log-likelihood ratio from several systems' scores, and from the two sides' durations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.calibration.logistic import fit_features
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration, Extent, Record
from daadapt.calibration.settings import PRIOR, check_prior
from daadapt.errors import DaadaptError, blaming
from daadapt.inputs import as_key, as_numbers, as_scores

type Durations = tuple[Floats, Floats]  # of each trial's enrolment and test side

DURATION_MEASURES = ("shorter", "longer", "longer / shorter")


@dataclass(frozen=True)
class Fusion:
    """LLR = weights . (a score of each system, then any duration measures) + offset.

    Durations are clipped to `duration_range`, so the map never extrapolates.
    """

    weights: tuple[float, ...]
    offset: float
    records: tuple[Record, ...]  # one for each system
    duration_range: tuple[float, float] | None = None
    notes: Mapping[str, Any] = field(default_factory=dict, compare=False)  # how it was learned

    @classmethod
    def fit(
        cls,
        scores: Sequence[ArrayLike],
        is_target: ArrayLike,
        prior: float = PRIOR,
        durations: Durations | None = None,
        max_duration: float = np.inf,
        origins: Sequence[Origin | None] = (),
    ) -> Self:
        """By logistic regression. `scores` has a (trials,) array for each system."""
        check_prior(prior)
        is_target = as_key(is_target)
        systems = _as_systems(scores, durations, len(is_target))
        span = _duration_range(durations, max_duration) if durations is not None else None
        features = _features(systems, durations, span)
        weights, offset = fit_features(features, is_target, prior, len(scores))
        records = tuple(
            Record(origin, Extent.of(values[is_target], values[~is_target]))
            for values, origin in zip(systems, origins or [None] * len(scores), strict=True)
        )
        return cls(
            tuple(weights.tolist()), offset, records, span, {"method": "logistic", "prior": prior}
        )

    @property
    def is_affine(self) -> bool:
        """Whether it is a plain calibration, of one score."""
        return len(self.weights) == 1

    @property
    def calibration(self) -> CheckedCalibration:
        """The same map, if it is affine."""
        (scale,), (record,) = self.weights, self.records
        return CheckedCalibration(scale, self.offset, record, self.notes)

    def formula(self, systems: Sequence[str]) -> str:
        names = [*systems, *(DURATION_MEASURES if self.duration_range else ())]
        terms = (
            f"{weight:+.6g} x {name}" for weight, name in zip(self.weights, names, strict=True)
        )
        return f"{' '.join(terms)} {self.offset:+.6g}".removeprefix("+")

    def require(self, systems: int, has_durations: bool) -> None:
        """Refuses inputs other than those that it was learned from."""
        if systems != len(self.records):
            raise DaadaptError(
                f"it was learned on {len(self.records)} score file(s), but there are {systems}; "
                "give them in the order that `calibrate` had"
            )
        if has_durations and not self.duration_range:
            raise DaadaptError("it was learned without durations; leave out --durations")
        if self.duration_range and not has_durations:
            raise DaadaptError("it was learned with durations; give --durations")

    def __call__(
        self,
        scores: Sequence[ArrayLike],
        durations: Durations | None = None,
        origins: Sequence[Origin | None] = (),
    ) -> Floats:
        self.require(len(scores), durations is not None)
        systems = _as_systems(scores, durations, as_numbers(scores[0]).size)
        for index, record in enumerate(self.records):
            with blaming(f"system {index + 1}"):
                record.check(origins[index] if origins else None, systems[index])
        features = _features(systems, durations, self.duration_range)
        llrs: Floats = np.array(self.weights) @ features + self.offset
        return llrs


def _as_systems(
    scores: Sequence[ArrayLike], durations: Durations | None, count: int
) -> list[Floats]:
    for side in () if durations is None else durations:
        as_scores(side, count, "the durations")
    if not len(scores):
        raise DaadaptError("give the scores of at least one system")
    return [as_scores(system, count, "each system's scores") for system in scores]


def _duration_range(durations: Durations, max_duration: float) -> tuple[float, float]:
    shortest, longest = float(np.min(durations)), min(float(np.max(durations)), max_duration)
    if shortest <= 0:
        raise DaadaptError(f"a duration is {shortest:g}; all must be positive")
    if shortest >= longest:
        raise DaadaptError(
            f"every duration counts as {longest:g} seconds, so they tell nothing; raise "
            "--max-duration, or leave out --durations"
        )
    return shortest, longest


def _features(
    scores: Sequence[Floats], durations: Durations | None, span: tuple[float, float] | None
) -> Floats:
    """WeSpeaker's measures of duration, less the difference, which the first two imply."""
    if durations is None or span is None:
        return np.array(scores) if len(scores) > 1 else np.atleast_2d(scores[0])
    shorter, longer = np.minimum(*durations).clip(*span), np.maximum(*durations).clip(*span)
    return np.array([*scores, shorter, longer, longer / shorter])
