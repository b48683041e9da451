from dataclasses import replace

import numpy as np
import pytest

from daadapt.backend.affine import Calibration
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise, Subtract, with_length
from daadapt.cluster import vector_average
from daadapt.cluster.vector_average import vector_average_linkage
from tests.cluster.naive import assert_greedy, speakers
from tests.synthetic import density_ratio, draw, random_plda


def averages(vectors, length, *clusters):
    return with_length(np.array([vectors[members].mean(axis=0) for members in clusters]), length)


def test_merges_follow_the_density_ratio_of_renormalised_means(rng):
    plda = random_plda(rng, 5, rank=3)
    vectors, _ = draw(rng, plda, [4] * 5)
    model = Model(plda, (Subtract(vectors.mean(axis=0)), LengthNormalise(2.0)))
    prepared = model.preprocess(vectors)
    dendrogram = vector_average_linkage(model, vectors)
    _, costs = assert_greedy(
        dendrogram, lambda *pair: -density_ratio(plda, *averages(prepared, 2.0, *pair))
    )
    np.testing.assert_allclose(dendrogram.scores, -costs, atol=1e-9)


@pytest.mark.parametrize("mode", list(ScoringMode))
def test_every_scoring_mode(rng, mode):
    plda = random_plda(rng, 8, rank=8 if mode is ScoringMode.COSINE else 6)
    model = Model(plda, scoring=mode, calibration=Calibration(0.3, 2))
    vectors = with_length(draw(rng, model.plda, [5] * 6)[0], 3.0)

    def cost(*pair):
        factors = plda_factors(model, averages(vectors, 3.0, *pair))
        return -factors.scores(factors)[0, 1]

    assert_greedy(vector_average_linkage(model, vectors), cost)


@pytest.mark.parametrize("kind", ["speakers", "duplicates", "opposites"])
def test_cosine_with_short_lists_and_few_kept_rows(rng, monkeypatch, kind):
    monkeypatch.setattr(vector_average._Averages, "list_length", 2)
    monkeypatch.setattr(vector_average, "KEPT_ROWS", 3)
    vectors = {
        "speakers": speakers(rng, 90, 6)[0],
        "duplicates": rng.normal(size=(5, 6))[rng.integers(5, size=50)],
        "opposites": np.vstack([np.eye(4), -np.eye(4)]),
    }[kind]
    units = with_length(vectors)
    dendrogram = vector_average_linkage(None, vectors)
    _, costs = assert_greedy(dendrogram, lambda *pair: -np.dot(*averages(units, 1.0, *pair)))
    np.testing.assert_allclose(dendrogram.scores, -costs, atol=1e-9)


def test_single_precision_agrees_with_double(rng, monkeypatch):
    plda = random_plda(rng, 30)
    vectors, _ = draw(rng, plda, [8] * 50)
    model = Model(replace(plda, mean=np.zeros(30)), (Subtract(plda.mean), LengthNormalise(6.0)))
    double = vector_average_linkage(model, vectors)
    monkeypatch.setattr("daadapt.arrays.MOST_VECTORS_IN_FLOAT64", 0)
    single = vector_average_linkage(model, vectors)
    np.testing.assert_array_equal(single.merges, double.merges)
    np.testing.assert_allclose(single.scores, double.scores, atol=1e-3)
