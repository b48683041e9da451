import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt import Backend
from daadapt.adapt.thinning import Thinning, thinned
from daadapt.cluster.pool import Pool
from daadapt.cluster.search import Effort, nearest_paired
from daadapt.cluster.speakers import find_speakers
from daadapt.evaluation.clustering import adjusted_rand

COSINE = Backend.cosine().model


def speakers_of(rng, count, size, dim=64):
    labels = np.repeat(np.arange(count), size)
    vectors = rng.normal(size=(count, dim))[labels] + rng.normal(size=(len(labels), dim))
    return vectors.astype(np.float32), labels


def test_the_nearest_of_the_paired_points_is_the_naive_one(rng):
    points, pairs = rng.normal(size=(60, 5)), rng.integers(55, size=(2, 150))
    products = np.full((60, 60), -np.inf)
    products[*pairs] = products[*pairs[::-1]] = (points @ points.T)[*pairs]
    np.fill_diagonal(products, -1e9)
    assert_array_equal(nearest_paired(points, *pairs), products.argmax(axis=1))


@pytest.mark.parametrize(("count", "size"), [(400, 6), (15, 160)])
def test_remembered_neighbours_are_enough_to_find_small_and_large_speakers(rng, count, size):
    vectors, labels = speakers_of(rng, count, size)
    found = find_speakers(COSINE, vectors, effort=Effort.for_pool(10**6))
    assert adjusted_rand(labels, found.labels) > 0.9


def test_mirroring_moves_speakers_and_keeps_what_varies_within_them(rng):
    vectors, _ = speakers_of(rng, 600, 6)
    part = thinned(COSINE, lambda: [vectors], Thinning(2000, 1000))
    speakers = find_speakers(COSINE, part.vectors)
    labels, mirrored = [speakers.draws[-1][speakers.place_of]], part.mirrored(speakers)
    before, after = (Pool.of_points(one).within_cov(labels) for one in (part.vectors, mirrored))
    assert_allclose(after, before, atol=1e-4)
    assert np.abs((mirrored.mean(axis=0) - vectors.mean(axis=0)) @ part.normals).max() < 0.25
