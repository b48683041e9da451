import numpy as np
import pytest

from daadapt.backend.model import Model
from daadapt.cluster.ib import losses
from daadapt.cluster.ib.bottleneck import cluster_by_bottleneck
from daadapt.cluster.ib.collapse import refuse_collapse
from daadapt.cluster.ib.relevance import relevance_rows
from daadapt.cluster.ib.sequential import refined
from daadapt.cluster.settings import Bottleneck
from daadapt.cluster.stopping import count_at_nmi
from daadapt.errors import DaadaptError
from tests.cluster.naive import (
    assert_greedy,
    bottleneck_loss,
    mutual_informations,
    softmax_rows,
    speakers,
)
from tests.synthetic import draw, random_plda


def assert_exact(options, model, vectors, rows, tolerance=1e-12):
    dendrogram = cluster_by_bottleneck(options, model, vectors).dendrogram
    pairs, _ = assert_greedy(
        dendrogram, lambda *pair: bottleneck_loss(rows, *pair, options.beta), tolerance
    )
    lost = [bottleneck_loss(rows, *map(list, pair)) for pair in pairs]
    np.testing.assert_allclose(-dendrogram.scores, lost, atol=tolerance)


@pytest.fixture(params=["projected", "switching", "whole"])
def bounds(request, monkeypatch):
    """Each source of bounds, with lists so short that they run out."""
    price = {"projected": 0, "switching": 10, "whole": 10**9}[request.param]
    monkeypatch.setattr(losses, "PAIRS_PER_EVALUATION", price)
    monkeypatch.setattr(losses, "LISTED_PAIRS", 0)
    monkeypatch.setattr(losses, "SHORTEST_LIST", 2)


@pytest.mark.parametrize(
    ("sign", "temperature", "beta"),
    [
        ("negative", 0.5, np.inf),
        ("positive", 1, np.inf),
        ("positive", 1, 10),
        ("negative", 0.1, 20),
        ("negative", 0.01, np.inf),
    ],
)
@pytest.mark.usefixtures("bounds")
def test_softmax_merge_for_merge(rng, sign, temperature, beta):
    vectors, _ = speakers(rng, 48, 6)
    rows = softmax_rows(vectors, temperature, 1 if sign == "positive" else -1)
    assert_exact(Bottleneck("cosine", beta, sign, temperature), None, vectors, rows)


@pytest.mark.parametrize("beta", [np.inf, 3])
@pytest.mark.parametrize("concentration", [0.05, 1, 100])
def test_zeroth_order_merge_for_merge(rng, concentration, beta):
    counts = np.round(500 * rng.dirichlet(np.full(12, concentration), size=50))
    rows = counts / counts.sum(axis=1, keepdims=True)
    assert_exact(Bottleneck("zeroth", beta), None, counts, rows)


@pytest.mark.usefixtures("bounds")
def test_duplicates(rng):
    vectors = rng.normal(size=(6, 4))[rng.integers(6, size=40)]
    assert_exact(Bottleneck(), None, vectors, softmax_rows(vectors))


def test_plda_vectors_are_the_speaker_factors(rng):
    plda = random_plda(rng, 8, rank=5)
    vectors, _ = draw(rng, plda, [5] * 7)
    variances, axes = np.linalg.eigh(plda.between_cov)
    loadings = axes[:, -5:] * np.sqrt(variances[-5:])
    weighted = np.linalg.solve(plda.within_cov, loadings)
    factors = (vectors - plda.mean) @ weighted @ np.linalg.inv(np.eye(5) + loadings.T @ weighted)
    assert_exact(Bottleneck(), Model(plda), vectors, softmax_rows(factors))


def test_single_precision_agrees_with_double(rng, monkeypatch):
    vectors, _ = speakers(rng, 400, 30)
    double = cluster_by_bottleneck(Bottleneck(), None, vectors).dendrogram
    monkeypatch.setattr("daadapt.arrays.MOST_VECTORS_IN_FLOAT64", 0)
    assert relevance_rows(Bottleneck(), None, vectors).points.dtype == np.float32
    single = cluster_by_bottleneck(Bottleneck(), None, vectors).dendrogram
    np.testing.assert_allclose(single.scores, double.scores, rtol=1e-4)
    np.testing.assert_array_equal(single.cut(80), double.cut(80))


@pytest.mark.parametrize("beta", [np.inf, 100])
def test_nmi_stops_at_the_fewest_clusters_that_keep_enough(rng, beta):
    vectors, _ = speakers(rng, 60, 8)
    rows = softmax_rows(vectors)
    dendrogram = cluster_by_bottleneck(Bottleneck(beta=beta), None, vectors).dendrogram
    kept = np.array([mutual_informations(rows, dendrogram.cut(k))[0] for k in range(1, 61)])
    for threshold in (0.3, 0.8, 1):
        assert count_at_nmi(dendrogram, threshold) == np.argmax(kept >= threshold * kept[-1]) + 1


@pytest.mark.parametrize(("temperature", "beta"), [(0.5, np.inf), (0.1, 10)])
def test_refinement_equals_trying_every_move(rng, temperature, beta):
    rows = relevance_rows(Bottleneck(temperature=temperature), None, speakers(rng, 40, 6)[0])
    literal = softmax_rows(rows.points, temperature)

    def objective(labels):
        relevant, inputs = mutual_informations(literal, labels)
        return relevant - inputs / beta

    start = rng.permutation(40) % 7
    expected = start.copy()
    for item in [*range(40)] * 2:
        if np.sum(expected == expected[item]) > 1:
            moves = (np.where(np.arange(40) == item, cluster, expected) for cluster in range(7))
            expected = max(moves, key=objective)
    np.testing.assert_array_equal(refined(rows, start, beta, 2), expected)
    assert objective(expected) > objective(start)


@pytest.mark.parametrize("sizes", [[651, *[2] * 35], [99, 1], [300, *[1] * 700]])
def test_a_giant_is_refused(sizes):
    with pytest.raises(DaadaptError, match=f"has {sizes[0]} of"):
        refuse_collapse(np.repeat(np.arange(len(sizes)), sizes))


@pytest.mark.parametrize("sizes", [[100], [80, 10, 10], [500, *[10] * 50], [1] * 9])
def test_a_talkative_speaker_is_not_a_giant(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    assert refuse_collapse(labels) is labels


def test_a_runaway_is_stopped_early(rng):
    with pytest.raises(DaadaptError, match="the first 199 merges"):
        cluster_by_bottleneck(Bottleneck(beta=10), None, speakers(rng, 450, 40)[0]).labels(1)
