"""The first clusters of a pool, and whether its speakers recur at all."""

from dataclasses import dataclass

import numpy as np

from daadapt.adapt.pool import Pool, effective_speakers
from daadapt.adapt.settings import Settings
from daadapt.arrays import Ints
from daadapt.backend.model import Plda
from daadapt.cluster.gap import gap_clusters
from daadapt.linalg import diagonalise, from_axes


@dataclass(frozen=True, eq=False)
class Start:
    """Clusters (-1 for a vector not yet placed), their gap, and the model that found them."""

    labels: Ints
    gap: float
    plda: Plda


def first_clusters(
    pool: Pool, prior: Plda, settings: Settings, random: np.random.Generator
) -> Start:
    """Ward's clusters under a model that takes variance beyond its own for noise.

    A new channel would otherwise be clustered as speakers. But a few speakers also stand out as
    excess variance, so a first look at a sample says how much of it chance explains.
    """
    if len(pool) < settings.fewest_vectors:
        return Start(np.arange(len(pool)), 0.0, prior)
    sample = pool.subset(np.arange(min(len(pool), settings.sample_size)))
    found, gap = gap_clusters(sample.coordinates(prior, as_units=True), random)
    speakers = len(pool) / settings.least_speaker_size
    are_few = gap > settings.gap_range[1] and (
        len(sample) / effective_speakers(found) > 2 * settings.least_speaker_size
    )
    if are_few:
        speakers = effective_speakers(found)
    plda = _cautious(prior, pool, speakers / settings.caution)
    looked_at = sample if are_few and len(pool) > settings.part_size else pool
    found, gap = gap_clusters(
        looked_at.coordinates(plda, as_units=True), random, settings.part_size
    )
    return Start(np.pad(found, (0, len(pool) - len(found)), constant_values=-1), gap, plda)


def _cautious(prior: Plda, pool: Pool, samples: float) -> Plda:
    to_axes, ratios = diagonalise(prior.total_cov, pool.cov)
    # The largest ratio that so many independent samples give by chance (Marchenko and Pastur).
    by_chance = (1 + np.sqrt(prior.dim / samples)) ** 2
    excess = from_axes(prior.total_cov @ to_axes.T, np.maximum(ratios - by_chance, 0))
    return Plda.from_covariances(prior.mean, prior.between_cov, prior.within_cov + excess)


def are_recordings(pool: Pool, labels: Ints, prior: Plda, settings: Settings) -> bool:
    """Whether the clusters are far tighter than the model expects of speakers."""
    placed = np.flatnonzero(labels >= 0)
    part = pool if len(placed) == len(pool) else pool.subset(placed)
    whitener = prior.transform / np.sqrt(1 + prior.psi)[:, None]
    within, total = (
        np.sum(whitener @ cov * whitener) for cov in (part.within_cov([labels[placed]]), part.cov)
    )
    return bool(within < settings.tight_share * np.mean(1 / (1 + prior.psi)) * total)
