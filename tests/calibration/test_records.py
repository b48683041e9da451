import json
from dataclasses import replace

import numpy as np
import pytest

from daadapt import Backend
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, ScoringMode
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import Extent, Record
from daadapt.errors import DaadaptError
from tests.synthetic import draw, random_plda


@pytest.fixture(params=[0.02, 1, 50], ids="size {}".format)
def world(rng, request):
    """A trained model and its vectors."""
    vectors, labels = draw(rng, random_plda(rng, 12), [5] * 80)
    return Backend.train(request.param * vectors, labels).model, request.param * vectors


def stored(origin):
    return Origin.from_fields(json.loads(origin.encode()))


def test_an_origin_ignores_notes_formats_and_the_cohorts_order(run, rng, world, tmp_path):
    model, cohort = world
    model = model.uncalibrated()
    Backend(model).save(tmp_path / "m.h5")
    run("convert", "--format=kaldi", "--binary=false", tmp_path / "m.h5", tmp_path / "kaldi")
    run("convert", tmp_path / "kaldi", tmp_path / "back.h5")
    rounded = rng.permutation(cohort).astype(np.float16).astype(np.float32)
    origin = stored(Origin.of(model, cohort))
    for same in (replace(model, notes={}), Backend.load(tmp_path / "back.h5").model):
        assert origin.difference(Origin.of(same, rounded, cohort_top=len(cohort))) is None


def test_whatever_moves_the_scores_is_a_difference(world):
    model, vectors = world
    raw, normalised = Origin.of(model), Origin.of(model, vectors[:200], 50)
    modes = [mode for mode in ScoringMode if mode not in (model.scoring, ScoringMode.COSINE)]
    for first, second, cause in [
        (raw, Origin.of(None), "these are cosines"),
        (raw, Origin.of(model.recentred(vectors[:200])), "another model"),
        (raw, Origin.of(replace(model, calibration=Calibration(0.3, 1))), "another model"),
        *((raw, Origin.of(replace(model, scoring=mode)), "another model") for mode in modes),
        (Origin.of(None), Origin.of(Model.cosine(vectors.mean(axis=0))), "another model"),
        (raw, raw.after(Calibration(2, 1)), "the map 2 x score"),
        (normalised, raw, "these have no cohort"),
        (normalised, Origin.of(model, vectors[:200], 60), "--cohort-top 60"),
        (normalised, Origin.of(model, vectors[200:], 50), "another cohort"),
    ]:
        assert cause in stored(first).difference(second)


def test_without_an_origin_only_grossly_different_scores_are_refused(rng):
    targets, nontargets = rng.normal(15, 8, 500), rng.normal(-40, 20, 5000)
    cosines = rng.normal(0.1, 0.12, 5000)
    record = Record(extent=Extent.of(targets, nontargets))
    for alike in (targets, nontargets, 1.5 * nontargets + 20, cosines[:3]):
        record.check(None, alike)
    for learned, origin, scores in [
        (record, None, cosines),
        (record, Origin.of(None), None),
        (Record(extent=Extent.of(cosines)), None, nontargets),
        (Record(extent=Extent.of(cosines)), None, rng.standard_normal(99)),
    ]:
        with pytest.raises(DaadaptError, match="learned on scores from"):
            learned.check(origin, scores)
    Record().check(Origin.of(None), nontargets)
