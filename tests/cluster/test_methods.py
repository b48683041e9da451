import numpy as np
import pytest

from daadapt.backend.model import Model, Plda
from daadapt.cli.jobs.clustering import method_from
from daadapt.cluster.methods import Ahc, Bottleneck, Linkage, cluster
from daadapt.cluster.similarity import Similarity
from daadapt.cluster.stopping import Stop
from daadapt.evaluation.clustering import adjusted_rand
from tests.synthetic import draw

MODEL = Model(Plda(np.zeros(30), np.eye(30), np.full(30, 8.0)))
METHODS = [Ahc(linkage, similarity) for linkage in Linkage for similarity in Similarity]
METHODS += [Bottleneck(), Bottleneck("cosine", refine_passes=1)]


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_finds_clear_speakers(rng, method):
    vectors, labels = draw(rng, MODEL.plda, [5] * 12)
    clustering = cluster(method, MODEL, vectors)
    for rule in ("silhouette", "likelihood"):
        assert adjusted_rand(clustering.labels(Stop(rule=rule).count(clustering)), labels) == 1


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_ignores_the_input_order(rng, method):
    vectors, order = rng.normal(size=(50, 30)), rng.permutation(50)
    labels, shuffled = (cluster(method, MODEL, v).labels(9) for v in (vectors, vectors[order]))
    assert adjusted_rand(labels[order], shuffled) == 1


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("method", [*map(Ahc, Linkage), Bottleneck(refine_passes=1)], ids=str)
def test_a_few_equal_vectors(method, count):
    clustering = cluster(method, None, np.ones((count, 4)))
    assert clustering.labels(Stop().count(clustering)).tolist() == [0] * count
    assert "likelihood" not in clustering.rules


def test_method_from_a_verbs_options():
    assert method_from({"linkage": "ward", "stop": "silhouette"}) == Ahc(Linkage.WARD)
    assert method_from({"relevance": None, "beta": 5.0, "model": "m"}) == Bottleneck(beta=5.0)
