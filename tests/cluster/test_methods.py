import numpy as np
import pytest

from daadapt.backend.model import Model, Plda
from daadapt.cluster.methods import Ahc, Bottleneck, Linkage, cluster
from daadapt.cluster.settings import Similarity
from daadapt.cluster.stopping import Stop
from daadapt.errors import DaadaptError
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.option_files import read_method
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


def test_a_method_from_an_option_file(tmp_path):
    conf = tmp_path / "conf"
    conf.write_bytes(b"\xef\xbb\xbf--Beta 5  # low\r\n\r\n--refine_passes='2'\r\n--stop=nmi")
    assert read_method(conf, Bottleneck) == Bottleneck(beta=5.0, refine_passes=2)


@pytest.mark.parametrize("line", ["--linkage=ward", "--beta=high", "--temperature=0", "--beta"])
def test_a_wrong_option_file_is_refused(tmp_path, line):
    (tmp_path / "conf").write_text(line)
    with pytest.raises(DaadaptError, match="conf"):
        read_method(tmp_path / "conf", Bottleneck)
