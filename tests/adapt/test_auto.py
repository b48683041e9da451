import numpy as np
import pytest
from numpy.testing import assert_array_equal

from daadapt.adapt.auto import adapt
from daadapt.adapt.interpolation import adapt_with_labels
from daadapt.backend.model import Model
from daadapt.evaluation.detection import Roc
from daadapt.plda.scoring import score_trials
from daadapt.plda.training import train_model
from daadapt.simulate import Sizes, simulate
from tests.synthetic import draw, random_plda


@pytest.fixture(scope="module")
def corpus():
    return simulate(Sizes().scaled(0.1), dim=60, seed=3)


@pytest.fixture(scope="module")
def model(corpus):
    return train_model(corpus.out_domain.vectors(), corpus.out_domain.labels)


def eer(model, corpus):
    vectors = corpus.evaluation.vectors()
    scores = score_trials(model, vectors, vectors, corpus.enrol, corpus.test)
    return Roc.from_scores(scores, corpus.is_target).eer


def test_it_gains_nearly_as_much_as_true_labels_do(corpus, model):
    vectors = corpus.in_domain.vectors()
    before, best = (
        eer(one, corpus)
        for one in (model, adapt_with_labels(model, vectors, corpus.in_domain.labels))
    )
    adapted = adapt(model, vectors)
    assert before - eer(adapted, corpus) > 0.85 * (before - best) > 0.02
    speakers = corpus.in_domain.labels.max() + 1
    assert 0.7 < adapted.notes["adaptation"]["clusters"] / speakers < 1.4


def test_input_order_changes_nothing(corpus, model, rng):
    vectors = corpus.in_domain.vectors()[:1200]
    first, second = adapt(model, vectors), adapt(model, rng.permutation(vectors))
    assert first.notes["adaptation"]["alpha"] > 0
    assert_array_equal(first.plda.transform, second.plda.transform)


def awkward_set(kind, part, rng):
    vectors, labels = part.vectors(), part.labels
    if kind == "one utterance a speaker":
        return vectors[np.unique(labels, return_index=True)[1]]
    if kind == "20 speakers":
        return vectors[np.isin(labels, rng.choice(labels.max(), 20, replace=False))]
    some = vectors[labels % 4 == 0]
    if kind == "duplicates":
        return some.repeat(rng.integers(1, 9, len(some)), axis=0)
    if kind == "near duplicates":
        return some.repeat(4, axis=0) + 0.05 * rng.normal(size=(4 * len(some), some.shape[1]))
    means = np.array([vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    noise = rng.permutation(vectors - means[labels])[: len(some)]
    return np.vstack([some, means[np.bincount(labels).argmax()] + noise])


@pytest.mark.parametrize("mismatch", [True, False])
@pytest.mark.parametrize(
    "kind",
    ["one utterance a speaker", "20 speakers", "duplicates", "near duplicates", "one owns half"],
)
def test_an_awkward_set_does_no_harm(corpus, model, rng, kind, mismatch):
    if not mismatch:
        other_speakers = simulate(Sizes().scaled(0.15), dim=60, seed=3).in_domain
        model = train_model(other_speakers.vectors(), other_speakers.labels)
    adapted = adapt(model, awkward_set(kind, corpus.in_domain, rng))
    assert eer(adapted, corpus) < 1.03 * eer(model, corpus)
    notes = adapted.notes["adaptation"]
    assert (notes["copies"] > 500) == ("duplicates" in kind)
    assert (notes["crowded"] > 500) == (kind == "one owns half")


def test_without_recurring_speakers_it_does_less_and_says_so(rng, caplog):
    old = random_plda(rng, 40)
    vectors, _ = draw(rng, random_plda(rng, 40), [1] * 1000)
    adapted = adapt(Model(old), vectors)
    assert "do not support clustering" in caplog.text
    assert_array_equal(adapted.plda.transform, old.transform)
    assert np.abs(adapted.plda.mean - vectors.mean(axis=0)).max() < 0.1


@pytest.mark.parametrize("size", [1, 2, 39, 41])
@pytest.mark.parametrize("identical", [True, False])
@pytest.mark.parametrize("dim", [1, 2, 30])
def test_tiny_sets_give_a_usable_model(rng, size, identical, dim):
    model = Model(random_plda(rng, dim))
    vectors = rng.normal(size=(1 if identical else size, dim)).repeat(size if identical else 1, 0)
    adapted = adapt(model, vectors).plda
    assert np.isfinite(adapted.mean).all()
    assert np.linalg.eigvalsh(adapted.within_cov).min() > 0


@pytest.mark.parametrize("seed", range(4))
def test_single_utterances_still_move_the_mean(seed):
    rng = np.random.default_rng(seed)
    plda = random_plda(rng, 50)
    model = train_model(*draw(rng, plda, [5] * 200))
    vectors = draw(rng, plda, [1] * 300)[0] + rng.normal(size=50)
    adapted = adapt(model, vectors)
    assert adapted.notes["adaptation"]["mean_weight"] > 0.9
    assert np.abs(adapted.chain[0].mean - vectors.mean(axis=0)).max() < 0.2


@pytest.mark.parametrize(("shift", "scale"), [(10, 1), (0, 0.05)])
def test_a_squeezed_set_is_not_taken_for_copies(rng, shift, scale):
    plda = random_plda(rng, 50)
    model = train_model(*draw(rng, plda, [5] * 200)) if shift else Model(plda)
    vectors = scale * draw(rng, plda, [8] * 60)[0] + shift * rng.normal(size=50)
    with_copies = np.vstack([vectors, vectors[:7]])
    assert adapt(model, with_copies).notes["adaptation"]["copies"] == 7
