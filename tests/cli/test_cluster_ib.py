import numpy as np
import pytest

from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.labels import read_labels
from daadapt.io.vectors import read_vectors
from tests.cluster.naive import speakers
from tests.synthetic import write_set


def clusters_in(path):
    return np.array([int(line.split()[1]) for line in path.read_text().splitlines()])


@pytest.fixture
def clear(rng, tmp_path):
    """An archive of 12 speakers that are far apart, and their labels."""
    labels = np.arange(96) % 12
    write_set(tmp_path, rng.normal(size=(12, 30))[labels] + 0.3 * rng.normal(size=(96, 30)))
    return tmp_path / "vectors.ark", labels


@pytest.mark.parametrize("options", [[], ["--num-clusters=12", "--refine-passes=2"]])
def test_finds_the_speakers(run, clear, tmp_path, options):
    run("cluster-ib", *options, clear[0], tmp_path / "labels")
    assert adjusted_rand(clusters_in(tmp_path / "labels"), clear[1]) == 1


@pytest.mark.parametrize("stop", [[], ["--num-clusters=30"], ["--nmi-threshold=0.6"]])
def test_a_saved_dendrogram_cuts_as_a_new_one(run, clear, tmp_path, stop):
    saved = tmp_path / "tree.h5"
    run("cluster-ib", "--beta=5000", "--num-clusters=5", "--save-dendrogram", saved, clear[0], "-")
    fresh = run("cluster-ib", "--beta=5000", *stop, clear[0], "-").stdout
    assert run("cluster-ib", "--from-dendrogram", *stop, saved, "-").stdout == fresh


def test_another_verbs_dendrogram_is_refused(run, fails, clear, tmp_path):
    run("cluster-ahc", "--save-dendrogram", tmp_path / "tree.h5", clear[0], "-")
    assert "with cluster-ahc" in fails("cluster-ib", "--from-dendrogram", tmp_path / "tree.h5", "-")


def test_cluster_ahc_keeps_the_limits_of_the_method_that_made_a_tree(run, fails, rng, tmp_path):
    write_set(tmp_path, speakers(rng, 150, 40)[0])
    vectors, tree, calibration = tmp_path / "vectors.ark", tmp_path / "tree.h5", tmp_path / "map"
    run("cluster-ib", "--beta=10", "--num-clusters=150", "--save-dendrogram", tree, vectors, "-")
    assert "collapsed" in fails("cluster-ahc", "--from-dendrogram", "--num-clusters=20", tree, "-")
    calibration.write_text('{"scale": 1, "offset": 0}')
    recut = "cluster-ahc", "--from-dendrogram", "--calibration", calibration, tree, "-"
    run("cluster-ahc", "--linkage=ward", "--save-dendrogram", tree, vectors, "-")
    assert "cost" in fails(*recut)
    run("cluster-ahc", "--save-dendrogram", tree, vectors, "-")
    run(*recut)


def test_frame_posteriors_are_averaged(run, tmp_path):
    (tmp_path / "post").write_text(
        "a [ 0 1 ] [ 1 1 ]\nb [ 2 0.9 3 0.1 ] [ 2 1 ]\nc [ 0 0.6 1 0.4 ]\nd [ 2 1 ] [ 2 1 ]\n"
    )
    done = run("cluster-ib", "--relevance=zeroth", "--num-clusters=2", f"ark:{tmp_path}/post", "-")
    assert done.stdout == "a 1\nb 2\nc 1\nd 2\n"


def test_a_collapse_is_an_error_that_keeps_only_the_dendrogram(run, fails, rng, tmp_path):
    write_set(tmp_path, speakers(rng, 150, 40)[0])
    vectors, labels = tmp_path / "vectors.ark", tmp_path / "labels"
    options = "--beta=10", "--num-clusters=20", "--save-dendrogram", tmp_path / "tree.h5"
    assert "--beta inf" in fails("cluster-ib", *options, vectors, labels)
    assert not labels.exists()
    run("cluster-ib", "--from-dendrogram", "--num-clusters=150", tmp_path / "tree.h5", labels)


def test_too_many_vectors_are_refused_with_the_size(fails, clear, monkeypatch):
    monkeypatch.setattr("daadapt.memory._limits", lambda: [(1000, "the limit")])
    assert "96 vectors needs" in fails("cluster-ib", clear[0], "-")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--relevance=zeroth", "negative value"),
        ("--relevance=zeroth --temperature=1", "--temperature does not apply"),
        ("--relevance=plda-vector", "needs --model"),
        ("--stop=likelihood", "needs --model"),
        ("--stop=silhouette --nmi-threshold=0.5", "exclude each other"),
        ("--stop=nmi --num-clusters=3", "exclude each other"),
        ("--from-dendrogram --refine-passes=1", "--refine-passes does not apply"),
        ("--num-clusters=97", "96 or less"),
        ("--beta=0", "--beta"),
    ],
)
def test_wrong_options(fails, clear, options, cause):
    assert cause in fails("cluster-ib", *options.split(), clear[0], "-")


def test_defaults_on_real_ivectors(run, data, tmp_path):
    task = data / "tasks" / "accent_ivector" / "in_domain"
    run("cluster-ib", "--num-clusters=150", task / "vectors.ark", tmp_path / "labels")
    ids = read_vectors(str(task / "vectors.ark")).ids
    truth = read_labels(str(task / "utt2spk"), ids)
    labels = np.unique([truth[name] for name in ids], return_inverse=True)[1]
    assert adjusted_rand(clusters_in(tmp_path / "labels"), labels) > 0.55
