"""What the information bottleneck loses by a merge, and a lower bound that is a matrix product.

Rows are distributions scaled to a mean of 1. For clusters of m and n items with rows a and b, and
w = m / (m + n), the loss is N times that of Dey et al. 2016, equations 5 and 6:

    (m + n) (JS - H(w) / beta),   JS = mean of g(a, b),
    g(a, b) = w a log a + (1 - w) b log b - x log x,   x = w a + (1 - w) b.

The bound: let c <= 2 w (1 - w), and G(r) = g(r, 1) - c (sqrt r - 1)^2. Then G(1) = G'(1) = 0, and
G'' has the sign of 2 w (1 - w) sqrt r - c (w r + 1 - w), a downward parabola in sqrt r. So G is
convex, and not negative, on an interval around 1, and concave on either side of that. If it is not
negative at both ends of a range of r, it is therefore not negative in between. Both terms scale
with b, so JS >= c mean (sqrt a - sqrt b)^2 for any such c that holds at the extremes of a / b.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from daadapt.arrays import Floats

NARROWEST_RATIO = 1.25  # a range is widened to this; nearer to 1, g would lose its digits
WIDEST_RATIO = 1e9  # beyond this, c is within SAFETY of its limit
SAFETY = 1 - 1e-3
ROUNDINGS_IN_A_DISTANCE = 32  # it comes from products of roots whose mean square is 1
VALUES_IN_CACHE = 1 << 16


class Extent(NamedTuple):
    """Clusters' sizes, and the least and greatest ratios of their rows to one common row."""

    size: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, size: Floats, ratios: Floats) -> Self:
        return cls(size, np.asarray(ratios.min()), np.asarray(ratios.max()))


def negentropy(rows: Floats) -> Floats:
    """The mean of x log x in each row: its divergence from the uniform distribution."""
    values: Floats = np.vecdot(rows, np.log(rows)).astype(np.float64) / rows.shape[-1]
    return values


def mixed(row: Floats, others: Floats, shares: Floats) -> Floats:
    """The unions of one row with several, which take these shares. Overwrites `others`."""
    rest = 1 - shares.astype(row.dtype)[:, None]
    others *= 1 - rest  # so that the two sum to exactly 1
    others += rest * row
    return others


def compression(size: Floats | float, other_sizes: Floats | float, beta: float) -> Floats | float:
    """(m + n) H(w) / beta: what a merge gains by a more compact description."""
    if beta == math.inf:
        return 0.0
    ratios = np.divide(size, other_sizes, dtype=np.float64)
    gains: Floats = (size * np.log1p(1 / ratios) + other_sizes * np.log1p(ratios)) / beta
    return gains


def loss_bounds(own: Extent, others: Extent, distances: Floats, beta: float) -> Floats:
    """Lower bounds on the losses, from lower bounds on mean (sqrt a - sqrt b)^2."""
    distances = np.maximum(distances - ROUNDINGS_IN_A_DISTANCE * np.finfo(distances.dtype).eps, 0)
    totals = own.size + others.size
    own_shares, other_shares = own.size / totals, others.size / totals
    slopes = np.minimum(
        _slope(own_shares, other_shares, others.low / own.high),
        _slope(other_shares, own_shares, own.low / others.high),
    )
    slopes = np.minimum(slopes, 2 * own_shares * other_shares)
    bounds: Floats = SAFETY * slopes * totals * distances - compression(own.size, others.size, beta)
    return bounds


def _slope(share: Floats, other_share: Floats, ratio: Floats) -> Floats:
    """g(1, r) / (1 - sqrt r)^2, where the other row is at its least, r times this one."""
    ratio = np.minimum(np.maximum(ratio, 1 / WIDEST_RATIO), 1 / NARROWEST_RATIO)
    mix = share + other_share * ratio
    gap = other_share * ratio * np.log(ratio) - mix * np.log(mix)
    # Where one share is tiny, so is g, and it is the difference of two terms that are not.
    limits = np.finfo(gap.dtype)
    gap = np.maximum(gap - 4 * limits.eps, limits.eps**2)
    slopes: Floats = gap / np.square(1 - np.sqrt(ratio))
    return slopes
