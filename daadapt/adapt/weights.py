"""How far to move toward an in-domain estimate, given how noisy it is.

Both weights are James and Stein's: 1 - (expected squared sampling error) / (squared distance from
the model). So they are near 0 when chance explains the distance. Distances are taken where the
model's total covariance is I. Vectors of one speaker are not independent samples; `speaker_size`
is how many vectors the speaker of an average vector has.
"""

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Model, Plda
from daadapt.plda.shrinkage import shrunk_cov


def mean_weight(plda: Plda, shift: Floats, count: int, speaker_size: float) -> float:
    """The weight of the mean of `count` vectors, which lies `shift` from the model's."""
    shift = _whitener(plda) @ shift
    noise = np.sum(1 + (speaker_size - 1) * _speaker_share(plda)) / count
    return _james_stein(noise, float(shift @ shift))


def covariance_weight(model: Model, total_cov: Floats, count: int, speaker_size: float) -> float:
    """The weight of covariances that add up to `total_cov`, from `count` vectors."""
    if model.shrinkage == 1 and not model.is_adapted:  # cosine, which knows no domain
        return 1.0
    whitener = _whitener(model.plda)
    variances = np.sum(whitener @ total_cov * whitener, axis=1)
    # Entry (i, j) of a sample covariance has variance v_i v_j (1 + (size - 1) b_i b_j) / count,
    # b being the speakers' share of each variance.
    noise = (
        variances.sum() ** 2 + (speaker_size - 1) * (_speaker_share(model.plda) @ variances) ** 2
    )
    if model.pool and model.pool.cov is not None:
        difference = total_cov - model.pool.cov
    else:  # shrunk as the model was, or the shrinkage itself would pass for a mismatch
        difference = shrunk_cov(total_cov, model.shrinkage) - model.plda.total_cov
        noise *= (1 - model.shrinkage) ** 2
    return _james_stein(noise / count, np.sum((whitener @ difference @ whitener.T) ** 2))


def _whitener(plda: Plda) -> Floats:
    whitener: Floats = plda.transform / np.sqrt(1 + plda.psi)[:, None]
    return whitener


def _speaker_share(plda: Plda) -> Floats:
    return plda.psi / (1 + plda.psi)


def _james_stein(noise: float, squared_distance: float) -> float:
    return float(1 - noise / squared_distance) if squared_distance > noise else 0.0
