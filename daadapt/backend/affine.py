"""The map from a score to a log-likelihood ratio."""

from dataclasses import dataclass

from daadapt.arrays import Floats


@dataclass(frozen=True)
class Calibration:
    """LLR = scale * score + offset. The scale is positive, so scores keep their order."""

    scale: float
    offset: float

    def __call__(self, scores: Floats) -> Floats:
        return scores * self.scale + self.offset

    def score_at(self, llr: float) -> float:
        """The raw score that has this LLR."""
        return (llr - self.offset) / self.scale
