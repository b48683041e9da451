"""`Backend`: it gives what the verbs give, and bad input raises DaadaptError."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt import Backend, DaadaptError
from daadapt.adapt.auto import adapt
from daadapt.io.matrices import read_matrices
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


@pytest.mark.parametrize("options", [{}, {"method": "aplda"}, {"alpha": 0.3, "num_clusters": 50}])
def test_it_gives_what_the_verbs_give(run, sets, trained, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    old, speakers, pool = sets
    write_set(tmp_path / "old", old, speakers)
    write_set(tmp_path / "new", pool)
    run("train-plda", "old/utt2spk", "old/vectors.ark", "plda.h5")
    flags = [f"--{name}={value}" for name, value in options.items()]
    run("adapt", *flags, "plda.h5", "new/vectors.ark", "adapted.h5")
    run("score-matrix", "adapted.h5", "new/vectors.ark", "new/vectors.ark", "matrix.h5")
    written = np.vstack(list(next(read_matrices("matrix.h5")).blocks()))
    adapted = trained.adapt(pool, **options)
    assert_allclose(adapted.score(pool, pool), written, atol=1e-3)
    adapted.save("saved.h5")
    assert_array_equal(Backend.load("saved.h5").score(pool, pool), adapted.score(pool, pool))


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
        ):
            with pytest.raises(DaadaptError):
                call(bad)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, x: b.score(x[:, :5], x), "5 dimensions"),
        (lambda b, x: b.score_trials(x, x, [0], [len(x)]), "test rows"),
        (lambda b, x: b.score_trials(x, x, [0, 1], [0]), "each trial"),
        (lambda b, x: b.score(x, x, cohort_top=3), "needs a cohort"),
        (lambda b, x: b.score(Backend(dataclasses.replace(b.model)).enrol(x), x), "another back"),
        (lambda b, x: b.adapt(x, "magic"), "must be one of"),
        (lambda b, x: b.adapt(x, "fda", alpha=0.5), "does not apply"),
        (lambda b, x: b.adapt(x, alpha=2), "from 0 to 1"),
        (lambda b, x: b.adapt(x, labels=[1, 2]), "2 labels"),
        (lambda b, x: b.train(x, [[1]] * len(x)), "hashable"),
        (lambda b, x: b.train(x, range(len(x)), depth=3), "not an option"),
        (lambda b, x: b.adapt(x, seed=1.5), "whole number"),
        (lambda b, x: b.enrol(x, dict.fromkeys(range(len(x)), "ann")), "mapping"),
        (lambda b, x: b.load("no/such/model.h5"), "no/such"),
    ],
)
def test_a_misuse_is_named(sets, trained, call, message):
    with pytest.raises(DaadaptError, match=message):
        call(trained, sets[2])
