import numpy as np
import pytest
from sklearn.metrics import silhouette_samples, silhouette_score

from daadapt.backend.factors import Factors, cosine_factors
from daadapt.cluster.average.linkage import average_linkage
from daadapt.cluster.average.precomputed import cluster_matrix
from daadapt.cluster.silhouette import Silhouette, best_silhouette, silhouette_curve, silhouettes


def speakers(rng, count, each, noise=0.6, dim=40):
    centres = rng.normal(size=(count, dim)).repeat(each, axis=0)
    return centres + noise * rng.normal(size=centres.shape)


def chosen(points):
    return best_silhouette(average_linkage(cosine_factors(points)), points)


def test_the_curve_equals_scikit_learn_at_every_count(rng):
    points = speakers(rng, 10, 5, noise=1.5)
    tree = average_linkage(Factors(points, rng.normal(size=50)))
    expected = [silhouette_score(points, tree.cut(k), metric="cosine") for k in range(2, 50)]
    np.testing.assert_allclose(silhouette_curve(tree, points), [0, *expected, 0], atol=1e-6)


def test_silhouettes_equal_scikit_learn(rng):
    points, labels = rng.normal(size=(60, 5)), 3 * rng.integers(25, size=60)
    expected = silhouette_samples(points, labels, metric="cosine")
    np.testing.assert_allclose(silhouettes(points, labels), expected, atol=1e-12)
    assert not silhouettes(points, 0 * labels).any()


@pytest.mark.parametrize(("count", "each"), [(2, 20), (4, 200), (9, 6), (60, 5), (20, 60)])
def test_clear_speakers_are_counted(count, each, rng):
    assert chosen(speakers(rng, count, each)) == count


def test_the_genders_are_passed_over_for_the_speakers(rng):
    points = speakers(rng, 120, 5, noise=1.5)
    points[:, 0] += 6 * np.repeat([-1, 1], 300)
    assert silhouette_curve(average_linkage(cosine_factors(points)), points).argmax() == 1
    assert 120 <= chosen(points) <= 360


@pytest.mark.parametrize("count", [1, 2, 50])
def test_copies_of_one_vector_are_one_cluster(count, rng):
    assert chosen(rng.normal(size=(1, 30)).astype(np.float32).repeat(count, axis=0)) == 1


def test_the_sample_does_not_depend_on_input_order(rng):
    points = speakers(rng, Silhouette.sample_size // 2, 4, noise=2)
    curves = [
        silhouette_curve(average_linkage(cosine_factors(rows)), rows)
        for rows in (points, rng.permutation(points))
    ]
    np.testing.assert_allclose(*curves, atol=1e-6)


@pytest.mark.parametrize("diagonal", [None, 0, -1000])
def test_a_matrix_gives_the_count_of_its_vectors(diagonal, rng):
    points = speakers(rng, 30, 6)
    factors = Factors(points, -0.4 * np.square(points).sum(axis=1) + 5)
    scores = factors.scores(factors)
    if diagonal is not None:
        np.fill_diagonal(scores, diagonal)
    assert cluster_matrix(scores).rules["silhouette"]() == 30
