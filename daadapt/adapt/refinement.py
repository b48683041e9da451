"""Improving the first clusters by stochastic EM: labels from the model, the model from labels."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from daadapt.adapt.hints import Hints
from daadapt.adapt.pool import Pool, renumbered
from daadapt.adapt.settings import Settings
from daadapt.adapt.start import Start
from daadapt.arrays import Bools, Floats, Ints, distinct
from daadapt.backend.model import Plda
from daadapt.cluster.gibbs import Sweeps
from daadapt.cluster.merging import Merger

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Refined:
    labels: Ints  # the likeliest
    confidence: Floats
    draws: list[Ints]  # labellings from the posterior

    def with_one_cluster(self, members: Bools) -> Refined:
        labels, *draws = (
            np.where(members, one.max() + 1, one) for one in (self.labels, *self.draws)
        )
        return Refined(renumbered(labels), np.where(members, 1.0, self.confidence), draws)


@dataclass(frozen=True, eq=False)
class Refinement:
    pool: Pool
    hints: Hints
    settings: Settings
    random: np.random.Generator

    def run(self, start: Start) -> Refined:
        """Rounds of sweeps and merges, until the estimate of within_cov has settled.

        The first rounds correct the mismatch, in steps that shrink quickly. What follows is a slow
        drift, in which the clusters and the model confirm each other's errors.
        """
        pool, settings = self.pool, self.settings.refining
        merger = Merger(pool.points, pool.cov, self.hints.speakers >= 0, self.settings.merging)
        plda, labels = start.plda, start.labels
        rounds: list[list[Ints]] = []
        last_cov, last_step, left = None, math.inf, len(pool)
        for number in range(1, settings.most_rounds + 1):
            sweeps = self._sweeps(plda, labels, settings.temperature)
            rounds.append([self._swept(sweeps) for _ in range(settings.sweeps)])
            labels = merger.merged(rounds[-1][-1], sweeps.rivals)
            del sweeps
            before, left = left, len(distinct(labels))
            log.info("round %d: %d clusters", number, left)
            within_cov = pool.within_cov([*rounds[-1][-2:-1], labels])
            step = math.inf
            if last_cov is not None:  # as a share of the estimate's own sampling variance
                change = plda.transform @ (within_cov - last_cov) @ plda.transform.T
                step = float(np.mean(change**2)) * min(len(pool) - left, settings.precise_enough)
            plda = start.blend(pool.cov, within_cov, labels)
            is_moving = last_cov is None or settings.settled < step < last_step
            if not is_moving and left > (1 - settings.settled_count) * before:
                break
            last_cov, last_step = within_cov, step

        sweeps = self._sweeps(plda, labels, temperature=1)
        for _ in range(settings.greedy_sweeps):
            labels = self._swept(sweeps, greedy=True)
        confidence = sweeps.posteriors(
            settings.confidence_temperature * (1 + start.blend.shrinkage(labels))
        )
        confidence[self.hints.speakers >= 0] = 1
        # The first round still follows the cautious model; averaging the rest smooths the draws.
        draws = [draw for one in rounds[1:] or rounds for draw in one]
        return Refined(renumbered(labels), confidence, draws[-settings.most_draws :])

    def _sweeps(self, plda: Plda, labels: Ints, temperature: float) -> Sweeps:
        z, psi = self.pool.coordinates(plda), plda.psi[: plda.rank]
        return Sweeps(z, psi, self.hints.imposed_on(labels), temperature, self.settings.effort)

    def _swept(self, sweeps: Sweeps, greedy: bool = False) -> Ints:
        sweeps.sweep(np.flatnonzero(self.hints.speakers < 0), self.random, greedy)
        if self.hints.has_links:
            sweeps.assign(self.hints.imposed_on(sweeps.labels))
        return sweeps.labels
