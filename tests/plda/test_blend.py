"""What shrinking and blending gain, where the true covariances are known."""

import numpy as np

from daadapt.backend.model import Model, Plda
from daadapt.plda.blend import Blend

DIM = 60
COSINE = Model(Plda.isotropic(DIM), shrinkage=1.0)


def test_few_speakers_are_shrunk_toward_the_truth(rng):
    voices, noise = rng.normal(size=(20, DIM)), rng.normal(size=(120, DIM))
    sampled = np.cov(voices.T), np.cov(noise.T)
    blended = Blend(COSINE, speakers=20)(sampled[0] + sampled[1], sampled[1])
    for before, after in zip(sampled, blended, strict=True):
        assert np.linalg.norm(after - np.eye(DIM)) < 0.5 * np.linalg.norm(before - np.eye(DIM))


def test_many_speakers_are_taken_as_they_are():
    between_cov, within_cov = np.diag(np.linspace(3, 1, DIM)), np.diag(np.linspace(1, 2, DIM))
    blended = Blend(COSINE, speakers=100_000)(between_cov + within_cov, within_cov)
    np.testing.assert_allclose(blended, [between_cov, within_cov], atol=1e-3)


def test_a_strong_nuisance_is_not_shrunk_away():
    within_cov = np.diag([15.0] + [1.0] * (DIM - 1))
    _, blended = Blend(COSINE, speakers=20)(np.eye(DIM) + within_cov, within_cov)
    assert blended[0, 0] > 10 * blended[1, 1]  # shrinkage alone leaves about half of that
