import json

import h5py
import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import adjusted_rand_score

from daadapt import Backend
from daadapt.backend.factors import plda_factors, plda_vectors
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration, Record
from daadapt.io.calibrations import write_calibration
from daadapt.io.labels import labels_for
from daadapt.io.matrices import write_matrix
from daadapt.io.models import read_model
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from tests.synthetic import write_set

SPEAKERS, EACH = 25, 6
TRUTH = np.arange(SPEAKERS).repeat(EACH)


def speakers(rng, labels, dim=30, noise=0.5):
    centres = rng.normal(size=(labels.max() + 1, dim))[labels]
    return (centres + noise * rng.normal(size=centres.shape)).astype(np.float32)


@pytest.fixture(scope="module")
def world(tmp_path_factory, run):
    """A model, and in-domain vectors with another mean."""
    folder, rng = tmp_path_factory.mktemp("world"), np.random.default_rng(1)
    labels = np.arange(200).repeat(5)
    write_set(folder / "out", speakers(rng, labels), labels)
    run("train-plda", folder / "out/utt2spk", folder / "out/vectors.ark", folder / "model.h5")
    write_set(folder / "in", speakers(rng, TRUTH) + 1)
    return folder


@pytest.fixture
def cluster(run, world, tmp_path, monkeypatch):
    """Runs the verb in a new folder that holds `model.h5` and `vectors.ark`; gives the labels."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.h5").symlink_to(world / "model.h5")
    (tmp_path / "vectors.ark").symlink_to(world / "in/vectors.ark")

    def labels(*arguments):
        lines = run("cluster-ahc", *arguments, "-").stdout.splitlines()
        return [int(line.split()[1]) for line in lines]

    return labels


def same(labels, others):
    return adjusted_rand_score(labels, others) == 1


def recentred(world):
    vectors = read_vectors(world / "in/vectors.ark")
    return read_model(world / "model.h5")[0].recentred(vectors.values), vectors


def llrs(world):
    model, vectors = recentred(world)
    factors = plda_factors(model, vectors.values)
    return vectors.ids, factors.scores(factors)


def scipy_cut(scores, count):
    distances = (scores.max() - scores)[np.triu_indices(len(scores), 1)]
    return fcluster(linkage(distances, "average"), count, "maxclust")


def test_labels_are_utt2spk_in_input_order(run, cluster, world):
    run("cluster-ahc", "--model", "model.h5", "vectors.ark", "labels")
    with open("labels") as file:
        assert file.read() == "".join(f"utt{i:05d} {k + 1}\n" for i, k in enumerate(TRUTH))


@pytest.mark.parametrize("linkage", ["average", "vector-average", "ward"])
@pytest.mark.parametrize("stop", ["silhouette", "likelihood"])
def test_every_linkage_finds_the_speakers(cluster, linkage, stop):
    assert same(
        cluster("--model=model.h5", "--linkage", linkage, "--stop", stop, "vectors.ark"), TRUTH
    )


def test_the_model_is_recentred_and_its_llrs_averaged(cluster, world):
    labels = cluster("--model=model.h5", "--num-clusters=7", "vectors.ark")
    assert same(labels, scipy_cut(llrs(world)[1], 7))


def test_the_cosine_similarities(cluster, world):
    model, vectors = recentred(world)
    spaces = {
        (): vectors.values,
        ("--model=model.h5", "--similarity=cosine"): model.preprocess(vectors.values),
        ("--model=model.h5", "--similarity=plda-vector"): plda_vectors(model, vectors.values),
    }
    for options, points in spaces.items():
        expected = fcluster(linkage(points, "average", "cosine"), 7, "maxclust")
        assert same(cluster(*options, "--num-clusters=7", "vectors.ark"), expected)


@pytest.mark.parametrize(
    "verb",
    [
        "cluster-ib",
        "cluster-ahc",
        *(f"cluster-ahc --linkage={x}" for x in ("ward", "vector-average")),
    ],
)
def test_the_model_cosine_is_plain_cosine(run, cluster, verb):
    arguments = *verb.split(), "--num-clusters=9", "vectors.ark", "-"
    assert run(*arguments, "--model=cosine").stdout == run(*arguments).stdout


@pytest.mark.parametrize("verb", ["cluster-ahc", "cluster-ib"])
@pytest.mark.parametrize("count", [2, 3])
def test_several_archives_are_one_set(run, fails, cluster, verb, count):
    data, names = read_vectors("vectors.ark"), [f"part.{job}.ark" for job in range(count)]
    for name, rows in zip(names, np.array_split(np.arange(len(data)), count), strict=True):
        write_vectors(name, [Vectors([data.ids[row] for row in rows], data.values[rows])])
    assert "holds vectors" in fails(verb, *names)
    expected = run(verb, "vectors.ark", "-").stdout
    assert run(verb, *names, "-").stdout == run(verb, "part.*.ark", "-").stdout == expected


def test_a_calibration_for_other_scores_is_refused(cluster, fails, world):
    model = read_model("model.h5")[0]
    write_calibration("map.json", CheckedCalibration(0.5, -9, Record(Origin.of(model))))
    cluster("--save-dendrogram=tree.h5", "vectors.ark")
    for options in [
        "vectors.ark",
        "--from-dendrogram tree.h5",
        "--model=model.h5 --similarity=plda-vector vectors.ark",
    ]:
        assert "map.json" in fails("cluster-ahc", "--calibration=map.json", *options.split(), "-")
    factors = plda_factors(model, read_vectors("vectors.ark").values)  # not recentred
    write_matrix("matrix.h5", *[llrs(world)[0]] * 2, [factors.scores(factors)])
    expected = cluster("--scores", "--threshold=-2", "matrix.h5")
    options = "--model=model.h5", "--calibration=map.json", "--threshold=-10"
    assert cluster(*options, "vectors.ark") == expected


@pytest.mark.parametrize("options", [(), ("--model=model.h5",), ("--linkage=ward",)])
def test_one_speaker_is_one_cluster(cluster, run, rng, tmp_path, options):
    write_set(tmp_path / "one", speakers(rng, np.zeros(80, int)))
    assert (
        max(cluster(*options, "--stop=silhouette", "--save-dendrogram=tree.h5", "one/vectors.ark"))
        > 1
    )
    assert (
        cluster(*options, "one/vectors.ark") == cluster("--from-dendrogram", "tree.h5") == [1] * 80
    )
    run("score-matrix", "cosine", "one/vectors.ark", "one/vectors.ark", "matrix.h5")
    assert cluster("--scores", "matrix.h5") == [1] * 80


def test_shuffled_and_renamed_input_gives_the_same_clusters(cluster, rng, tmp_path):
    vectors, order = speakers(rng, np.arange(400).repeat(4), noise=1.5), rng.permutation(1600)
    vectors[:40] = vectors[0]
    write_set(tmp_path / "a", vectors)
    write_set(tmp_path / "b", vectors[order], prefix="other")
    first, second = (cluster("--model=model.h5", f"{name}/vectors.ark") for name in "ab")
    assert same(np.array(first)[order], second)


@pytest.mark.parametrize("options", [(), ("--model=model.h5",), ("--num-clusters=1",)])
@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_vectors(cluster, rng, tmp_path, count, options):
    write_set(tmp_path / "few", speakers(rng, np.zeros(count, int)))
    assert cluster(*options, "few/vectors.ark") == [1] * count


def test_a_merge_exactly_at_the_threshold_is_made(cluster, tmp_path):
    write_set(tmp_path / "v", np.array([[1, 0, 0], [0.6, 0.8, 0], [0, 0, 1], [0, 0, 3]], "f"))
    counts = [max(cluster("--threshold", t, "v/vectors.ark")) for t in (1.001, 1, 0.601, 0.6, 0)]
    assert counts == [4, 3, 3, 2, 1]


@pytest.mark.parametrize("name", ["matrix.h5", "matrix.ark"])
def test_our_matrix_clusters_as_its_vectors_do(cluster, world, name, rng):
    ids, scores = llrs(world)
    columns = rng.permutation(len(ids))
    write_matrix(name, ids, [ids[column] for column in columns], [scores[:, columns]])
    for stop in [(), ("--threshold=-20",), ("--num-clusters=60",)]:
        assert cluster("--scores", *stop, name) == cluster("--model=model.h5", *stop, "vectors.ark")


def test_a_calibration_moves_the_threshold(cluster, tmp_path):
    (tmp_path / "map.json").write_text(json.dumps({"scale": 0.5, "offset": -9}))
    plain, calibrated = ["--model=model.h5"], ["--model=model.h5", "--calibration=map.json"]
    at_zero = cluster(*calibrated, "vectors.ark")
    assert at_zero == cluster(*plain, "--threshold=18", "vectors.ark")
    lower = cluster(*calibrated, "--threshold=-19", "vectors.ark")
    assert lower == cluster(*plain, "--threshold=-20", "vectors.ark") != at_zero


def test_the_calibration_stop_on_gaussian_scores(cluster, run, rng, tmp_path):
    truth = np.arange(60).repeat(6)
    ids = write_set(tmp_path / "v", speakers(rng, truth, dim=300, noise=1))
    assert same(cluster("--stop=calibration", "v/vectors.ark"), truth)

    scores = np.triu(rng.normal(size=(360, 360)) + 6 * (truth[:, None] == truth) - 40, 1)
    write_matrix("matrix.h5", ids, ids, [scores + scores.T + 500 * np.eye(360)])
    assert same(cluster("--scores", "--stop=calibration", "matrix.h5"), truth)
    run("calibrate", "matrix.h5", "map.json")
    assert same(cluster("--scores", "--calibration=map.json", "matrix.h5"), truth)


def test_a_degenerate_calibration_is_refused_before_merging(
    cluster, fails, rng, tmp_path, monkeypatch
):
    monkeypatch.setattr("daadapt.cluster.methods.average_linkage", lambda *_: pytest.fail("merged"))
    write_set(tmp_path / "v", rng.normal(size=(200, 300)))
    message = fails("cluster-ahc", "--stop=calibration", "v/vectors.ark", "labels")
    assert "v/vectors.ark: cannot stop by calibration" in message
    assert not (tmp_path / "labels").exists()


def test_a_refused_stop_keeps_the_dendrogram(cluster, fails, rng, tmp_path):
    write_set(tmp_path / "v", rng.normal(size=(200, 300)))
    fails("cluster-ahc", "--stop=calibration", "--save-dendrogram=tree.h5", "v/vectors.ark", "-")
    assert cluster("--from-dendrogram", "tree.h5") == cluster("v/vectors.ark")


def test_a_saved_dendrogram_cuts_as_the_vectors_do(cluster, fails):
    cluster("--model=model.h5", "--stop=likelihood", "--save-dendrogram=tree.h5", "vectors.ark")
    for stop in [(), ("--stop=likelihood",), ("--threshold=-20",), ("--num-clusters=60",)]:
        expected = cluster("--model=model.h5", *stop, "vectors.ark")
        assert cluster("--from-dendrogram", *stop, "tree.h5") == expected
    message = fails("cluster-ahc", "--from-dendrogram", "--stop=calibration", "tree.h5", "-")
    assert "calibration rule is not available" in message


@pytest.mark.parametrize("merge", [(0, 0), (0, 150), (-1, 2), "repeated", "version"])
def test_a_damaged_dendrogram_is_refused(cluster, fails, merge):
    cluster("--save-dendrogram=tree.h5", "vectors.ark")
    with h5py.File("tree.h5", "r+") as file:
        if merge == "version":
            file.attrs["version"] = 2
        else:
            file["merges"][9] = file["merges"][0] if merge == "repeated" else merge
    message = fails("cluster-ahc", "--from-dendrogram", "tree.h5", "-")
    assert ("upgrade" if merge == "version" else "tree.h5: its merges") in message


def test_a_split_scan(cluster, run, fails, rng, tmp_path):
    vectors = speakers(rng, np.arange(420).repeat(5), noise=1.2)
    write_set(tmp_path / "v", vectors)
    split = ["--model=model.h5", "--scan-dir=parts", "--num-jobs=3"]

    def job(number):
        return run("cluster-ahc", *split, "--job", number, "v/vectors.ark").stderr

    job(1), job(3)
    assert "scan.2.h5 is missing" in fails("cluster-ahc", *split, "v/vectors.ark", "-")
    assert "already done" in job(1)
    (tmp_path / "parts/scan.2.h5").write_bytes((tmp_path / "parts/scan.1.h5").read_bytes()[:999])
    assert "wrote part 2" in job(2)
    assert cluster(*split, "v/vectors.ark") == cluster("--model=model.h5", "v/vectors.ark")

    for change in ["--num-jobs=2", "--similarity=cosine", "--model="]:
        assert "stale" in fails("cluster-ahc", *split, change, "v/vectors.ark", "-")
    vectors[7, 3] *= 1.000001
    write_set(tmp_path / "v", vectors)
    assert "stale" in fails("cluster-ahc", *split, "v/vectors.ark", "-")
    assert "wrote part 1" in job(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--num-clusters=151", "151 clusters of 150"),
        ("--min-clusters=151", "151 clusters of 150"),
        ("--min-clusters=3 --max-clusters=2", "must not exceed"),
        ("--num-clusters=3 --max-clusters=5", "exclude each other"),
        ("--num-clusters=3 --threshold=0", "exclude each other"),
        ("--stop=silhouette --threshold=0", "exclude each other"),
        ("--num-clusters=3 --calibration=map.json", "--calibration does not apply"),
        ("--scores --model=model.h5", "--model does not apply"),
        ("--scores --linkage=ward", "needs --linkage average"),
        ("--scores", "not a whole score matrix"),
        ("--from-dendrogram", "dendrogram"),
        ("--similarity=plda", "needs --model"),
        ("--stop=likelihood", "needs vectors and --model"),
        ("--linkage=ward --stop=calibration", "Ward"),
        ("--read-costs", "without --scores"),
        ("--reco2num-spk=counts", "without --reco2utt"),
        ("--scan-dir=parts", "both --scan-dir and --num-jobs"),
        ("--scan-dir=parts --num-jobs=2 --job=1", "VECTORS alone"),
    ],
)
def test_options_that_do_not_fit(cluster, fails, tmp_path, options, message):
    assert message in fails("cluster-ahc", *options.split(), "vectors.ark", "labels")
    assert not (tmp_path / "labels").exists()


def test_matrices_that_cannot_be_clustered(cluster, fails):
    write_matrix("wide.h5", ["a"], ["a", "b"], [np.ones((1, 2))])
    assert "square" in fails("cluster-ahc", "--scores", "wide.h5", "-")
    write_matrix("two_sets.h5", ["a", "b"], ["a", "c"], [np.ones((2, 2))])
    assert "'b'" in fails("cluster-ahc", "--scores", "two_sets.h5", "-")
    write_matrix("huge.h5", ["a", "b"], ["a", "b"], [np.full((2, 2), -3e38)])
    assert "cannot be averaged" in fails("cluster-ahc", "--scores", "huge.h5", "-")


def test_a_missing_output_folder_is_found_before_anything_is_written(cluster, fails, tmp_path):
    message = fails("cluster-ahc", "--save-dendrogram=tree.h5", "vectors.ark", "absent/labels")
    assert "absent is missing" in message
    assert not (tmp_path / "tree.h5").exists()


@pytest.mark.parametrize("task", ["accent_ivector", "telephone_ge2e", "telephone_ivector"])
def test_the_default_stop_finds_speakers_not_genders(cluster, run, data, task):
    out_domain, in_domain = (data / "tasks" / task / part for part in ("out_domain", "in_domain"))
    run("train-plda", out_domain / "utt2spk", out_domain / "vectors.ark", "real.h5")
    assert 100 <= max(cluster("--model=real.h5", in_domain / "vectors.ark")) <= 5 * 150


def test_an_adapted_model_counts_a_few_real_speakers(cluster, run, data, rng, tmp_path):
    task = data / "tasks/calls_campp"
    run("adapt", "cosine", task / "in_domain/vectors.ark", "adapted.h5")
    vectors = read_vectors(task / "eval/vectors.ark")
    truth = labels_for(str(task / "eval/utt2spk"), vectors.ids)
    for count in (1, 2, 3, 5, 10):
        agreements = []
        for _ in range(10):
            rows = np.isin(truth, rng.choice(truth.max() + 1, count, replace=False))
            write_set(tmp_path / "few", vectors.values[rows])
            labels = cluster("--model=adapted.h5", "few/vectors.ark")
            agreements.append(adjusted_rand_score(truth[rows], labels))
        assert np.mean(np.array(agreements) >= 0.8) >= 0.7, count


@pytest.mark.parametrize("stop", [(), ("--threshold=0",), ("--stop=likelihood",)])
def test_bounds_hold_whatever_the_stop(cluster, stop):
    def labels(*options):
        return cluster("--model=model.h5", *options, "vectors.ark")

    assert labels(*stop, "--min-clusters=2", "--max-clusters=99") == labels(*stop)
    assert labels(*stop, "--max-clusters=4") == labels("--num-clusters=4")
    assert labels(*stop, "--min-clusters=90") == labels("--num-clusters=90")


def test_a_saved_count_is_the_rules_own(cluster):
    cluster("--model=model.h5", "--max-clusters=4", "--save-dendrogram=tree.h5", "vectors.ark")
    assert same(cluster("--from-dendrogram", "tree.h5"), TRUTH)


@pytest.mark.parametrize(
    "options",
    [{}, {"linkage": "ward"}, {"similarity": "cosine", "threshold": 0.1}, {"max_clusters": 6}],
)
def test_the_library_gives_the_verbs_labels(cluster, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    vectors = read_vectors("vectors.ark").values.tolist()
    labels = Backend.load("model.h5").cluster(vectors, **options)
    assert (labels + 1).tolist() == cluster("--model=model.h5", *flags, "vectors.ark")


def test_bounds_hold_in_each_recording(cluster, tmp_path):
    data, recordings = read_vectors("vectors.ark"), np.repeat(["a", "b", "c"], [137, 12, 1])
    lines = (" ".join([name, *np.array(data.ids)[recordings == name]]) for name in "abc")
    (tmp_path / "reco2utt").write_text("\n".join(lines))
    bounds = "--min-clusters=5", "--max-clusters=8"
    written = cluster("--model=model.h5", "--reco2utt=reco2utt", *bounds, "vectors.ark")
    labels = Backend.load("model.h5").cluster(
        data.values, recordings=recordings, min_clusters=5, max_clusters=8
    )
    assert (labels + 1).tolist() == written
    assert [len(set(labels[recordings == name])) for name in "abc"] == [8, 5, 1]
