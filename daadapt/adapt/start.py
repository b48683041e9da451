"""The first clusters of a pool, and how clearly its speakers recur."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.adapt.blend import Blend
from daadapt.adapt.channels import between_domains
from daadapt.adapt.pool import Pool, effective_speakers
from daadapt.adapt.settings import Settings
from daadapt.adapt.utterances import Utterances
from daadapt.arrays import Ints
from daadapt.backend.model import Model, Plda
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.gap import gap_clusters, region
from daadapt.cluster.search import best_matches, first_neighbour_clusters
from daadapt.linalg import diagonalise, from_axes

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Start:
    """Utterances centred on their own mean, their first clusters, and the model that found them."""

    utterances: Utterances
    pool: Pool
    blend: Blend
    plda: Plda
    labels: Ints
    gap: float
    judged: tuple[Ints, Ints]  # the rows in which the gap was measured, and their clusters

    @classmethod
    def of(
        cls, model: Model, utterances: Utterances, settings: Settings, random: np.random.Generator
    ) -> Self:
        vectors, rows = utterances.vectors, utterances.rows
        pool = Pool.of(model.recentred(vectors, rows=rows), vectors, rows)
        domains = between_domains(pool, utterances.hints.domains)
        blend = Blend(model, settings.weighing.nuisance_weight * domains, settings.blending)
        if len(pool) < settings.starting.fewest_vectors or not pool.cov.any():
            alone = np.arange(len(pool))
            return cls(utterances, pool, blend, model.plda, alone, 0.0, (alone, alone))
        plda, labels, gap, judged = _first_clusters(pool, blend.unadapted(), settings, random)
        log.info(
            "%d first clusters explain %.1f%% more variance than chance",
            labels.max() + 1,
            100 * gap,
        )
        return cls(utterances, pool, blend, plda, labels, gap, judged)

    def looseness(self, rows: Ints, labels: Ints) -> float:
        """The share of the variance within these clusters, over the model's within speakers."""
        plda = self.blend.prior.plda
        within, total = (
            np.sum(plda.whitener @ cov * plda.whitener)
            for cov in (self.pool.subset(rows).within_cov([labels]), self.pool.cov)
        )
        return float(within / (total * np.mean(1 / (1 + plda.psi)))) if total else 0.0


def _first_clusters(
    pool: Pool, prior: Plda, settings: Settings, random: np.random.Generator
) -> tuple[Plda, Ints, float, tuple[Ints, Ints]]:
    """Ward's clusters under a model that takes variance beyond its own for noise.

    A new channel would otherwise be clustered as speakers. But a few speakers also stand out as
    excess variance, so a first look at a sample says how much of it chance explains.
    """
    starting = settings.starting
    sample = pool.subset(np.arange(min(len(pool), starting.sample_size)))
    labels, gap = gap_clusters(sample.coordinates(prior, as_units=True), random)
    speakers = effective_speakers(labels)
    are_few = (
        gap > starting.trusted_gap and len(sample) > 2 * starting.usual_speaker_size * speakers
    )
    if not are_few:
        speakers = len(pool) / starting.usual_speaker_size
    plda = _cautious(prior, pool, speakers / starting.caution)
    units = pool.coordinates(plda, as_units=True)
    rows: Ints = np.arange(len(pool))
    if len(pool) > settings.effort.most_linked:
        # A region of a pool of few speakers would hold one or two. The sample holds them all.
        rows = rows[: len(sample)] if are_few else region(units, settings.effort.region)
    found, gap = gap_clusters(units[rows], random)
    if len(rows) == len(pool):
        labels = found
    elif are_few:
        labels = found[best_matches(units, units[rows], 1, settings.effort)[:, 0]]
    else:
        units = with_length(units[:, settings.effort.leading(plda.psi[: plda.rank])])
        labels = first_neighbour_clusters(units, settings.effort)
    return plda, labels, gap, (rows, found)


def _cautious(prior: Plda, pool: Pool, samples: float) -> Plda:
    to_axes, ratios = diagonalise(prior.total_cov, pool.cov)
    # The largest ratio that so many independent samples give by chance (Marchenko and Pastur).
    by_chance = (1 + np.sqrt(prior.dim / samples)) ** 2
    excess = from_axes(prior.total_cov @ to_axes.T, np.maximum(ratios - by_chance, 0))
    return Plda.from_covariances(prior.mean, prior.between_cov, prior.within_cov + excess)
