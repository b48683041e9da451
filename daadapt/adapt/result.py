"""What adaptation returns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError


@dataclass(frozen=True, eq=False)
class Adaptation:
    """The adapted model, what was found and chosen, and the pool's pseudo-speakers, if any."""

    model: Model
    report: Mapping[str, Any]
    labels: Ints | None = None  # from 0, for each vector of the pool
    confidence: Floats | None = None  # the probability that each label is right

    @classmethod
    def of(
        cls,
        model: Model,
        report: Mapping[str, Any],
        labels: Ints | None = None,
        confidence: Floats | None = None,
    ) -> Self:
        """The model carries the report in its notes, for `daadapt info` to show."""
        return cls(
            replace(model, notes={**model.notes, "adaptation": report}), report, labels, confidence
        )

    def is_reliable(self, min_confidence: float = 0, min_cluster_size: int = 1) -> Bools:
        """Which vectors are this sure of their label, in a cluster with this many such vectors."""
        if self.labels is None or self.confidence is None:
            raise DaadaptError(f"the method {self.report['method']} gives no pseudo-speakers")
        is_sure = self.confidence >= min_confidence
        reliable: Bools = (
            is_sure & (np.bincount(self.labels, is_sure) >= min_cluster_size)[self.labels]
        )
        return reliable
