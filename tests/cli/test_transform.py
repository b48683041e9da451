"""`transform`: its rows in faiss's indexes, and a row for each speaker."""

from pathlib import Path

import faiss
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daadapt import Backend
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.io.trials import read_scores
from daadapt.io.vectors import read_vectors
from daadapt.simulate import CHALLENGE, simulate
from tests.folders import in_tmp_path  # noqa: F401
from tests.synthetic import draw, random_plda, write_set

STORED, QUERIES = "stored/vectors.ark", "queries/vectors.ark"


def transformed(run, model, *options):
    run("transform", "--side=enrol", *options, model, STORED, "stored.npz")
    run("transform", "--side=test", model, QUERIES, "queries.npz")
    return read_vectors("stored.npz"), read_vectors("queries.npz")


@pytest.mark.parametrize("model", ["cosine", "plda.h5"])
def test_an_exact_search_ranks_as_the_scores_do(run, rng, model):
    Backend(Model(random_plda(rng, 7), calibration=Calibration(0.5, 1))).save("plda.h5")
    enrol, test = rng.normal(1, size=(40, 7)), rng.normal(1, size=(12, 7))
    write_set(Path("stored"), enrol)
    write_set(Path("queries"), test)
    stored, queries = transformed(run, model)
    index = faiss.IndexFlatIP(7 if model == "cosine" else 9)
    index.add(stored.values)
    found_scores, found = index.search(queries.values, 5)
    scores = Backend.load(model).score(enrol, test).T
    assert_array_equal(found, np.argsort(-scores)[:, :5])
    assert_allclose(found_scores, -np.sort(-scores)[:, :5], atol=1e-4)


def test_a_graph_index_finds_the_best_row_though_it_was_filled_in_parts():
    corpus = simulate(CHALLENGE.scaled(0.15), dim=128, seed=0)
    vectors, speakers = corpus.in_domain.vectors(), corpus.in_domain.labels
    back_end = Backend.train(vectors, speakers, shrinkage=0.1)
    enrol, test = vectors[200:], vectors[:200]
    queries = back_end.transform(test, "test", np.float32)
    index = faiss.IndexHNSWFlat(queries.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    for part in np.split(enrol, [1, 50]):
        index.add(back_end.transform(part, "enrol", np.float32))
    found_scores, found = index.search(queries, 1)
    scores = back_end.score(enrol, test)
    assert np.mean(found[:, 0] == scores.argmax(axis=0)) > 0.9
    assert_allclose(found_scores[:, 0], scores[found[:, 0], np.arange(200)], atol=1e-3)


@pytest.mark.parametrize("mode", [ScoringMode.TEXTBOOK, ScoringMode.KALDI])
@pytest.mark.parametrize("counts_enrolment", [False, True])
def test_speakers_of_any_sizes_share_an_index(run, rng, mode, counts_enrolment):
    plda = Plda(rng.normal(size=64), np.eye(64), np.geomspace(30, 1e-3, 64))
    model = Model(
        plda, (), mode, calibration=Calibration(0.7, 2), counts_enrolment=counts_enrolment
    )
    Backend(model).save("plda.h5")
    vectors, speakers = draw(rng, plda, [4, 1, 2, 7, 1, 17, 60, 300, 3000])
    write_set(Path("stored"), vectors, speakers)
    test_ids = write_set(Path("queries"), vectors[:40], prefix="test")
    lines = (f"spk{speaker} utt{row:05d}\n" for row, speaker in enumerate(speakers))
    Path("spk2utt").write_text("".join(lines))
    Path("trials").write_text("".join(f"spk{n} {name}\n" for n in range(9) for name in test_ids))

    stored, queries = transformed(run, "plda.h5", "--spk2utt=spk2utt")
    run("score-matrix", "--spk2utt=spk2utt", "plda.h5", STORED, QUERIES, "trials", "scores")
    assert stored.ids == [f"spk{n}" for n in range(9)]
    assert_allclose((stored.values @ queries.values.T).ravel(), read_scores("scores")[1], atol=1e-3)


def test_only_the_stored_side_takes_speakers(fails):
    assert "--side test" in fails("transform", "--side=test", "--spk2utt=m", "cosine", "v", "out")
