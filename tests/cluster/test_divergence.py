import numpy as np
import pytest

from daadapt.cluster.ib.divergence import Extent, loss_bounds
from tests.cluster.naive import bottleneck_loss


def bound_and_loss(rows, sizes, dtype):
    first, second = np.split(np.arange(sum(sizes)), sizes[:1])
    loss = sum(sizes) * bottleneck_loss(np.repeat(rows, sizes, axis=0), first, second)
    ratios = (np.maximum(rows, 1e-20) * rows.shape[1]).astype(dtype)
    extents = (Extent.of(np.array([n], dtype), row) for n, row in zip(sizes, ratios, strict=True))
    distance = np.sum(np.diff(np.sqrt(rows), axis=0) ** 2)
    return loss_bounds(*extents, np.array([distance], dtype), np.inf).item(), loss


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("concentration", [0.01, 0.3, 10, 1000])
def test_the_bound_holds(rng, concentration, dtype):
    for _ in range(200):
        rows = rng.dirichlet(np.full(rng.choice([2, 3, 50]), concentration), size=2)
        bound, loss = bound_and_loss(rows, rng.choice([1, 2, 7, 100, 30_000], 2), dtype)
        assert bound <= loss + 1e-9


def test_the_bound_is_tight_for_nearly_uniform_rows(rng):
    bound, loss = bound_and_loss(rng.dirichlet(np.full(500, 400), size=2), [3, 1], np.float32)
    assert 0.95 * loss < bound <= loss
