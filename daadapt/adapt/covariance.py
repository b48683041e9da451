"""Adaptation from the in-domain vectors' total covariance alone, with no clustering.

All matrices are in the PLDA's space. Co is the model's total covariance, between plus within, and
Ci the in-domain one.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daadapt.adapt.options import Options
from daadapt.arrays import Floats, blocks
from daadapt.backend.model import Model, Plda
from daadapt.errors import DaadaptError
from daadapt.linalg import diagonalise, from_axes, symmetric_power
from daadapt.plda.statistics import ROWS_PER_SCATTER, Moments

CORAL_PLUS_WEIGHT = 0.8
MOST_FLOAT32_GAIN = 20


def adapt_by_covariance(
    model: Model, vectors: Floats, update: Callable[[Plda, Moments], Plda]
) -> Model:
    """Recentre on the raw in-domain vectors, then apply one of the updates below."""
    if len(vectors) < 2:
        raise DaadaptError("one vector has no covariance; give the whole in-domain set")
    model = model.recentred(vectors)
    return replace(model, plda=update(model.plda, moments_of(model, vectors)))


def moments_of(model: Model, vectors: Floats) -> Moments:
    """The moments of raw vectors in the PLDA's space."""
    chunks = (vectors[rows] for rows in blocks(len(vectors), ROWS_PER_SCATTER))
    return Moments.of(
        map(model.preprocess, chunks) if model.chain else chunks, _precision(model, vectors)
    )


def _precision(model: Model, vectors: Floats) -> type[np.floating]:
    """float32, which halves the work, unless whitening by the model would magnify its rounding."""
    variance = np.square(model.preprocess(vectors[:100]) - model.plda.mean).mean()
    gain = variance * np.square(model.plda.whitener).sum() / model.plda.dim
    return np.float32 if gain < MOST_FLOAT32_GAIN else np.float64


def mean_only(plda: Plda, data: Moments) -> Plda:
    return replace(plda, mean=data.mean)


def aplda(
    plda: Plda,
    data: Moments,
    within_covar_scale: float = Options.within_covar_scale,
    between_covar_scale: float = Options.between_covar_scale,
    mean_diff_scale: float = Options.mean_diff_scale,
) -> Plda:
    """Kaldi's ivector-adapt-plda: share the excess of Ci over Co between the two covariances."""
    in_domain = _with_shift(plda, data, mean_diff_scale)
    # In the model's diagonal space, where Co = diag(1 + psi).
    extra = _excess(np.diag(1 + plda.psi), plda.transform @ in_domain @ plda.transform.T)
    return replace(plda, mean=data.mean).with_diagonal_space_covariances(
        np.diag(plda.psi) + between_covar_scale * extra,
        np.eye(plda.dim) + within_covar_scale * extra,
    )


def coral(plda: Plda, data: Moments, mean_diff_scale: float = Options.mean_diff_scale) -> Plda:
    """Recolour the model with A = Ci^1/2 Co^-1/2, so that its total covariance becomes Ci."""
    if data.count < 2 * plda.dim:
        raise DaadaptError(
            f"CORAL needs at least {2 * plda.dim} vectors, two a dimension, not {data.count}; "
            "use --method auto"
        )
    inverse = symmetric_power(plda.total_cov, 0.5) @ symmetric_power(
        _with_shift(plda, data, mean_diff_scale), -0.5
    )
    return Plda(data.mean, plda.transform @ inverse, plda.psi)


def coral_plus(plda: Plda, data: Moments, mean_diff_scale: float = Options.mean_diff_scale) -> Plda:
    """CORAL+ (Lee et al. 2019): each covariance takes on only what CORAL would add to it."""
    in_domain = _with_shift(plda, data, mean_diff_scale)
    colouring = symmetric_power(in_domain, 0.5) @ symmetric_power(plda.total_cov, -0.5)
    between_cov, within_cov = (
        cov + CORAL_PLUS_WEIGHT * _excess(cov, colouring @ cov @ colouring.T)
        for cov in (plda.between_cov, plda.within_cov)
    )
    return Plda.from_covariances(data.mean, between_cov, within_cov)


def fda(plda: Plda, data: Moments) -> Plda:
    """The feature-distribution adaptor (Bousquet and Rouvier 2019), applied to the model.

    With Co^-1/2 Ci Co^-1/2 = U diag(e) U', it maps x to Co^1/2 U max(e, 1)^1/2 U' Co^-1/2 x.
    """
    to_axes, ratios = diagonalise(plda.total_cov, data.cov)
    inverse = (plda.total_cov @ to_axes.T / np.sqrt(np.maximum(ratios, 1))) @ to_axes
    return Plda(data.mean, plda.transform @ inverse, plda.psi)


def _with_shift(plda: Plda, data: Moments, scale: float) -> Floats:
    """Ci, counting the mean's shift as variance too."""
    shift = data.mean - plda.mean
    cov: Floats = data.cov + scale * np.outer(shift, shift)
    return cov


def _excess(reference: Floats, other: Floats) -> Floats:
    """The variance that `other` has beyond `reference`, in the directions where it has more.

    `reference` may be singular, as a low-rank between_cov is: any axes that diagonalise the sum
    with one of the two diagonalise both.
    """
    total = reference + other
    total += 1e-12 * np.trace(total) / len(total) * np.eye(len(total))
    to_axes, share = diagonalise(total, other)
    return from_axes(total @ to_axes.T, np.maximum(2 * share - 1, 0))
