"""The map from a score to a log-likelihood ratio."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats


@dataclass(frozen=True)
class Calibration:
    """LLR = scale * score + offset. The scale is positive, so scores keep their order."""

    scale: float
    offset: float

    def __call__(self, scores: ArrayLike) -> Floats:
        llrs: Floats = np.asarray(scores) * self.scale + self.offset
        return llrs

    def score_at(self, llr: float) -> float:
        """The raw score that has this LLR."""
        return (llr - self.offset) / self.scale
