import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from daadapt.cluster.ward import ward_linkage
from daadapt.evaluation.clustering import adjusted_rand
from tests.cluster.naive import assert_greedy, speakers


def rise_in_squares(points):
    def squares(members):
        return np.sum((points[members] - points[members].mean(axis=0)) ** 2)

    return lambda first, second: squares(first + second) - squares(first) - squares(second)


@pytest.mark.parametrize("count", [2, 3, 200, 1700])
def test_equals_scipy(rng, count):
    points = speakers(rng, count, 20)[0] + 30
    dendrogram, reference = ward_linkage(points), linkage(points, "ward")
    np.testing.assert_allclose(-dendrogram.scores, reference[:, 2] ** 2 / 2, rtol=1e-4)
    wanted = count // 5 + 1
    assert adjusted_rand(dendrogram.cut(wanted), fcluster(reference, wanted, "maxclust")) == 1


@pytest.mark.parametrize("kind", ["duplicates", "equidistant", "grid", "identical"])
def test_ties_merge_in_a_greedy_order(rng, kind):
    points = {
        "duplicates": rng.normal(size=(8, 3))[rng.integers(8, size=40)],
        "equidistant": np.eye(20),
        "grid": np.indices((6, 6)).reshape(2, -1).T.astype(float),
        "identical": np.ones((10, 3)),
    }[kind]
    dendrogram = ward_linkage(points)
    _, costs = assert_greedy(dendrogram, rise_in_squares(points))
    np.testing.assert_allclose(-dendrogram.scores, costs, atol=1e-9)


def test_one_point():
    assert ward_linkage(np.ones((1, 3))).cut(1).tolist() == [0]
