"""How far a pool differs from a model, beyond what its few speakers explain.

The weights are James and Stein's: 1 - (expected squared sampling error) / (squared distance).
Distances are taken where the model's total covariance is I. `speakers` is the number of equal
speakers that would give the mean as precisely as the pool's do.
"""

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Model, Plda
from daadapt.cluster.pool import Pool
from daadapt.plda.shrinkage import shrunk_cov

# Choosing one gender or age group moves the mean by about one deviation in one or two directions.
# That is no new domain.
POPULATION_SHIFT = 1.5
ONE_VOICE = 0.8  # of the speakers' variance is missing: 1 for one speaker, and 0.5 for two
STRONG_VOICE = 2  # a single voice may be this many times as far out as the average


def mean_weight(model: Model, pool: Pool, speakers: float, are_clear: bool) -> float:
    if model.knows_no_domain:
        return 1.0
    if not are_clear and _is_one_voice(model.plda, pool):
        speakers = 1 / STRONG_VOICE
    shift, shares = model.plda.whitener @ (pool.mean - model.plda.mean), _speaker_shares(model.plda)
    noise = float(np.sum(shares / speakers + (1 - shares) / len(pool)))
    # What is left of a large shift does more harm than its noise, hence the squares.
    return _james_stein((noise + POPULATION_SHIFT) ** 2, float(shift @ shift) ** 2)


def covariance_weight(model: Model, pool: Pool, speakers: float) -> float:
    if model.is_isotropic:
        return 1.0
    whitener, shares = model.plda.whitener, _speaker_shares(model.plda)
    # Shrunk as the model was, or the shrinkage itself would pass for a mismatch.
    cov = whitener @ shrunk_cov(pool.cov, model.shrinkage) @ whitener.T
    variances = np.sum(whitener @ pool.cov * whitener, axis=1)
    # Entry (i, j) of a sample covariance has variance v_i v_j (1 / vectors + b_i b_j / speakers),
    # b being the speakers' share of each variance.
    noise = variances.sum() ** 2 / len(pool) + (shares @ variances) ** 2 / speakers
    noise *= (1 - model.shrinkage) ** 2
    return _james_stein(noise, np.square(cov - np.eye(len(cov))).sum())


def _is_one_voice(plda: Plda, pool: Pool) -> bool:
    """Whether the speakers' share of each variance is missing. Clusters of one voice hide that."""
    shares = _speaker_shares(plda)
    if np.ptp(shares) < 0.01:
        return False
    slope, intercept = np.polyfit(shares, np.sum(plda.whitener @ pool.cov * plda.whitener, 1), 1)
    return bool(-slope > ONE_VOICE * intercept)


def _speaker_shares(plda: Plda) -> Floats:
    return plda.psi / (1 + plda.psi)


def _james_stein(noise: float, squared_distance: float) -> float:
    return float(1 - noise / squared_distance) if squared_distance > noise else 0.0
