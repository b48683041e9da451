"""How much better than chance a small set of points clusters."""

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.ward import unexplained_shares, ward_linkage

CLOUDS, FEW_POINTS = 4, 128  # for fewer points, one cloud would be noisy


def gap_curve(points: Floats) -> Floats:
    """For 1 to N/2 clusters, how much more of the variance Ward's cut explains than by chance.

    Chance is a Gaussian cloud with exactly the points' covariance (Tibshirani et al. 2001).
    """
    units = with_length(points.astype(np.float64))
    centred = with_length(units - units.mean(axis=0))
    centred -= centred.mean(axis=0)
    spreads = np.linalg.svd(centred, compute_uv=False)[: len(points) - 1]
    if len(spreads) < 2:
        return np.zeros(1)
    random, by_chance = np.random.default_rng(0), []
    for _ in range(CLOUDS if len(points) < FEW_POINTS else 1):
        noise = random.normal(size=(len(points), len(spreads)))
        axes, _ = np.linalg.qr(noise - noise.mean(axis=0))
        by_chance.append(unexplained_shares(ward_linkage(with_length(axes * spreads))))
    gaps: Floats = np.mean(by_chance, axis=0) - unexplained_shares(ward_linkage(centred))
    return gaps[: max(len(points) // 2, 2)]
