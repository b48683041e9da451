"""The few matrix operations that training and adaptation share."""

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError

# As a share of the largest variance. Rounding to float32 alone leaves about 1e-14.
NULL_VARIANCE = 1e-10


def diagonalise(reference: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Diagonalise two symmetric matrices at once; `reference` must be positive definite.

    Returns T and e, descending, with T reference T' = I and T other T' = diag(e). The inverse of T
    is therefore reference T'.
    """
    try:
        root = np.linalg.cholesky(reference)
    except np.linalg.LinAlgError as error:
        raise DaadaptError(
            "a covariance is numerically singular; look for vectors of a wildly different length, "
            "or give more vectors"
        ) from error
    whitener = _invert_lower_triangle(root)
    values, axes = np.linalg.eigh(whitener @ other @ whitener.T)
    return (axes.T @ whitener)[::-1].copy(), values[::-1].copy()


def from_axes(axes: Floats, variances: Floats) -> Floats:
    """The covariance with these non-negative variances along the columns of `axes`."""
    scaled = axes * np.sqrt(variances)
    product: Floats = scaled @ scaled.T
    return product


def symmetric_power(covariance: Floats, exponent: float) -> Floats:
    """A power of a covariance. Null directions get a trace of variance, to be invertible."""
    variances, axes = np.linalg.eigh(covariance)
    floor = max(NULL_VARIANCE * variances[-1], np.finfo(float).tiny)
    return from_axes(axes, np.maximum(variances, floor) ** exponent)


def principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Variances, descending, and orthonormal axes (columns), without the null directions."""
    variances, axes = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > NULL_VARIANCE * variances[-1])[::-1]
    return variances[kept], axes[:, kept]


def _invert_lower_triangle(lower: Floats) -> Floats:
    # By halves, as products: numpy has no triangular inverse, and importing SciPy's takes longer
    # than ten inversions.
    half = len(lower) // 2
    if half < 32:
        return np.linalg.inv(lower)
    inverse = np.zeros_like(lower)
    top = inverse[:half, :half] = _invert_lower_triangle(lower[:half, :half])
    bottom = inverse[half:, half:] = _invert_lower_triangle(lower[half:, half:])
    inverse[half:, :half] = -bottom @ lower[half:, :half] @ top
    return inverse
