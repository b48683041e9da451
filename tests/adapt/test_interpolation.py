import numpy as np
import pytest
from numpy.testing import assert_allclose

from daadapt.adapt.interpolation import adapt_by_clustering, adapt_with_labels
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model
from daadapt.plda.training import TrainingOptions, train_model
from tests.synthetic import draw, random_plda


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
@pytest.mark.parametrize("rank", [None, 2])
def test_alpha_weighs_the_in_domain_side(rng, alpha, rank):
    old, new = random_plda(rng, 4, rank), random_plda(rng, 4, rank)
    adapted = adapt_with_labels(Model(old), *draw(rng, new, [6] * 8000), alpha).plda
    assert_allclose(adapted.mean, new.mean, atol=0.05)
    for name in "between_cov", "within_cov":
        expected = alpha * getattr(new, name) + (1 - alpha) * getattr(old, name)
        assert_allclose(getattr(adapted, name), expected, atol=1e-9 + 0.08 * alpha)


def test_only_the_first_mean_of_the_chain_moves(rng):
    model = train_model(*draw(rng, random_plda(rng, 6), [5] * 50), TrainingOptions(lda_dim=4))
    vectors, labels = draw(rng, random_plda(rng, 6), [5] * 50)
    adapted = adapt_with_labels(model, vectors, labels)
    assert_allclose(adapted.chain[0].mean, vectors.mean(axis=0))
    assert adapted.chain[1:] == model.chain[1:]


@pytest.mark.parametrize("rank", [None, 55])
@pytest.mark.parametrize("alpha", [0.5, 1])
def test_fewer_labelled_vectors_than_dimensions(rng, rank, alpha):
    vectors, labels = draw(rng, random_plda(rng, 60), [10] * 4)
    adapted = adapt_with_labels(Model(random_plda(rng, 60, rank)), vectors, labels, alpha)
    assert np.isfinite(plda_factors(adapted, vectors).u).all()


def test_rounds_use_the_latest_model_and_stop_at_worse_clusters(rng):
    model = Model(random_plda(rng, 30))
    vectors, labels = draw(rng, random_plda(rng, 30), [5] * 100)
    answers, seen = [labels // 4, labels, rng.permutation(labels), labels], []
    adapted = adapt_by_clustering(
        model, vectors, lambda latest: seen.append(latest) or answers[len(seen) - 1], 0.5, 9
    )
    assert len(seen) == 3
    first = adapt_with_labels(model, vectors, answers[0])
    assert_allclose(seen[1].plda.within_cov, first.plda.within_cov)
    assert_allclose(
        adapted.plda.within_cov, adapt_with_labels(model, vectors, labels).plda.within_cov
    )
