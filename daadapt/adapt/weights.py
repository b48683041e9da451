"""How far to move toward an in-domain estimate, given how noisy it is.

Both weights are James and Stein's: 1 - (expected squared sampling error) / (squared distance from
the model). So they are near 0 when chance explains the distance. Distances are taken where the
model's total covariance is I. Vectors of one speaker are not independent samples; `speaker_size`
is how many vectors the speaker of an average vector has.
"""

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Plda
from daadapt.plda.shrinkage import shrunk_cov
from daadapt.plda.statistics import Moments


def mean_weight(plda: Plda, data: Moments, speaker_size: float) -> float:
    """The weight of the in-domain mean."""
    shift = _whitener(plda) @ (data.mean - plda.mean)
    noise = np.sum(1 + (speaker_size - 1) * _speaker_share(plda)) / data.count
    return _james_stein(noise, float(shift @ shift))


def covariance_weight(
    plda: Plda, data: Moments, speaker_size: float, shrinkage: float, vectors_per_dimension: float
) -> float:
    """The weight of the in-domain covariances, for a model trained with this shrinkage."""
    whitener = _whitener(plda)
    cov = whitener @ data.cov @ whitener.T
    variances = np.diag(cov)
    # Entry (i, j) of a sample covariance has variance v_i v_j (1 + (size - 1) b_i b_j) / count,
    # b being the speakers' share of each variance.
    noise = variances.sum() ** 2 + (speaker_size - 1) * (_speaker_share(plda) @ variances) ** 2
    # Shrunk as the model was, or the shrinkage itself would pass for a mismatch.
    alike = whitener @ shrunk_cov(data.cov, shrinkage) @ whitener.T
    mismatch = np.sum((alike - np.eye(plda.dim)) ** 2)
    weight = _james_stein((1 - shrinkage) ** 2 * noise / data.count, mismatch)
    # Scores depend on inverses, which need many vectors for each dimension that varies.
    dimensions = np.minimum(np.linalg.eigvalsh(cov), 1).sum()
    return weight * float(data.count / (data.count + vectors_per_dimension * max(dimensions, 1)))


def _whitener(plda: Plda) -> Floats:
    whitener: Floats = plda.transform / np.sqrt(1 + plda.psi)[:, None]
    return whitener


def _speaker_share(plda: Plda) -> Floats:
    return plda.psi / (1 + plda.psi)


def _james_stein(noise: float, squared_distance: float) -> float:
    return float(1 - noise / squared_distance) if squared_distance > noise else 0.0
