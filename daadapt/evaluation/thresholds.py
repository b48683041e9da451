"""The thresholds at which a system reaches its EER, its least cost, or a false-accept rate.

A threshold is given as the lowest score that it accepts. Typed back in, it gives the same errors.
"""

import math
from bisect import bisect_left
from decimal import ROUND_FLOOR, Context

import numpy as np

from daadapt.evaluation.detection import Tally
from daadapt.evaluation.settings import Cost

RATE_TOLERANCE = 1e-9  # a sum of weights that equals a rate may be held just above it
SHORTENING = Context(prec=7, rounding=ROUND_FLOOR)


def eer_threshold(tally: Tally) -> float:
    """The first target score at which misses catch up with false accepts, as in Kaldi.

    Any lower threshold with as few misses would only accept more non-targets.
    """
    targets, nontargets = tally.scores.targets, tally.scores.nontargets

    def has_caught_up(rank: int) -> bool:
        p_miss, p_fa = tally.error_rates(np.array([rank]), nontargets.searchsorted([targets[rank]]))
        return bool(p_miss.item() * (1 + RATE_TOLERANCE) >= p_fa.item())

    rank = bisect_left(range(len(targets) - 1), True, key=has_caught_up)
    return _tidied(tally, targets.item(rank))


def min_dcf_threshold(tally: Tally, cost: Cost) -> float:
    corner = int(cost.normalised(tally.roc.p_miss, tally.roc.p_fa).argmin())
    rejected_targets = tally.scores.rejected_at_corners[0][corner]
    return _tidied(tally, np.append(tally.scores.targets, math.inf).item(rejected_targets))


def false_accept_threshold(tally: Tally, rate: float) -> float:
    """The lowest threshold that accepts at most this share of the non-targets."""
    return _tidied(tally, _just_above_impostors(tally, rate))


def miss_rate_at(tally: Tally, false_accept_rate: float) -> float:
    return tally.error_rates_at(_just_above_impostors(tally, false_accept_rate))[0]


def _just_above_impostors(tally: Tally, rate: float) -> float:
    def is_strict_enough(threshold: float) -> bool:
        return tally.error_rates_at(threshold)[1] <= rate * (1 + RATE_TOLERANCE)

    nontargets = tally.scores.nontargets
    rejected = bisect_left(nontargets, True, key=is_strict_enough)
    return math.nextafter(nontargets[rejected - 1], math.inf) if rejected else -math.inf


def _tidied(tally: Tally, threshold: float) -> float:
    """The lowest accepted score, in fewer digits where that lets no other score in."""
    rejected, accepted = [], []
    for scores in (tally.scores.targets, tally.scores.nontargets):
        place = int(scores.searchsorted(threshold))
        rejected += scores[:place][-1:].tolist()
        accepted += scores[place:][:1].tolist()
    highest_rejected: float = max(rejected, default=-math.inf)
    lowest: float = min(accepted, default=highest_rejected + max(1, abs(highest_rejected)))
    short = float(SHORTENING.create_decimal(repr(lowest)))
    return short if short > highest_rejected else lowest
