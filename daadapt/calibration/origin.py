"""Which scores these are: the model and the cohort that made them, and what was done since."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model

# A fingerprint is a few groups of numbers, compared within a tolerance. A hash would change with
# the last digit, and so with the file format and the processor.
type Fingerprint = tuple[tuple[float, ...], ...]

TOLERANCE = 1e-3  # relative; rounding to float32 or to text moves a fingerprint far less
PROBES = 3
PROBE_SCALES = (0.001, 0.03, 1, 30)  # a model's mean shows only beside vectors of about its size


@dataclass(frozen=True)
class Origin:
    """Scores of one origin are on one scale, so one calibration serves them all."""

    is_cosine: bool
    model: Fingerprint
    cohort: Fingerprint = ()
    cohort_top: int | None = None
    changes: tuple[str, ...] = ()
    # True for a model's scores of the pool that it was adapted to. Such scores separate speakers
    # better than new ones will, so a map learned from them would be overconfident.
    is_calibrated: bool = False

    @classmethod
    def of(
        cls,
        model: Model | None,
        cohort: Floats | None = None,
        cohort_top: int | None = None,
        scored: Floats | None = None,
    ) -> Self:
        """Of this model's scores, or of plain cosines. `cohort` and `scored` hold raw vectors."""
        model = model or Model.cosine()
        origin = cls(model.is_cosine and not model.calibration, _model_fingerprint(model))
        if cohort is None:
            is_calibrated = scored is not None and is_calibrated_on(model, scored)
            return replace(origin, is_calibrated=is_calibrated)
        is_adaptive = cohort_top is not None and cohort_top < len(cohort)
        top = cohort_top if is_adaptive else None
        return replace(origin, cohort=_cohort_fingerprint(cohort), cohort_top=top)

    def changed(self, how: str) -> Self:
        return replace(self, changes=(*self.changes, how), is_calibrated=False)

    def after(self, calibration: Calibration) -> Self:
        """Of the same scores once they are mapped."""
        return self.changed(f"the map {calibration.scale:.6g} x score {calibration.offset:+.6g}")

    @property
    def is_bounded(self) -> bool:
        """Whether the scores lie from -1 to 1."""
        return self.is_cosine and not self.cohort and not self.changes

    def difference(self, other: Origin) -> str | None:
        """What this origin has that `other` has not, in words."""
        if self.is_cosine != other.is_cosine:
            return f"{self._kind}, but these are {other._kind}"
        if not _match(self.model, other.model):
            return "the scores of another model, or of other length normalisation options"
        if bool(self.cohort) != bool(other.cohort) or self.cohort_top != other.cohort_top:
            return f"scores with {self._normalisation}, but these have {other._normalisation}"
        if not _match(self.cohort, other.cohort):
            return "scores normalised with another cohort"
        if self.changes != other.changes:
            return f"{self._history}, but these are {other._history}"
        return None

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """From the JSON that `encode` gives. Wrong fields raise Python's own errors."""
        model, cohort = (
            tuple(tuple(map(float, group)) for group in fields[part])
            for part in ("model", "cohort")
        )
        changes = tuple(map(str, fields["changes"]))
        is_cosine, is_calibrated = bool(fields["is_cosine"]), bool(fields["is_calibrated"])
        return cls(is_cosine, model, cohort, fields["cohort_top"], changes, is_calibrated)

    @property
    def _kind(self) -> str:
        return "cosines" if self.is_cosine else "a model's log-likelihood ratios"

    @property
    def _normalisation(self) -> str:
        if not self.cohort:
            return "no cohort"
        return f"a cohort and --cohort-top {self.cohort_top}" if self.cohort_top else "plain S-norm"

    @property
    def _history(self) -> str:
        return f"scores with {' and '.join(self.changes)}" if self.changes else "raw scores"


def is_calibrated_on(model: Model, vectors: Floats) -> bool:
    """Whether these are the vectors from which `adapt` calibrated the model."""
    return model.pool is not None and model.is_calibrated and model.pool.is_of(vectors)


def _probes(dim: int) -> Floats:
    """Vectors that look random. A generator's stream might change with numpy's version."""
    probes: Floats = np.sin(np.arange(1.0, PROBES * dim + 1) ** 2).reshape(PROBES, dim)
    return probes


def _model_fingerprint(model: Model) -> Fingerprint:
    """The model's scores among the probes, so that models which score alike count as one."""
    probes = _probes(model.input_dim or PROBES)
    sides = [plda_factors(model, scale * probes) for scale in PROBE_SCALES]
    return tuple(_rounded(side.scores(side)[np.triu_indices(PROBES, 1)]) for side in sides)


def _cohort_fingerprint(cohort: Floats) -> Fingerprint:
    products = cohort @ _probes(cohort.shape[1]).T.astype(cohort.dtype)
    return (len(cohort),), _rounded(np.abs(products).mean(axis=0, dtype=np.float64))


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values)


def _match(first: Fingerprint, second: Fingerprint) -> bool:
    return [*map(len, first)] == [*map(len, second)] and all(
        np.linalg.norm(np.subtract(one, other)) <= TOLERANCE * np.linalg.norm(one)
        for one, other in zip(first, second, strict=True)
    )
