"""A PLDA from clusters that are few and partly wrong: their covariances, shrunk and blended.

All matrices are in the PLDA's space. Amounts of evidence are in speakers a dimension.
"""

from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model, Plda
from daadapt.linalg import from_axes
from daadapt.plda.shrinkage import shrunk_cov

FULL_SPEAKER = 10  # a cluster of this size counts as a whole speaker, and a lone vector as none
MODEL_WORTH, COSINE_WORTH = 0.35, 0.02  # the evidence that a prior stands for
BETWEEN_SHRINKAGE, WITHIN_SHRINKAGE = 0.88, 0.7  # at their most, for a pool of few speakers
# Clusters split along the strongest nuisances, and so hide most of them. Directions with this many
# times the mean within-speaker variance get this many times as much again.
STRONG_NUISANCE, HIDDEN_NUISANCE = 7, 2.6
ONSET = 5  # a power that leaves the weaker directions alone


@dataclass(frozen=True, eq=False)
class Blend:
    """Between a prior model and a pool whose clusters hold `speakers` whole speakers."""

    prior: Model
    speakers: float
    weight: float = 1.0  # less if the pool may differ from the prior by chance alone

    @staticmethod
    def of(prior: Model, labels: Ints, weight: float = 1.0) -> Blend:
        shares = np.clip((np.bincount(labels) - 1) / (FULL_SPEAKER - 1), 0, 1)
        return Blend(prior, float(shares.sum()), weight)

    @property
    def alpha(self) -> float:
        """The weight of the pool's covariances."""
        worth = COSINE_WORTH if self.prior.knows_no_domain else MODEL_WORTH
        return self.weight * self.speakers / (self.speakers + worth * self.prior.plda.dim)

    @property
    def caution(self) -> float:
        """From 0 to 1. Training's shrinkage says how nearly isotropic the extractor is."""
        evidence = self.speakers / self.prior.plda.dim
        return float(np.sqrt(self.prior.shrinkage) / (1 + evidence**2))

    def __call__(self, total_cov: Floats, within_cov: Floats) -> tuple[Floats, Floats]:
        """The between-speaker and within-speaker covariances."""
        old, alpha = self.prior.plda, self.alpha
        between_cov, within_cov = self._shrunk(total_cov - within_cov, within_cov)
        # A new domain's offset takes up part of each normalised vector's length.
        scale = (np.trace(total_cov) / np.trace(old.total_cov)) ** self.weight
        return (
            alpha * between_cov + (1 - alpha) * scale * old.between_cov,
            alpha * within_cov + (1 - alpha) * scale * old.within_cov,
        )

    def plda(self, total_cov: Floats, within_cov: Floats) -> Plda:
        return Plda.from_covariances(self.prior.plda.mean, *self(total_cov, within_cov))

    def _shrunk(self, between_cov: Floats, within_cov: Floats) -> tuple[Floats, Floats]:
        variances, axes = np.linalg.eigh(within_cov)
        variances = np.maximum(variances, np.finfo(np.float32).tiny)
        # Voices vary most where utterances do, though less unevenly, and those are better known.
        spread = np.sqrt(variances)
        target = from_axes(axes, spread / spread.sum()) * np.trace(between_cov)
        amount = BETWEEN_SHRINKAGE * self.caution
        strength = np.minimum(1, variances / (STRONG_NUISANCE * variances.mean())) ** ONSET
        noise = from_axes(axes, variances * (1 + HIDDEN_NUISANCE * self.caution * strength))
        return (
            (1 - amount) * between_cov + amount * target,
            shrunk_cov(noise, WITHIN_SHRINKAGE * self.caution),
        )
