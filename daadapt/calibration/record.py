"""What a map keeps of the scores that it was learned on, so that it can refuse others."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.calibration.origin import Origin
from daadapt.errors import DaadaptError, blaming
from daadapt.inputs import as_numbers

SAMPLE_SIZE = 10_000
CHECKED_ROWS = 100  # the scores among so many utterances show whether a calibration suits them
REMEDY = "score as for `calibrate`, or run `calibrate` on scores like these"


@dataclass(frozen=True)
class Extent:
    """The range and spread of some scores, to compare where a file does not give their origin.

    It tells cosines from a PLDA's scores, but seldom one PLDA from another.
    """

    low: float
    high: float
    spread: float  # of the narrowest class

    # Wide enough for another domain, or for a list of targets alone.
    FEWEST_SCORES: ClassVar[int] = 50
    MARGIN: ClassVar[float] = 0.25  # of the range, on each side
    MOST_OUTSIDE: ClassVar[float] = 0.25
    LEAST_SPREAD: ClassVar[float] = 1 / 8

    @classmethod
    def of(cls, *classes: Floats) -> Self | None:
        """Of the targets and the non-targets or, without labels, of all the scores."""
        if sum(scores.size for scores in classes) < cls.FEWEST_SCORES:
            return None
        return cls(
            float(min(scores.min() for scores in classes)),
            float(max(scores.max() for scores in classes)),
            min(_spread(_sorted_sample(scores)) for scores in classes),
        )

    def difference(self, scores: Floats) -> str | None:
        """How `scores` differ grossly from these, in words."""
        if scores.size < self.FEWEST_SCORES:
            return None
        sample, margin = _sorted_sample(scores), self.MARGIN * (self.high - self.low)
        outside = np.mean((sample < self.low - margin) | (sample > self.high + margin))
        if outside > self.MOST_OUTSIDE or _spread(sample) < self.LEAST_SPREAD * self.spread:
            return f"{self}, but these lie from {sample[0]:.3g} to {sample[-1]:.3g}"
        return None

    def __str__(self) -> str:
        return f"scores from {self.low:.3g} to {self.high:.3g}"


@dataclass(frozen=True)
class Record:
    """Either part may be unknown. An empty record refuses nothing."""

    origin: Origin | None = None
    extent: Extent | None = None

    def check(self, origin: Origin | None, scores: Floats | None = None) -> None:
        """Refuses scores of another origin or, where either is unknown, of another extent."""
        if difference := self._difference(origin, scores):
            raise DaadaptError(f"it was learned on {difference}; {REMEDY}")

    def _difference(self, origin: Origin | None, scores: Floats | None) -> str | None:
        if self.origin and origin:
            return self.origin.difference(origin)
        if not self.extent:
            return None
        if origin and origin.is_bounded and max(-self.extent.low, self.extent.high) > 1.001:
            return f"{self.extent}, but these are cosines"
        return None if scores is None else self.extent.difference(scores)


@dataclass(frozen=True)
class CheckedCalibration(Calibration):
    """A map that refuses scores unlike those that it was learned on.

    It is about to be used on scores of `applied_to`. `notes` tell people how it was learned.
    """

    record: Record
    notes: Mapping[str, Any] = field(default_factory=dict)
    name: str = "the calibration"
    applied_to: Origin | None = None

    @classmethod
    def of(cls, calibration: Calibration, record: Record, notes: Mapping[str, Any]) -> Self:
        return cls(calibration.scale, calibration.offset, record, notes)

    @classmethod
    def of_model(cls, model: Model) -> Self:
        """A model's own map, from its scores without it. The thresholds are of mapped scores."""
        if model.calibration is None or not model.is_calibrated:
            raise DaadaptError("these vectors have too few recurring speakers to calibrate on")
        thresholds = {f"{rate:g}": score for rate, score in model.thresholds.items()}
        notes = {"method": "held-out speakers", "thresholds": thresholds}
        return cls.of(model.calibration, Record(Origin.of(model.uncalibrated())), notes)

    @property
    def origin(self) -> Origin | None:
        return self.record.origin

    def check(self, scores: Floats | None = None) -> None:
        with blaming(self.name):
            self.record.check(self.applied_to, scores)

    def __call__(self, scores: ArrayLike) -> Floats:
        scores = as_numbers(scores)
        self.check(scores)
        return super().__call__(scores)


def check_square(calibration: Calibration | None, origin: Origin | None, scores: Floats) -> None:
    """Refuses a calibration that records other scores than these, of one set against itself."""
    if isinstance(calibration, CheckedCalibration):
        step = len(scores) // CHECKED_ROWS + 1
        sample = scores[::step, ::step]
        replace(calibration, applied_to=origin).check(sample[np.triu_indices(len(sample), 1)])


def _sorted_sample(scores: Floats) -> Floats:
    if scores.size > SAMPLE_SIZE:
        scores = scores.flat[np.random.default_rng(0).integers(scores.size, size=SAMPLE_SIZE)]
    return np.sort(scores, axis=None)


def _spread(ordered: Floats) -> float:
    """The width of the middle 80%."""
    tenth = len(ordered) // 10
    return float(ordered[-1 - tenth] - ordered[tenth])
