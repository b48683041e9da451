"""The new domain's PLDA, given the pool's speakers. Matrices are in the PLDA's space."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daadapt.adapt.mismatch import covariance_weight, mean_weight
from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.cluster.pool import Pool, dealt, effective_speakers, places_in_clusters, renumbered
from daadapt.cluster.speakers import Speakers
from daadapt.linalg import diagonalise, from_axes
from daadapt.plda.blend import Blend

LARGEST_SPEAKER = 4  # times the median size, so that a few talkative speakers do not decide all
MOST_VECTORS = 200_000  # more would leave the covariances as they are
IGNORED = 30  # times a direction's variance: enough noise for scores to ignore that direction
LENGTHENED_SHARE = 0.9  # of the pool's vectors
LENGTH_SAMPLE = 5000
WIDEST_VOICE = 2  # times the variance that chance gives a direction
# Times the mean variance. Chance fades as a pool grows, but voices stay as uneven as they are.
WIDEST_KNOWN_VOICE = 8
MANY_SPEAKERS = 600
MEAN_DOUBT = 25  # speakers


@dataclass(frozen=True, eq=False)
class Sample:
    """The part of a pool that stands for its domain: raw `vectors`, their points and speakers."""

    vectors: Floats
    rows: Ints
    pool: Pool
    labels: Ints
    draws: list[Ints]
    domains: Ints
    are_clear: bool

    @classmethod
    def of(cls, prior: Model, vectors: Floats, speakers: Speakers, domains: Ints) -> Self:
        labels = speakers.likeliest
        sizes = np.bincount(labels)
        usual = np.median(sizes[sizes > 1]) if sizes.max() > 1 else 1
        is_kept = places_in_clusters(labels) < LARGEST_SPEAKER * usual
        is_kept &= dealt(labels, math.ceil(is_kept.sum() / MOST_VECTORS)) == 0
        rows = speakers.rows[is_kept]
        labels, *draws = (renumbered(one[is_kept]) for one in (labels, *speakers.draws))
        pool = Pool.of(prior, vectors, rows)
        return cls(vectors, rows, pool, labels, draws, domains[rows], speakers.are_clear)


@dataclass(frozen=True, eq=False)
class Fit:
    """Makes models from the moments of a sample, or of a part of it."""

    blend: Blend
    sample: Sample
    speakers: float  # as many equal ones would give the mean as precisely
    mean_weight: float
    nuisance: Floats  # variance for scores to ignore

    @classmethod
    def of(cls, prior: Model, sample: Sample) -> Self:
        pool, speakers = sample.pool, effective_speakers(sample.labels)
        moved = mean_weight(prior, pool, speakers, sample.are_clear)
        # The mean of a few speakers is mostly their voices, so others will lie far along its shift.
        shift = moved * (pool.mean - prior.plda.mean)
        doubt = np.outer(shift, shift) / speakers
        nuisance = IGNORED * (doubt + _between_domains(pool, sample.domains))
        # A new mean also shows a new domain, and takes fewer speakers to show.
        weight = max(covariance_weight(prior, pool, speakers), moved)
        blend = Blend.of(prior, sample.labels, weight)
        return cls(blend, sample, speakers, moved, nuisance)

    def whole(self) -> Model:
        pool = self.sample.pool
        return self.model(pool.mean, pool.cov, pool.within_cov(self.sample.draws))

    def model(self, mean: Floats, total_cov: Floats, within_cov: Floats) -> Model:
        prior = self.blend.prior
        if not total_cov.any():
            return prior
        between_cov, within_cov = self.blend(total_cov, within_cov)
        channels = self._channels(between_cov)
        between_cov = between_cov - channels
        if prior.knows_no_domain:
            # Wider voices make scores rest on distances, for which the mean need not be right.
            between_cov = between_cov * (1 + MEAN_DOUBT / self.speakers)
        mean = prior.plda.mean + self.mean_weight * (mean - prior.plda.mean)
        plda = Plda.from_covariances(mean, between_cov, within_cov + channels + self.nuisance)
        if not prior.chain or prior.scoring is ScoringMode.TEXTBOOK:  # Kaldi's format, or by choice
            return replace(prior, plda=plda)
        # Noisy vectors are short, and gain from a common length. Long ones are far from the pool,
        # as another gender is, and shortening them would draw them together. Well-known
        # covariances leave clean vectors shorter still, so a large pool lengthens fewer.
        white = self.sample.pool.points[:LENGTH_SAMPLE] @ plda.whitener.T.astype(np.float32)
        length = np.sqrt(np.quantile(np.square(white).mean(axis=1), LENGTHENED_SHARE * self._doubt))
        plda = replace(plda, transform=plda.transform / (float(length) or 1))
        return replace(prior, plda=plda, scoring=ScoringMode.LENGTHEN)

    @property
    def _doubt(self) -> float:
        """1, until the pool has so many speakers that its covariances need no help."""
        return (MANY_SPEAKERS / max(self.blend.speakers, MANY_SPEAKERS)) ** 2

    def _channels(self, between_cov: Floats) -> Floats:
        """The variance beyond what voices have. It comes from channels that no speaker crosses."""
        expected = self.blend.prior.plda.total_cov
        to_axes, ratios = diagonalise(expected, between_cov)
        by_chance = (1 + np.sqrt(len(ratios) / self.speakers)) ** 2  # Marchenko and Pastur
        widest = max(WIDEST_VOICE * by_chance, (1 - self._doubt) * WIDEST_KNOWN_VOICE)
        excess = np.maximum(ratios - widest * ratios.mean(), 0)
        return from_axes(expected @ to_axes.T, excess)


def _between_domains(pool: Pool, domains: Ints) -> Floats:
    """The covariance of the domains' means, less what sampling explains. -1 is no domain."""
    if domains.max() < 1:
        return np.zeros_like(pool.cov)
    names, sizes, sums = sum_by_label(pool.points, domains)
    sizes, means = sizes[names >= 0], (sums / sizes[:, None])[names >= 0]
    means -= sizes @ means / sizes.sum()
    noise = np.trace(pool.cov) / sizes
    beyond_chance = 1 - noise / np.maximum(np.vecdot(means, means), noise + 1e-30)
    cov: Floats = (means.T * (beyond_chance * sizes / sizes.sum())) @ means
    return cov
