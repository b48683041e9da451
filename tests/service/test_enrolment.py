"""Thresholds hold for speakers who are enrolled from several vectors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt import Backend
from tests.service.world import speakers


@pytest.fixture(scope="module", params=["trained", "adapted"])
def back_end(request, tmp_path_factory):
    vectors, labels = speakers(np.random.default_rng(1), 300, 8)
    is_trained, path = request.param == "trained", tmp_path_factory.mktemp("model") / "m.h5"
    (Backend.train(vectors, labels) if is_trained else Backend.cosine().adapt(vectors)).save(path)
    return Backend.load(path)


@pytest.mark.parametrize("each", [3, 10])
def test_impostors_pass_no_more_often_than_with_one_vector(rng, back_end, each):
    (vectors, labels), impostors = speakers(rng, 200, each), speakers(rng, 2000, 1)[0]
    several = back_end.score(back_end.enrol(vectors, labels), impostors)
    single = back_end.score(vectors, impostors)
    for rate in 0.01, 0.001:
        threshold = back_end.thresholds[rate]
        assert np.mean(several >= threshold) <= 1.2 * np.mean(single >= threshold)


def test_the_average_is_there_on_request_and_for_kaldi(rng, back_end):
    (vectors, labels), test = speakers(rng, 200, 3), speakers(rng, 4, 1)[0]
    means, kaldi = vectors.reshape(200, 3, -1).mean(axis=1), {"format": "kaldi", "calibrate": True}
    for one, options in [
        (back_end, {"exact": False}),
        (back_end.rescaling(normalize_length=True), {}),
        (Backend.train(vectors, labels, **kaldi), {}),
    ]:
        enrolled = one.enrol(vectors, labels, **options)
        assert_allclose(one.score(enrolled, test), one.score(means, test))
