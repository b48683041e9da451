"""The score that a stranger's best match among many enrolled speakers reaches at a given rate.

There are two sources. The model's thresholds tell how often one impostor passes. And each enrolled
vector is a stranger to the other enrolled speakers. Both seldom reach the rate that is asked, so
they are extended as an exponential tail, in which the score is linear in the rate's logarithm.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints, distinct
from daadapt.backend.model import Model

TAIL_SHARE, FEWEST_IN_TAIL = 0.15, 10
FEWEST_SEEN = 5  # speakers beyond a threshold; with fewer, it is called extrapolated
CAUTION = 1.5  # beside a model, the enrolled vectors aim so many times below the rate
MODEL_WORTH = 60  # the enrolled speakers that tell as much as a model's thresholds do


@dataclass(frozen=True)
class Estimate:
    threshold: float
    is_extrapolated: bool


def from_model(model: Model, pair_rate: float, tail: Tail | None) -> Estimate | None:
    """The threshold that one impostor passes at this rate, if the model can tell."""
    if not model.thresholds:
        return None
    rates = sorted(model.thresholds)
    scores = [model.thresholds[rate] for rate in rates]
    if pair_rate >= rates[0]:
        return Estimate(float(np.interp(math.log(pair_rate), np.log(rates), scores)), False)
    if len(rates) > 1:
        slope = (scores[0] - scores[1]) / math.log(rates[1] / rates[0])
    elif model.is_calibrated:
        # Impostors' likelihood ratios exceed L at a rate of at most 1 / L, which bounds the slope.
        slope = min(1.0, tail.slope) if tail else 1.0
    else:
        return None
    return Estimate(scores[0] + slope * math.log(rates[0] / pair_rate), True)


@dataclass(frozen=True)
class Tail:
    """The highest of the best scores that enrolled vectors get from other speakers."""

    start: float
    share: float  # of the vectors that score above `start`
    slope: float  # their mean excess over it
    speakers: int  # who have such a vector

    @classmethod
    def of(cls, best_scores: Floats, speakers: Ints, fa_rate: float) -> Self:
        order = np.argsort(-best_scores)
        size = max(FEWEST_IN_TAIL, int(max(TAIL_SHARE, fa_rate) * len(order)))
        size = min(size, len(order) // 2)
        inside, start = order[:size], float(best_scores[order[size]])
        slope = float(best_scores[inside].mean()) - start
        return cls(start, size / len(order), slope, len(distinct(speakers[inside])))

    def estimate(self, fa_rate: float, other_evidence: int = 0) -> Estimate:
        """The threshold lies further out if few speakers, with any other evidence, gave the slope.

        Over the posterior of a slope that is the mean of n excesses, a new one exceeds x with the
        probability (1 + x / (n slope))^-n.
        """
        n = self.speakers + other_evidence
        excess = n * self.slope * ((self.share / fa_rate) ** (1 / n) - 1)
        return Estimate(self.start + excess, fa_rate * self.speakers < FEWEST_SEEN * self.share)


def from_both(of_model: Estimate, tail: Tail, speakers: int, fa_rate: float) -> Estimate:
    """The more speakers are enrolled, the more their own scores count."""
    of_gallery = tail.estimate(fa_rate / CAUTION, MODEL_WORTH)
    weight = speakers / (speakers + MODEL_WORTH)
    return Estimate(
        weight * of_gallery.threshold + (1 - weight) * of_model.threshold,
        (of_gallery if weight > 0.5 else of_model).is_extrapolated,
    )
