"""What adaptation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from daadapt.arrays import Ints
from daadapt.backend.model import Model


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The adapted model, what was found and chosen, and the pool's pseudo-speakers, if any."""

    model: Model
    report: Mapping[str, Any]
    labels: Ints | None = None

    @classmethod
    def of(cls, model: Model, report: Mapping[str, Any], labels: Ints | None = None) -> Self:
        """The model carries the report in its notes, for `daadapt info` to show."""
        return cls(replace(model, notes={**model.notes, "adaptation": report}), report, labels)
