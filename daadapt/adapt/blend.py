"""Covariances between the old model's and the pool's."""

from dataclasses import dataclass

import numpy as np

from daadapt.adapt.settings import Blending
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model, Plda
from daadapt.linalg import from_axes
from daadapt.plda.shrinkage import shrunk_cov

ONSET = 5  # a power that leaves all but the strong directions alone


@dataclass(frozen=True, eq=False)
class Blend:
    """All matrices are in the PLDA's space. `weight` scales the pool's part, for doubt about it.

    `nuisance` is variance added to within_cov, so large that scores ignore its directions.
    """

    prior: Model
    nuisance: Floats
    settings: Blending
    weight: float = 1.0

    def alpha(self, labels: Ints) -> float:
        """The pool's weight. Cosine has no covariances to keep: shrinkage does that for it."""
        if self.prior.knows_no_domain:
            return self.weight
        return self.weight * self._pool_share(labels, self.settings.model_speakers)

    def shrinkage(self, labels: Ints) -> float:
        """How far the pool's covariances go toward a multiple of I; less as speakers grow many."""
        settings = self.settings
        most = min(1, settings.least_shrinkage + settings.shrinkage_gain * self.prior.shrinkage)
        return most * (1 - self._pool_share(labels, settings.isotropic_speakers))

    def __call__(self, total_cov: Floats, within_cov: Floats, labels: Ints) -> Plda:
        old, alpha, amount = self.prior.plda, self.alpha(labels), self.shrinkage(labels)
        noise = within_cov + amount * self._missed(within_cov)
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

    def _missed(self, within_cov: Floats) -> Floats:
        """More of the strongest nuisances: clusters split along them, and shrinkage thins them."""
        variances, axes = np.linalg.eigh(within_cov)
        variances = np.maximum(variances, np.finfo(float).tiny)
        strength = np.minimum(1, variances / (self.settings.strong_nuisance * variances.mean()))
        return from_axes(axes, self.settings.missed_nuisance * variances * strength**ONSET)

    def _pool_share(self, labels: Ints, prior_speakers_a_dimension: float) -> float:
        shares = (np.bincount(labels) - 1) / (self.settings.full_speaker - 1)
        speakers = float(np.clip(shares, 0, 1).sum())
        return speakers / (speakers + prior_speakers_a_dimension * self.prior.plda.dim)
