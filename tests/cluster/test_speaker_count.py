"""The default stop, on simulated speakers."""

from dataclasses import replace

import numpy as np
import pytest

from daadapt import Backend
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda
from daadapt.backend.pool_record import PoolRecord
from daadapt.backend.preprocessing import Subtract
from daadapt.cluster.methods import Ahc, cluster
from daadapt.cluster.similarity import model_for
from daadapt.cluster.speaker_count import is_one_voice
from daadapt.cluster.stopping import Stop
from daadapt.evaluation.clustering import adjusted_rand
from tests.synthetic import draw

DIM = 60
PLAIN = Model(Plda(np.zeros(DIM), np.eye(DIM), np.full(DIM, 1.5)), (Subtract(np.zeros(DIM)),))
ADAPTED = replace(
    PLAIN,
    calibration=Calibration(1, 0),
    thresholds={0.01: 0},
    pool=PoolRecord(2.5 * DIM, 1e-3),
)


def found(model, vectors, **stop):
    clustering = cluster(Ahc(), model, vectors)
    return clustering.labels(Stop(**stop).count(clustering))


@pytest.mark.parametrize("model", [None, PLAIN, ADAPTED], ids=["cosine", "plain", "adapted"])
@pytest.mark.parametrize(
    ("speakers", "each"), [(1, 8), (1, 80), (1, 600), (2, 20), (3, 5), (10, 20), (150, 4)]
)
def test_one_speaker_to_many(rng, model, speakers, each):
    vectors, truth = draw(rng, PLAIN.plda, [each] * speakers)
    assert adjusted_rand(found(model, vectors), truth) > 0.9


@pytest.mark.parametrize("model", [None, ADAPTED], ids=["cosine", "adapted"])
def test_a_few_speakers_are_not_taken_for_their_genders(rng, model):
    vectors, truth = draw(rng, PLAIN.plda, [20] * 6)
    vectors[:, :4] += np.where(truth % 2, 5, -5)[:, None]
    model = model and replace(model, plda=replace(model.plda, psi=np.r_[[25] * 4, [1.5] * 56]))
    assert found(None, vectors, rule="silhouette").max() == 1
    assert adjusted_rand(found(model, vectors), truth) > 0.9


@pytest.mark.parametrize("model", [None, ADAPTED], ids=["cosine", "adapted"])
def test_a_common_offset_does_not_make_many_speakers_one(rng, model):
    vectors, truth = draw(rng, PLAIN.plda, [10] * 20)
    assert adjusted_rand(found(model, vectors + 3), truth) > 0.5


def test_speakers_who_seldom_recur_are_not_one_voice(rng):
    assert not is_one_voice(draw(rng, PLAIN.plda, [1] * 100)[0])
    clear = replace(PLAIN.plda, psi=np.full(DIM, 9.0))
    assert not is_one_voice(draw(rng, clear, [2] * 1200)[0] + 9)


def test_an_adapted_model_without_a_calibration_keeps_its_mean(rng):
    trained = Backend.train(*draw(rng, PLAIN.plda, [5] * 200))
    vectors = draw(rng, PLAIN.plda, [10] * 8)[0] + 2
    adapted = trained.adapt(vectors).model
    assert not adapted.is_calibrated
    used = model_for(adapted, vectors)
    offset = used.plda.whitener @ (used.preprocess(vectors).mean(axis=0) - used.plda.mean)
    assert np.linalg.norm(offset) < 0.3
