import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from daadapt.evaluation.clustering import adjusted_rand, fragmentation, purity


@pytest.mark.parametrize(("size", "count"), [(1, 1), (9, 1), (9, 1000), (200, 9), (200_000, 2)])
def test_agrees_with_scikit_learn(rng, size, count):
    true = rng.integers(count, size=size)
    found = np.where(rng.random(size) < 0.7, true, rng.integers(count, size=size)) * 7 - 3
    table = contingency_matrix(true, found)
    assert adjusted_rand(found, true) == pytest.approx(adjusted_rand_score(true, found))
    assert purity(found, true) == pytest.approx(table.max(axis=0).sum() / size)
    assert fragmentation(found, true) == pytest.approx((table > 0).sum(axis=1).mean())
