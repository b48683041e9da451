"""Covariances between the old model's and the pool's."""

from dataclasses import dataclass

import numpy as np

from daadapt.adapt.settings import Settings
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model, Plda
from daadapt.plda.shrinkage import shrunk_cov


@dataclass(frozen=True, eq=False)
class Blend:
    """All matrices are in the PLDA's space. `weight` scales the pool's part, for doubt about it.

    `nuisance` is variance added to within_cov, so large that scores ignore its directions.
    """

    prior: Model
    nuisance: Floats
    settings: Settings
    weight: float = 1.0

    def alpha(self, labels: Ints) -> float:
        """The pool's weight. Cosine has no covariances to keep: shrinkage does that for it."""
        if self.prior.shrinkage == 1:
            return self.weight
        return self.weight * self._pool_share(labels, self.settings.model_speakers)

    def shrinkage(self, labels: Ints) -> float:
        """How far the pool's covariances go toward a multiple of I; less as speakers grow many."""
        most = min(1, self.settings.shrinkage_gain * self.prior.shrinkage)
        return most * (1 - self._pool_share(labels, self.settings.isotropic_speakers))

    def __call__(self, total_cov: Floats, within_cov: Floats, labels: Ints) -> Plda:
        old, alpha, amount = self.prior.plda, self.alpha(labels), self.shrinkage(labels)
        # Clusters split along the strongest nuisance, which is therefore the most underestimated.
        variances, axes = np.linalg.eigh(within_cov)
        if self.settings.nk:
            missed = variances[-1] * np.outer(axes[:, -1], axes[:, -1])
        else:
            missed = within_cov @ within_cov / variances[-1]
        noise = within_cov + self.settings.missed_nuisance * missed
        return Plda.from_covariances(
            old.mean,
            alpha * shrunk_cov(total_cov - within_cov, amount) + (1 - alpha) * old.between_cov,
            alpha * shrunk_cov(noise, amount) + (1 - alpha) * old.within_cov + self.nuisance,
        )

    def unadapted(self) -> Plda:
        old = self.prior.plda
        if not self.nuisance.any():
            return old
        return Plda.from_covariances(old.mean, old.between_cov, old.within_cov + self.nuisance)

    def _pool_share(self, labels: Ints, prior_speakers_a_dimension: float) -> float:
        speakers = int(np.count_nonzero(np.bincount(labels) > 1))
        return speakers / (speakers + prior_speakers_a_dimension * self.prior.plda.dim)
