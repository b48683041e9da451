"""Simulated speakers, and a model whose thresholds come from their true impostor scores."""

from dataclasses import replace

import numpy as np

from daadapt import Backend
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda
from daadapt.backend.pool_record import PoolRecord
from tests.synthetic import draw

DIM = 48
PLDA = Plda(np.full(DIM, 0.3), np.eye(DIM), np.linspace(2.5, 0.5, DIM))
CHANNEL = 1.5 * np.sin(np.arange(DIM))  # an offset that the model has not seen


def speakers(rng, count, each):
    return draw(rng, PLDA, np.full(count, each))


def _back_end():
    model, pool = Model(PLDA), speakers(np.random.default_rng(1), 2000, 1)[0]
    impostors = Backend(model).score(pool[:1000], pool[1000:])
    thresholds = {rate: float(np.quantile(impostors, 1 - rate)) for rate in (0.01, 0.001)}
    record = PoolRecord.of(model, pool)
    return Backend(
        replace(model, calibration=Calibration(1, 0), thresholds=thresholds, pool=record)
    )


BACK_END = _back_end()
