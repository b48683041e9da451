"""Resampling speakers. Trials that share a speaker are dependent, so trials cannot be resampled."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation.settings import Resampling
from daadapt.evaluation.weighting import Partitions, Tallies, Weighter
from daadapt.progress import progress
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bootstrap:
    """How to resample. `enrol` and `test` give each trial's speakers, numbered in one pool."""

    enrol: Ints
    test: Ints
    draws: int = Resampling.draws
    seed: int = Resampling.seed

    def of_trials(self, rows: Ints) -> Bootstrap:
        return Bootstrap(self.enrol[rows], self.test[rows], self.draws, self.seed)

    def target_speakers(self, is_target: Bools) -> int:
        return len(np.unique(self.enrol[is_target]))

    def require_speakers(self, is_target: Bools) -> None:
        if self.target_speakers(is_target) < Resampling.min_speakers:
            raise DaadaptError(
                f"the target trials have fewer than {Resampling.min_speakers} speakers, too few "
                "to resample; if there are more, name them with --utt2spk"
            )
        count = np.count_nonzero(np.bincount(np.append(self.enrol, self.test)))
        log.info("resampling %d speakers", count)

    def replicate(
        self,
        systems: Sequence[Floats],
        is_target: Bools,
        measure: Callable[[Tallies], Sequence[float]],
        partitions: Partitions,
    ) -> Floats:
        """`measure` of each resample: draws x systems x metrics. Systems share each draw."""
        speakers, sides = np.unique_inverse(np.stack([self.enrol, self.test]))
        enrol, test = sides.reshape(2, -1)
        # A speaker drawn m times brings m copies of its own trials, and m n copies of those against
        # a speaker drawn n times. An extra speaker, always drawn once, makes that one product.
        count = len(speakers)
        test = np.where(enrol == test, count, test)
        weighters = [Weighter(scores, is_target, partitions) for scores in systems]
        pairs = [[np.stack([enrol[rows], test[rows]]) for rows in one.rows] for one in weighters]

        def draw(seed: np.random.SeedSequence) -> list[Sequence[float]]:
            rng = np.random.default_rng(seed)
            while True:
                times = np.append(np.bincount(rng.integers(count, size=count), minlength=count), 1)
                drawn = [
                    weighter.tallies(times.take(targets).prod(0), times.take(others).prod(0))
                    for weighter, (targets, others) in zip(weighters, pairs, strict=True)
                ]
                if all(tally.has_both_classes for tally in drawn[0].values()):
                    return [measure(tallies) for tallies in drawn]

        results = []
        with progress("Resampling speakers", self.draws) as advance:
            for result in parallel_map(draw, np.random.SeedSequence(self.seed).spawn(self.draws)):
                results.append(result)
                advance(1)
        return np.array(results)


def corrected(draws: Floats, values: Floats, speakers: int, confidence: float) -> Floats:
    """The draws, moved and spread so that their percentiles cover the true values.

    A metric that is minimised over thresholds is biased low, and a resample doubles that bias, so
    it is subtracted twice. With few speakers the draws vary too little; Student's t widens them.
    """
    from scipy.special import ndtri, stdtrit

    upper = (1 + confidence) / 2
    widening = np.sqrt(speakers / (speakers - 1)) * stdtrit(speakers - 1, upper) / ndtri(upper)
    bias = (draws - values).mean(axis=0)
    moved: Floats = values - bias + widening * (draws - values - bias)
    return moved
