"""Adaptation from the in-domain vectors' total covariance alone, with no clustering.

All matrices are in the PLDA's space. Co is the model's total covariance, between plus within, and
Ci the in-domain one.
"""

from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats
from daadapt.linalg import diagonalise, from_axes, symmetric_power
from daadapt.plda.model import Plda
from daadapt.plda.statistics import Moments


def excess(reference: Floats, other: Floats) -> Floats:
    """The variance that `other` has beyond `reference`, in the directions where it has more.

    `reference` may be singular, as a low-rank between_cov is: any axes that diagonalise the sum
    with one of the two diagonalise both.
    """
    total = reference + other
    total += 1e-12 * np.trace(total) / len(total) * np.eye(len(total))
    _, axes, share = diagonalise(total, other)
    return from_axes(axes, np.maximum(2 * share - 1, 0))


def aplda(
    plda: Plda,
    data: Moments,
    within_scale: float = 0.3,
    between_scale: float = 0.7,
    mean_diff_scale: float = 1.0,
) -> Plda:
    """Kaldi's ivector-adapt-plda: share the excess of Ci over Co between the two covariances."""
    shift = data.mean - plda.mean
    in_domain = data.cov + mean_diff_scale * np.outer(shift, shift)
    # In the model's diagonal space, where Co = diag(1 + psi).
    extra = excess(np.diag(1 + plda.psi), plda.transform @ in_domain @ plda.transform.T)
    return replace(plda, mean=data.mean).with_diagonal_space_covariances(
        np.diag(plda.psi) + between_scale * extra, np.eye(plda.dim) + within_scale * extra
    )


def coral(plda: Plda, data: Moments) -> Plda:
    """Recolour the model with A = Ci^1/2 Co^-1/2, so that its total covariance becomes Ci."""
    total_cov = plda.between_cov + plda.within_cov
    # A trace of Co keeps A invertible where the in-domain vectors do not vary.
    in_domain = data.cov + 1e-6 * total_cov
    inverse = symmetric_power(total_cov, 0.5) @ symmetric_power(in_domain, -0.5)
    return Plda(data.mean, plda.transform @ inverse, plda.psi)


def coral_plus(plda: Plda, data: Moments, weight: float = 0.8) -> Plda:
    """CORAL+ (Lee et al. 2019): each covariance takes on only what CORAL would add to it."""
    recoloured = coral(plda, data)
    return Plda.from_covariances(
        data.mean,
        plda.between_cov + weight * excess(plda.between_cov, recoloured.between_cov),
        plda.within_cov + weight * excess(plda.within_cov, recoloured.within_cov),
    )


def fda(plda: Plda, data: Moments) -> Plda:
    """The feature-distribution adaptor (Bousquet and Rouvier 2019), applied to the model.

    With Co^-1/2 Ci Co^-1/2 = U diag(e) U', it maps x to Co^1/2 U max(e, 1)^1/2 U' Co^-1/2 x.
    """
    to_axes, axes, ratios = diagonalise(plda.between_cov + plda.within_cov, data.cov)
    inverse = (axes / np.sqrt(np.maximum(ratios, 1))) @ to_axes
    return Plda(data.mean, plda.transform @ inverse, plda.psi)
