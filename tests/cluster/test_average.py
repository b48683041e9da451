import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from daadapt.backend.factors import Factors, cosine_factors
from daadapt.cluster.average import graph, neighbours, shortening
from daadapt.cluster.average import linkage as average
from daadapt.cluster.average.linkage import average_linkage, search_share
from daadapt.errors import DaadaptError


@pytest.fixture(params=["matrix", "graph"])
def either_path(request, monkeypatch):
    if request.param == "graph":
        shrink_limits(monkeypatch)


@pytest.fixture
def graph_path(monkeypatch):
    shrink_limits(monkeypatch)


def shrink_limits(monkeypatch):
    """So that a few hundred points meet every tile shape and every kind of round."""
    monkeypatch.setattr(average, "DENSE_CLUSTERS", 20)
    monkeypatch.setattr(average, "LEADING_CLUSTERS", 16)
    monkeypatch.setattr(neighbours, "TILE", 96)
    monkeypatch.setattr(neighbours, "ROWS_PER_REFRESH", 32)
    monkeypatch.setattr(neighbours, "RUN_ALONG_MEMORY", 32)
    monkeypatch.setattr(average, "SLOW_ROUND", 4)
    monkeypatch.setattr(graph, "CLUSTERS_PER_NEIGHBOUR", 8)
    monkeypatch.setattr(shortening, "LEAST_POINTS", 30)


def make(kind, rng, count=400, dim=12):
    u = rng.normal(size=(count // 8 + 1, dim))[rng.integers(count // 8 + 1, size=count)]
    u += np.exp(0.5 * rng.normal(size=(count, 1))) * 0.4 * rng.normal(size=(count, dim))
    q = -0.4 * np.square(u).sum(axis=1)
    copies = {
        "one vector many times": np.maximum(np.arange(count), count // 2),
        "every vector 5 times": np.arange(count) // 5,
        "every vector 20 times": np.arange(count) // 20,
        "all the same": np.zeros(count, int),
    }
    if kind in copies:
        return Factors(u, q)[copies[kind]]
    if kind == "near duplicates":
        u[: count // 2], q[: count // 2] = u[0] + 1e-6 * u[: count // 2], q[0]
    elif kind == "hubs":
        q[:30] += 200
    elif kind == "snowball":
        q += 50 * rng.normal(size=count)
    elif kind == "fading dimensions":
        u *= 0.6 ** np.arange(dim)
        q = -0.4 * np.square(u).sum(axis=1)
    elif kind == "noise":
        return cosine_factors(rng.normal(size=(count, dim)))
    elif kind == "whole numbers":
        return Factors(rng.integers(-1, 2, (count, 4)) * 1.0, rng.integers(2, size=count) * 1.0)
    elif kind == "orthogonal":
        return cosine_factors(np.eye(count))
    return Factors(u, q)


UNTIED = ["speakers", "hubs", "snowball", "noise", "fading dimensions"]
TIED = [
    "one vector many times",
    "every vector 5 times",
    "every vector 20 times",
    "all the same",
    "near duplicates",
    "whole numbers",
    "orthogonal",
]


def assert_greedy(dendrogram, scores, tolerance):
    """Replays the merges: each must be a best pair at its time, and report that pair's score."""
    sums, sizes = scores.copy(), np.ones(len(scores))
    allowed = ~np.eye(len(scores), dtype=bool)
    assert len(dendrogram.merges) == len(scores) - 1
    for (kept, absorbed), score in zip(dendrogram.merges, dendrogram.scores, strict=True):
        means = sums / np.outer(sizes, sizes)
        assert allowed[kept, absorbed]
        assert score == pytest.approx(means[kept, absorbed], abs=tolerance)
        assert score >= means[allowed].max() - tolerance
        sums[kept] += sums[absorbed]
        sums[:, kept] += sums[:, absorbed]
        sizes[kept] += sizes[absorbed]
        allowed[absorbed] = allowed[:, absorbed] = False


def assert_equals_scipy(dendrogram, scores, counts, tolerance):
    tree = linkage((scores.max() - scores)[np.triu_indices(len(scores), 1)], "average")
    np.testing.assert_allclose(dendrogram.scores, scores.max() - tree[:, 2], atol=tolerance)
    for count in counts:
        assert adjusted_rand_score(dendrogram.cut(count), fcluster(tree, count, "maxclust")) == 1


@pytest.mark.parametrize("kind", UNTIED)
def test_equals_scipy(kind, rng, either_path):
    factors = make(kind, rng)
    assert_equals_scipy(average_linkage(factors), factors.scores(factors), range(2, 400, 23), 1e-4)


def test_equals_scipy_at_the_real_limits(rng):
    factors = make("speakers", rng, 2 * average.DENSE_CLUSTERS + 77, 40)
    assert_equals_scipy(average_linkage(factors), factors.scores(factors), [2, 50, 400, 2000], 1e-4)


@pytest.mark.parametrize("excess", [0.25, 5, 1e9])
def test_however_short_the_searched_points_the_merges_are_exact(
    excess, rng, graph_path, monkeypatch
):
    monkeypatch.setattr(shortening, "EXCESS", excess)
    factors = make("fading dimensions", rng)
    points = np.column_stack([factors.u, factors.q, np.ones(len(factors))]).astype(np.float32)
    short = shortening.shortened(points)
    assert short.shape[1] < points.shape[1]
    ceilings, scores = Factors(short[:, :-2], short[:, -2]), factors.scores(factors)
    assert np.all(ceilings.scores(ceilings) >= scores - 1e-5)
    assert_equals_scipy(average_linkage(factors), scores, range(2, 400, 23), 1e-4)


@pytest.mark.parametrize("kind", TIED)
def test_ties_merge_in_a_valid_order(kind, rng, either_path):
    factors = make(kind, rng, 230)
    assert_greedy(average_linkage(factors), factors.scores(factors), 5e-5)


@pytest.mark.parametrize("seed", range(24))
def test_any_small_input_merges_in_a_valid_order(seed, graph_path):
    rng = np.random.default_rng(seed)
    factors = make((UNTIED + TIED)[seed % 12], rng, rng.integers(21, 130), rng.integers(1, 6))
    assert_greedy(average_linkage(factors), factors.scores(factors), 2e-4)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_inputs(count, rng):
    factors = make("speakers", rng, count)
    dendrogram = average_linkage(factors)
    assert_greedy(dendrogram, factors.scores(factors), 1e-12)
    assert dendrogram.cut(count).tolist() == list(range(count))


@pytest.mark.parametrize("value", [np.nan, -1e38])
def test_scores_that_would_overflow_are_refused(value, rng):
    factors = make("speakers", rng, 9)
    factors.q[4] = value
    with pytest.raises(DaadaptError, match="number 5"):
        average_linkage(factors)


def test_large_shared_terms_cost_no_precision(rng, graph_path):
    plain = make("speakers", rng)
    shift = 300 * rng.normal(size=plain.u.shape[1])
    shifted = Factors(plain.u + shift, plain.q - plain.u @ shift - 1e7)
    assert_equals_scipy(average_linkage(shifted), shifted.scores(shifted), [5, 50, 200], 1e-4)


@pytest.mark.parametrize("kind", ["speakers", "whole numbers", "every vector 20 times"])
def test_input_order_changes_nothing(kind, rng, either_path):
    factors = make(kind, rng)
    shuffled = factors[rng.permutation(len(factors))]
    first, second = average_linkage(factors), average_linkage(shuffled)
    np.testing.assert_array_equal(first.scores, second.scores)
    np.testing.assert_array_equal(factors.u[first.merges], shuffled.u[second.merges])


@pytest.mark.parametrize("kind", ["fading dimensions", "whole numbers", "one vector many times"])
@pytest.mark.parametrize("num_jobs", [1, 4, 40])
def test_a_split_search_gives_the_same_merges(kind, num_jobs, rng, graph_path):
    factors = make(kind, rng)
    parts = [search_share(factors, job, num_jobs) for job in range(num_jobs)]
    whole, split = average_linkage(factors), average_linkage(factors, parts)
    np.testing.assert_array_equal(whole.merges, split.merges)
    np.testing.assert_array_equal(whole.scores, split.scores)


@pytest.mark.parametrize("kind", ["speakers", "one vector many times", "hubs"])
def test_memory_is_far_below_that_of_the_pairs(kind, rng, monkeypatch):
    monkeypatch.setattr(average, "DENSE_CLUSTERS", 400)
    monkeypatch.setattr(average, "LEADING_CLUSTERS", 400)
    monkeypatch.setattr(neighbours, "TILE", 256)
    monkeypatch.setattr("daadapt.threads.thread_count", lambda: 1)
    factors = make(kind, rng, 5000)
    tracemalloc.start()
    try:
        average_linkage(factors)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 0.1 * 4 * len(factors) ** 2
