"""How far to move toward an in-domain estimate, given how noisy it is.

The weights are James and Stein's: 1 - (expected squared sampling error) / (squared distance from
the model). So they are near 0 when chance explains the distance. Distances are taken where the
model's total covariance is I. Vectors of one speaker are not independent samples; `speaker_size`
is how many vectors the speaker of an average vector has.
"""

import numpy as np

from daadapt.adapt.pool import Pool
from daadapt.adapt.settings import Weighing
from daadapt.arrays import Floats
from daadapt.backend.model import Model, Plda
from daadapt.plda.shrinkage import shrunk_cov


def mean_weight(plda: Plda, pool: Pool, speaker_size: float, settings: Weighing) -> float:
    """The weight of the pool's mean."""
    shift = plda.whitener @ (pool.mean - plda.mean)
    noise = float(np.sum(1 + (speaker_size - 1) * _speaker_share(plda))) / len(pool)
    # What is left of a large shift does more harm than its noise, hence the squares.
    return _james_stein((noise + settings.population_shift) ** 2, float(shift @ shift) ** 2)


def speaker_size_by_shape(model: Model, pool: Pool, settings: Weighing) -> float:
    """The largest speaker size that the covariance allows, for a pool without clear clusters."""
    whitener, shares = model.plda.whitener, _speaker_share(model.plda)
    cov, dim = whitener @ pool.cov @ whitener.T, model.plda.dim
    # One speaker's vectors vary by 1 - share in each direction, and many speakers' by 1.
    missing = (dim - np.trace(cov)) / shares.sum()
    if np.ptp(shares) > 0.01:
        slope, intercept = np.polyfit(shares, np.diag(cov), 1)
        missing = max(missing, -slope / intercept if intercept > 0 else 0)
    if missing > settings.one_speaker and not model.is_isotropic:
        return settings.strong_voice * len(pool)
    # k speakers add (k - 1) (their variance / k)^2 to the sum of the squared eigenvalues.
    spikes = np.sum(cov**2) - np.trace(cov) ** 2 * (1 / dim + 1 / len(pool))
    return float(len(pool) * min(1, 2 * spikes / shares.sum() ** 2))  # as k - 1 >= k / 2


def one_sided_shift(plda: Plda, pool: Pool, settings: Weighing) -> Floats:
    """The part of the mean's shift that comes from the pool's lacking a group, such as a gender.

    It lies along the model's main speaker axis, if the pool varies far less there than elsewhere.
    """
    variances = np.sum(plda.whitener @ pool.cov * plda.whitener, axis=1)
    axis = plda.whitener[0]
    is_lacking = (
        plda.psi[0] > plda.psi[-1] and variances[0] < settings.lacking * variances[:10].mean()
    )
    shift: Floats = plda.total_cov @ axis * (axis @ (pool.mean - plda.mean)) * is_lacking
    return shift


def share_at_home(plda: Plda, pool: Pool) -> float:
    """The share of the pool that is from the model's own domain, judged along the shift.

    Half of those vectors lie behind the model's mean, where hardly any of a new domain's do.
    """
    shift = pool.mean - plda.mean
    weights = np.linalg.solve(plda.total_cov, shift)
    return min(1.0, 2 * float(np.mean(pool.points @ weights.astype(np.float32) < -shift @ weights)))


def covariance_weight(model: Model, pool: Pool, speaker_size: float) -> float:
    """The weight of covariances that add up to the pool's."""
    if model.knows_no_domain:
        return 1.0
    whitener, shares = model.plda.whitener, _speaker_share(model.plda)
    variances = np.sum(whitener @ pool.cov * whitener, axis=1)
    # Entry (i, j) of a sample covariance has variance v_i v_j (1 + (size - 1) b_i b_j) / count,
    # b being the speakers' share of each variance.
    noise = variances.sum() ** 2 + (speaker_size - 1) * (shares @ variances) ** 2
    if model.pool and model.pool.cov is not None:
        difference = pool.cov - model.pool.cov
    else:  # shrunk as the model was, or the shrinkage itself would pass for a mismatch
        difference = shrunk_cov(pool.cov, model.shrinkage) - model.plda.total_cov
        noise *= (1 - model.shrinkage) ** 2
    return _james_stein(noise / len(pool), np.sum((whitener @ difference @ whitener.T) ** 2))


def _speaker_share(plda: Plda) -> Floats:
    return plda.psi / (1 + plda.psi)


def _james_stein(noise: float, squared_distance: float) -> float:
    return float(1 - noise / squared_distance) if squared_distance > noise else 0.0
