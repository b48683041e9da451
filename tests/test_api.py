"""`Backend`: it gives what the verbs give, and bad input raises DaadaptError."""

import dataclasses
import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from daadapt import Backend, DaadaptError
from daadapt.adapt.auto import adapt
from daadapt.adapt.self_calibration import calibrate_vectors
from daadapt.calibration.fusion import Fusion
from daadapt.cluster.methods import Ahc, Bottleneck, cluster
from daadapt.cluster.stopping import Stop
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.evaluation.report import Evaluation
from daadapt.evaluation.settings import Cost
from daadapt.io.calibrations import write_calibration
from daadapt.io.matrices import read_matrices
from daadapt.io.trials import read_scores
from daadapt.io.vectors import read_vectors
from daadapt.plda import training
from daadapt.plda.scoring import score_trials
from daadapt.plda.training import train_model
from tests.synthetic import draw, random_plda, write_set


@pytest.fixture(scope="module")
def sets():
    rng = np.random.default_rng(1)
    old, speakers = draw(rng, random_plda(rng, 30), [6] * 80)
    return old, speakers, draw(rng, random_plda(rng, 30), [10] * 50)[0]


@pytest.fixture(scope="module")
def trained(sets):
    return Backend.train(*sets[:2])


@pytest.fixture
def files(run, sets, trained, tmp_path, monkeypatch):
    """The sets and the model as files, and a key among the old vectors. Gives the key's arrays."""
    monkeypatch.chdir(tmp_path)
    old, speakers, pool = sets
    ids = np.array(write_set(tmp_path / "old", old, speakers))
    write_set(tmp_path / "new", pool)
    trained.save("plda.h5")
    enrol, test = np.triu_indices(90, 1)
    is_target = speakers[enrol] == speakers[test]
    np.savetxt("key", np.column_stack([ids[enrol], ids[test], is_target * 1]), "%s")
    return enrol, test, is_target


OLD, NEW = "old/vectors.ark", "new/vectors.ark"


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def assert_scores_alike(name, backend, vectors):
    assert_allclose(
        Backend.load(name).score(vectors, vectors), backend.score(vectors, vectors), atol=1e-3
    )


@pytest.mark.parametrize(
    "options", [{}, {"format": "kaldi"}, {"rank": 9, "lda_dim": 20, "whiten": True, "shrinkage": 0}]
)
def test_train_is_the_verb(run, sets, files, options):
    run("train-plda", *flags(options), "old/utt2spk", OLD, "trained")
    assert_scores_alike("trained", Backend.train(*sets[:2], **options), sets[2])


@pytest.mark.parametrize(
    "options", [{}, {"method": "aplda"}, {"alpha": 0.3, "num_clusters": 50}, {"stop": "auto"}]
)
def test_adapt_is_the_verb(run, sets, trained, files, options):
    run("adapt", *flags(options), "plda.h5", NEW, "adapted.h5")
    assert_scores_alike("adapted.h5", trained.adapt(sets[2], **options), sets[2])


@pytest.mark.parametrize(
    "options",
    [{}, {"normalize_length": True}, {"simple_length_normalization": True}, {"cohort_top": 40}],
)
def test_scoring_is_the_verb(run, sets, trained, files, options):
    old, _, pool = sets
    words = [*flags(options), "plda.h5", OLD, OLD]
    if "cohort_top" in options:
        words, options = [f"--cohort={NEW}", *words], {"cohort": pool, **options}
    run("score-matrix", *words, "matrix.h5")
    run("score-matrix", *words, "key", "scores")
    written = np.vstack(list(next(read_matrices("matrix.h5")).blocks()))
    assert_allclose(trained.score(old, old, **options), written, atol=1e-3)
    assert_allclose(np.vstack(list(trained.score_blocks(old, old, **options))), written, atol=1e-3)
    listed = trained.score_trials(old, old, *files[:2], **options)
    assert_allclose(listed, read_scores("scores")[1], atol=1e-3)
    assert_allclose(listed, written[files[:2]], atol=1e-3)


def test_transform_is_the_verb(run, sets, trained, files):
    run("transform", "--side=enrol", "plda.h5", NEW, "rows.ark")
    assert_allclose(trained.transform(sets[2], "enrol"), read_vectors("rows.ark").values, atol=1e-3)


def test_the_documented_functions_cluster_as_the_verbs(run, sets, trained, files):
    for verb, method in [("cluster-ahc", Ahc()), ("cluster-ib", Bottleneck())]:
        written = run(verb, "--model=plda.h5", NEW, "-").stdout.split()[1::2]
        clustering = cluster(method, trained.model, sets[2].tolist())
        assert written == [str(one + 1) for one in clustering.labels(Stop().count(clustering))]


@pytest.mark.parametrize("has_key", [False, True])
def test_calibrate_is_the_verb(run, sets, trained, files, has_key):
    old, pool = (read_vectors(name).values for name in (OLD, NEW))
    s_norm = f"--cohort={NEW}", "--cohort-top=40"
    run("calibrate", *["--key=key"] * has_key, "--model=plda.h5", *s_norm, OLD, "verb.json")
    key = files if has_key else None
    write_calibration("ours.json", trained.calibrate(old, key=key, cohort=pool, cohort_top=40))
    assert Path("ours.json").read_text() == Path("verb.json").read_text()


def test_evaluation_is_the_verb(run, files):
    run("score-matrix", "cosine", OLD, OLD, "key", "scores")
    printed = json.loads(run("evaluate", "--json", "scores", "key").stdout)
    costs = {str(prior): Cost(prior) for prior in (0.01, 0.001)}
    result = Evaluation(costs).run([read_scores("scores")[1].tolist()], files[2].tolist())
    assert result.as_dict() == {
        key: value for key, value in printed.items() if key not in ("costs", "format_version")
    }


def test_a_model_from_covariances_gives_the_textbook_llr(rng):
    plda, (one, other) = random_plda(rng, 5), rng.normal(size=(2, 5))
    between, total = plda.between_cov, plda.total_cov
    joint = multivariate_normal(
        np.tile(plda.mean, 2), np.block([[total, between], [between, total]])
    )
    alone = multivariate_normal(plda.mean, total).logpdf([one, other]).sum()
    backend = Backend.from_covariances(plda.mean.tolist(), between, plda.within_cov)
    assert_allclose(backend.score(one, other), [[joint.logpdf([*one, *other]) - alone]])


def test_every_parameter_is_named():
    for name, method in inspect.getmembers(Backend, inspect.isroutine):
        if not name.startswith("_"):
            assert "**" not in str(inspect.signature(method)), name


def test_scores_may_be_lists_but_not_nan(sets, trained):
    scores, is_target = [0.1, 2.0, 1.5, -1.0, 0.5, 0.2], [0, 1, 0, 0, 1, 1]
    fusion = Fusion.fit([scores], is_target)
    assert_allclose(fusion([scores]), fusion.calibration(scores))
    assert adjusted_rand(["a", "a", "b"], [7, 7, 3]) == 1
    for bad in ([np.nan, *scores[1:]], ["high"] * 6):
        for call in (
            lambda x: Fusion.fit([x], is_target),
            lambda x: fusion([x]),
            fusion.calibration,
            lambda x: Evaluation({}).run([x], is_target),
        ):
            with pytest.raises(DaadaptError):
                call(bad)


def test_speakers_may_be_any_hashable_and_vectors_any_array_like(sets, trained):
    old, speakers, pool = sets
    for names in ([f"s{s}" for s in speakers], [(s, "x") for s in speakers], speakers * 0.5 + 1):
        assert_allclose(
            Backend.train(old.tolist(), names).score(pool[0], pool[:3].tolist()),
            trained.score(pool[:1], pool[:3]),
        )


def test_notes_change_no_result(sets, trained):
    model = dataclasses.replace(trained.model, shrinkage=0.7)
    pool, bare = sets[2], dataclasses.replace(model, notes={})
    assert_array_equal(*(Backend(one).adapt(pool).score(pool, pool) for one in (model, bare)))


def test_the_validation_sample_ignores_the_order_of_rows(sets, monkeypatch, rng):
    few = dataclasses.replace(training.VALIDATION, most_vectors=200, most_vectors_a_speaker=4)
    monkeypatch.setattr(training, "VALIDATION", few)
    old, speakers, _ = sets
    order = rng.permutation(len(old))
    first, second = (
        training._TrainingSet(old[rows], speakers[rows]).sample(())[0]
        for rows in (slice(None), order)
    )
    assert len(first) == 200
    assert_array_equal(np.sort(first, axis=0), np.sort(second, axis=0))


def spoiled(vectors):
    with_nan, with_zeros = vectors.copy(), vectors.copy()
    with_nan[3, 1], with_zeros[5] = np.nan, 0
    return with_nan, with_zeros, [[1.0, 2.0], [3.0]], [], [["a"]], vectors[None], None


def test_bad_vectors_raise_our_error_everywhere(sets, trained):
    old, speakers, _ = sets
    for bad in spoiled(old):
        for call in (
            lambda x: Backend.train(x, speakers),
            lambda x: train_model(x, speakers),
            trained.adapt,
            lambda x: adapt(trained.model, x),
            lambda x: trained.score(x, old),
            lambda x: score_trials(trained.model, old, x, [0], [0]),
            trained.enrol,
            trained.cluster,
            trained.calibrate,
            lambda x: trained.transform(x, "test"),
            lambda x: cluster(Ahc(), trained.model, x),
            lambda x: calibrate_vectors(trained.model, x),
        ):
            with pytest.raises(DaadaptError):
                call(bad)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, x: b.score(x[:, :5], x), "5 dimensions"),
        (lambda b, x: b.score_trials(x, x, [0], [len(x)]), "test rows"),
        (lambda b, x: b.score_trials(x, x, [0, 1], [0]), "each trial"),
        (lambda b, x: b.score(x, x, cohort_top=3), "without --cohort"),
        (lambda b, x: b.score(Backend(dataclasses.replace(b.model)).enrol(x), x), "another back"),
        (lambda b, x: b.adapt(x, "magic"), "must be one of"),
        (lambda b, x: b.adapt(x, "fda", alpha=0.5), "does not apply"),
        (lambda b, x: b.adapt(x, alpha=2), "from 0 to 1"),
        (lambda b, x: b.adapt(x, labels=[1, 2]), "2 labels"),
        (lambda b, x: b.train(x, [[1]] * len(x)), "hashable"),
        (lambda b, x: b.train(x, range(len(x)), format="kaldi", rank=3), "--rank does not apply"),
        (lambda b, x: b.train(x, range(len(x)), whiten_on=x[:, :4]), "have 4 dimensions"),
        (lambda b, x: b.cluster(x, num_clusters=3, threshold=0), "exclude each other"),
        (lambda b, x: b.cluster(x, threshold=np.nan), "must be a number"),
        (lambda b, x: b.cluster(x, linkage="single"), "linkage"),
        (lambda b, x: b.calibrate(x, prior=1), "--prior must"),
        (lambda b, x: b.calibrate(x, key=([0, 1], [1, 2], [1, 2])), "True or False"),
        (lambda b, x: b.from_covariances([0, 0], np.eye(2), np.ones((2, 2))), "singular"),
        (lambda b, x: b.from_covariances([0, 0], -np.eye(2), np.eye(2)), "negative"),
        (lambda b, x: b.from_covariances([0, 0], np.eye(3), np.eye(2)), "shape"),
        (lambda b, x: b.adapt(x, seed=1.5), "whole number"),
        (lambda b, x: b.enrol(x, dict.fromkeys(range(len(x)), "ann")), "mapping"),
        (lambda b, x: b.load("no/such/model.h5"), "no/such"),
    ],
)
def test_a_misuse_is_named(sets, trained, call, message):
    with pytest.raises(DaadaptError, match=message):
        call(trained, sets[2])
