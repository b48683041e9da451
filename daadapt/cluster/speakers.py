"""Finding the speakers of a set of vectors, for every verb that needs them.

A set has groups above the speaker, such as genders and channels, and below, such as calls and
words. Those above fill only a few directions, so capping the variance of every direction mutes
them. Those below are merged from the bottom up, until what remains is no more alike than strangers.
"""

import logging
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise
from daadapt.cluster.gap import gap_curve
from daadapt.cluster.gibbs import Sweeps
from daadapt.cluster.hints import Hints
from daadapt.cluster.merging import merged, tightness
from daadapt.cluster.pool import Pool, renumbered
from daadapt.cluster.search import Effort, nearest_others, neighbour_groups
from daadapt.order import copy_numbers, steady_order
from daadapt.plda.blend import Blend

log = logging.getLogger(__name__)

LEAST_CAP = 2  # times the mean variance
VECTORS_A_SAMPLE = 4  # a speaker's vectors are not independent samples of the covariance
TEMPERATURE = 1.4  # real vectors are not Gaussian, so PLDA's odds are too sure
CONFIDENCE_TEMPERATURE = 6  # they are surer still of clusters that were fitted to them
MOST_ROUNDS, MERGES_A_ROUND = 10, 2
DRAWS = 3
SAMPLE_SIZE = 3000
CLEAR_GAP = 0.065  # real look-alikes stay below
CLEAR = 2.6  # clusters of look-alikes, in real sets with one vector a speaker, seldom reach this
# Of the mean cosine within clusters. Segments of one recording lie above, and few speakers do.
TIGHTEST = 0.63
VOUCHING_SHARE = 0.7  # a model whose speakers hold more of the variance expects them that tight


@dataclass(frozen=True, eq=False)
class Speakers:
    """The speakers of the distinct vectors `rows`, which are in an order that their values decide.

    `place_of` gives each input vector's place among those rows.
    """

    rows: Ints
    place_of: Ints
    likeliest: Ints
    draws: list[Ints]  # labellings from the posterior, which are as loose as real speakers
    posteriors: Floats  # of `likeliest`, with the vector itself left out
    are_clear: bool  # the clusters are tighter than look-alikes, and looser than one recording

    @property
    def labels(self) -> Ints:
        """Each input vector's speaker, from 0."""
        return self.likeliest[self.place_of]

    @property
    def confidence(self) -> Floats:
        return self.posteriors[self.place_of]

    @property
    def count(self) -> int:
        return int(self.likeliest.max()) + 1


def as_prior(model: Model, dim: int) -> Model:
    """The uncalibrated PLDA to start from. Cosine is one that treats all directions alike."""
    if not model.is_cosine:
        return model.linear().uncalibrated()
    chain = (*model.chain, LengthNormalise(dim**0.5))
    return Model(Plda.isotropic(model.input_dim or dim), chain, ScoringMode.KALDI, shrinkage=1.0)


def find_speakers(
    model: Model,
    vectors: Floats,
    hints: Hints | None = None,
    seed: int = 0,
    effort: Effort | None = None,
) -> Speakers:
    """Of raw vectors. Copies of a vector count once."""
    prior, hints = as_prior(model, vectors.shape[1]), hints or Hints.of(len(vectors))
    order = steady_order(vectors)
    copies = hints[order].kept_apart(copy_numbers(vectors)[order])
    _, firsts, numbers = np.unique(copies, return_index=True, return_inverse=True)
    rows = order[np.sort(firsts)]
    place_of = np.argsort(np.argsort(firsts))[numbers][np.argsort(order)]

    pool, hints = Pool.of(prior, vectors, rows), hints[rows]
    if len(pool) < 3 or not pool.cov.any():
        labels = renumbered(hints.imposed_on(np.arange(len(pool))))
        return Speakers(rows, place_of, labels, [labels], np.ones(len(pool)), False)
    effort = effort or Effort.for_pool(len(pool))
    search = _Search(prior, pool, hints, np.random.default_rng(seed), effort)
    return Speakers(rows, place_of, *search.run())


@dataclass(frozen=True, eq=False)
class _Search:
    prior: Model
    pool: Pool
    hints: Hints
    random: np.random.Generator
    effort: Effort

    def run(self) -> tuple[Ints, list[Ints], Floats, bool]:
        """Rounds of merging, fitting a PLDA, and drawing each vector's cluster from that PLDA."""
        pool, hints, effort = self.pool, self.hints, self.effort
        is_known = hints.speakers >= 0
        pinned, free = np.flatnonzero(is_known), np.flatnonzero(~is_known)
        units = self._capped(pool.cov)
        neighbours = nearest_others(units, max(effort.remembered, 2), effort)
        labels = renumbered(hints.imposed_on(neighbour_groups(neighbours)))
        near = neighbours if effort.remembered else None
        draws: list[Ints] = []
        while True:
            before = labels.max() + 1
            for _ in range(MERGES_A_ROUND):
                labels = merged(units, labels, pinned, effort, near)
            del units
            within_cov = pool.within_cov([labels])
            blend = Blend.of(self.prior, labels)
            plda = blend.plda(pool.cov, within_cov)
            psi = plda.psi[: plda.rank]
            sweeps = Sweeps(pool.coordinates(plda), psi, labels, TEMPERATURE, effort)
            labels = self._swept(sweeps, free)
            draws.append(labels)
            log.debug("round %d: %d clusters", len(draws), labels.max() + 1)
            is_settled = len(draws) >= DRAWS and labels.max() + 1 >= (1 - effort.settled) * before
            if is_settled or len(draws) == MOST_ROUNDS or not len(free):
                break
            if effort.remembered:
                near = np.hstack([neighbours, sweeps.rivals])
            del sweeps
            # What varies within the clusters is no voice, so it is muted the more.
            scale = np.trace(pool.cov) / max(np.trace(within_cov), np.finfo(np.float32).tiny)
            units = self._capped(pool.cov + scale * within_cov)

        labels = self._swept(sweeps, free, greedy=True)
        posteriors = sweeps.posteriors(CONFIDENCE_TEMPERATURE * (1 + blend.caution))
        del sweeps
        are_clear = not len(free) or (
            _outdo_chance(self._capped(pool.cov), labels) and not self._are_recordings(labels)
        )
        return labels, draws[-DRAWS:], posteriors, are_clear

    def _capped(self, cov: Floats) -> Floats:
        """Unit vectors, once no direction of `cov` has more variance than chance could give it."""
        variances, axes = np.linalg.eigh(cov)
        samples = len(self.pool) / VECTORS_A_SAMPLE
        cap = max(LEAST_CAP, (1 + np.sqrt(len(cov) / samples)) ** 2)  # Marchenko and Pastur
        return self.pool.units(axes / np.sqrt(np.maximum(variances / variances.mean(), cap)))

    def _are_recordings(self, labels: Ints) -> bool:
        """Whether the clusters are too tight for speakers."""
        old, points = self.prior.plda, self.pool.points
        if np.trace(old.between_cov) > VOUCHING_SHARE * np.trace(old.total_cov):
            return False
        scales = 1 / np.maximum(np.sqrt(np.vecdot(points, points)), np.finfo(np.float32).tiny)
        _, sizes, sums = sum_by_label(points, labels, scales, np.float32)
        return tightness(sizes, sums) > TIGHTEST

    def _swept(self, sweeps: Sweeps, rows: Ints, greedy: bool = False) -> Ints:
        sweeps.sweep(rows, self.random, greedy)
        if self.hints.has_links:
            sweeps.assign(self.hints.imposed_on(sweeps.labels))
        return renumbered(sweeps.labels)


def _outdo_chance(units: Floats, labels: Ints) -> bool:
    """Whether a vector agrees with its cluster far better than with the best of many strangers."""
    _, sizes, sums = sum_by_label(units, labels, dtype=units.dtype)
    if sizes.max() < 2:
        return False
    deviation = _chance_deviation(units, labels, sizes, sums) / np.sqrt(np.mean(sizes[labels]) - 1)
    if tightness(sizes, sums) > CLEAR * deviation * np.sqrt(np.log(len(units))):
        return True
    # Small clusters in few dimensions cannot reach that, but may outdo those of a simulated cloud.
    return len(units) <= SAMPLE_SIZE and bool(gap_curve(units).max() > CLEAR_GAP)


def _chance_deviation(units: Floats, labels: Ints, sizes: Ints, sums: Floats) -> float:
    """The deviation of a cosine between unrelated vectors, by what varies within clusters."""
    some = np.flatnonzero(sizes[labels] > 1)[:SAMPLE_SIZE]
    own = labels[some]
    residuals = units[some] - sums[own] / sizes[own, None].astype(units.dtype)
    scatter = (residuals.T @ residuals).astype(np.float64)
    variance = np.square(scatter).sum() / max(np.trace(scatter) ** 2, 1e-30)
    of_sample = 1 / max(np.sum(1 - 1 / sizes[own]), 1)  # what a sample of this size adds
    return float(np.sqrt(max(variance - of_sample, 1 / len(scatter))))
