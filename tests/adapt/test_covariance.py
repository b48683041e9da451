import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, inv, sqrtm

from daadapt.adapt.covariance import aplda, coral, coral_plus, fda
from daadapt.errors import DaadaptError
from daadapt.plda.statistics import Moments
from daadapt.plda.training import train_kaldi_plda
from tests.synthetic import draw, random_cov, random_plda


@pytest.fixture
def plda(rng):
    return random_plda(rng, 6)


@pytest.fixture
def moments(rng, plda):
    return Moments(500, plda.mean + 0.3 * rng.normal(size=6), 2 * random_cov(rng, 6))


def shifted_cov(plda, moments):
    return moments.cov + np.outer(moments.mean - plda.mean, moments.mean - plda.mean)


def excess(reference, other):
    ratios, axes = eigh(other, reference)
    return inv(axes).T @ np.diag(np.maximum(ratios - 1, 0)) @ inv(axes)


def assert_model(adapted, mean, between_cov, within_cov):
    assert_allclose(adapted.mean, mean)
    assert_allclose(adapted.between_cov, between_cov, atol=1e-8)
    assert_allclose(adapted.within_cov, within_cov, atol=1e-8)


def test_aplda(plda, moments):
    extra = excess(plda.total_cov, shifted_cov(plda, moments))
    expected = plda.between_cov + 0.25 * extra, plda.within_cov + 0.75 * extra
    assert_model(aplda(plda, moments, 0.75, 0.25), moments.mean, *expected)


def test_coral_and_coral_plus(plda, moments):
    colouring = sqrtm(shifted_cov(plda, moments)) @ inv(sqrtm(plda.total_cov))
    old = plda.between_cov, plda.within_cov
    new = [colouring @ cov @ colouring.T for cov in old]
    assert_model(coral(plda, moments), moments.mean, *new)
    raised = [cov + 0.8 * excess(cov, recoloured) for cov, recoloured in zip(old, new, strict=True)]
    assert_model(coral_plus(plda, moments), moments.mean, *raised)


def test_fda_equals_retraining_on_mapped_vectors(rng, plda, moments):
    vectors, labels = draw(rng, plda, [5] * 300)
    trained = train_kaldi_plda(vectors, labels, num_em_iters=200).plda
    root = sqrtm(trained.total_cov)
    ratios, axes = eigh(inv(root) @ moments.cov @ inv(root))
    mapping = root @ axes @ np.diag(np.sqrt(np.maximum(ratios, 1))) @ axes.T @ inv(root)
    retrained = train_kaldi_plda(vectors @ mapping.T, labels, num_em_iters=200).plda
    assert_model(fda(trained, moments), moments.mean, retrained.between_cov, retrained.within_cov)


@pytest.mark.parametrize("update", [aplda, coral, coral_plus, fda])
def test_a_matching_domain_changes_nothing_even_at_low_rank(rng, update):
    plda = random_plda(rng, 6, rank=2)
    adapted = update(plda, Moments(500, plda.mean, plda.total_cov))
    assert_model(adapted, plda.mean, plda.between_cov, plda.within_cov)


def test_coral_refuses_a_singular_sample(plda, moments):
    with pytest.raises(DaadaptError, match="at least 12 vectors"):
        coral(plda, Moments(5, moments.mean, moments.cov))
