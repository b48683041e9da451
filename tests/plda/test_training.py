import logging

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from daadapt.backend.factors import cosine_factors, plda_factors
from daadapt.backend.preprocessing import apply_chain
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import Roc
from daadapt.plda import training
from daadapt.plda.em import fit_plda, log_likelihood
from daadapt.plda.settings import Validation
from daadapt.plda.statistics import Moments, SpeakerStats
from daadapt.plda.training import TrainingOptions, train_kaldi_plda, train_model
from tests.synthetic import draw, random_plda, same_speaker_log_density


def all_scores(model, vectors):
    factors = plda_factors(model, vectors)
    return factors.scores(factors)


def eer(factors, labels):
    pairs = np.triu_indices(len(labels), 1)
    return Roc.from_scores(factors.scores(factors)[pairs], labels[pairs[0]] == labels[pairs[1]]).eer


def test_statistics_do_not_depend_on_chunks_or_order(rng):
    vectors, labels = draw(rng, random_plda(rng, 4), rng.integers(1, 9, 30))
    chunks = np.array_split(rng.permutation(len(labels)), 7)
    stats = SpeakerStats.of_chunks(((vectors[rows], labels[rows]) for rows in chunks), 30)
    means = np.array([vectors[labels == speaker].mean(axis=0) for speaker in range(30)])
    deviations = vectors - means[labels]
    assert_allclose(stats.means, means)
    assert_allclose(stats.within_scatter, deviations.T @ deviations)
    assert_allclose(Moments.of(vectors[rows] for rows in chunks).cov, np.cov(vectors.T, bias=True))


def test_em_equals_a_loop_over_speakers(rng):
    vectors, labels = draw(rng, random_plda(rng, 4), rng.integers(1, 6, 40))
    groups = [vectors[labels == speaker] for speaker in range(40)]
    centre = np.mean([group.mean(axis=0) for group in groups], axis=0)
    between, within = np.eye(4), np.eye(4)
    for _ in range(10):
        new_between, new_within = np.zeros((2, 4, 4))
        for group in groups:
            cov = np.linalg.inv(np.linalg.inv(between) + len(group) * np.linalg.inv(within))
            speaker = cov @ np.linalg.solve(within, (group - centre).sum(axis=0))
            residuals = group - centre - speaker
            new_between += cov + np.outer(speaker, speaker)
            new_within += len(group) * cov + residuals.T @ residuals
        between, within = new_between / len(groups), new_within / len(vectors)
    plda = train_kaldi_plda(vectors, labels).plda
    assert_allclose(plda.between_cov, between, atol=1e-9)
    assert_allclose(plda.within_cov, within, atol=1e-9)


def test_log_likelihood_is_the_joint_density(rng):
    plda = random_plda(rng, 3)
    vectors, labels = draw(rng, plda, [1, 4, 2])
    expected = sum(same_speaker_log_density(plda, vectors[labels == s]) for s in range(3))
    assert log_likelihood(SpeakerStats.of(vectors, labels), plda) == pytest.approx(expected)


@pytest.mark.parametrize("rank", [None, 3])
def test_em_climbs_to_the_true_model(rng, rank):
    truth = random_plda(rng, 6, rank)
    stats = SpeakerStats.of(*draw(rng, truth, rng.integers(1, 10, 4000)))
    fits = [fit_plda(stats, rank, passes) for passes in (1, 2, 3, 5, 10, 30)]
    assert np.all(np.diff([log_likelihood(stats, fit) for fit in fits]) > -1e-6)
    assert log_likelihood(stats, fits[-1]) > log_likelihood(stats, truth)
    assert fits[-1].rank == truth.rank
    assert_allclose(fits[-1].between_cov, truth.between_cov, atol=0.15)
    assert_allclose(fits[-1].within_cov, truth.within_cov, atol=0.05)


AWKWARD = {
    "constant columns": (lambda x, rng: np.where(np.arange(32) < 4, 5.0, x), 28),
    "low rank": (lambda x, rng: x[:, :16] @ rng.normal(size=(16, 32)), 16),
    "wild scales": (lambda x, rng: x * np.logspace(-6, 3, 32), None),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("options", [{}, {"rank": 8}, {"lda_dim": 8}, {"whiten": True}])
def test_singular_data_trains(rng, case, options):
    spoil, rank = AWKWARD[case]
    vectors, labels = draw(rng, random_plda(rng, 32), [10] * 200)
    vectors = spoil(vectors, rng)
    model = train_model(vectors, labels, TrainingOptions(**options))
    assert eer(plda_factors(model, vectors[:300]), labels[:300]) < 0.25
    if rank and "lda_dim" not in options:
        assert model.plda.dim == rank
        assert_allclose(np.linalg.norm(model.preprocess(vectors), axis=1), np.sqrt(rank))


@pytest.mark.parametrize("case", AWKWARD)
def test_kaldi_estimate_survives_singular_data(rng, case):
    vectors, labels = draw(rng, random_plda(rng, 32), [10] * 200)
    vectors = AWKWARD[case][0](vectors, rng)
    stats = SpeakerStats.of(vectors, labels)
    climb = [log_likelihood(stats, fit_plda(stats, passes=passes)) for passes in range(1, 11)]
    assert np.all(np.diff(climb) > 0)
    assert np.isfinite(all_scores(train_kaldi_plda(vectors, labels, 50), vectors[:20])).all()


@pytest.mark.parametrize("counts", [[4] * 5, [20] * 10, [1, 6] * 30, [3, 3, 1], [2] * 12])
@pytest.mark.parametrize("options", [{}, {"rank": 20}, {"lda_dim": 20}, {"shrinkage": 0}])
def test_scarce_data_trains(rng, caplog, counts, options):
    vectors, labels = draw(rng, random_plda(rng, 32), counts)
    with caplog.at_level(logging.WARNING):
        model = train_model(vectors, labels, TrainingOptions(**options))
    assert np.isfinite(all_scores(model, rng.normal(size=(5, 32)))).all()
    if len(counts) <= 20 and 20 in options.values():
        assert f"20 lowered to {len(counts) - 1}" in caplog.text


@pytest.mark.parametrize(
    ("labels", "cause"), [([0, 1, 2, 3], "no speaker has two"), ([0, 0, 0, 0], "two speakers")]
)
def test_useless_labels_are_refused(rng, labels, cause):
    with pytest.raises(DaadaptError, match=cause):
        train_model(rng.normal(size=(4, 8)), np.array(labels))


def test_shrinkage_keeps_up_with_cosine_on_isotropic_unit_vectors(rng):
    labels = np.repeat(np.arange(400), 5)
    vectors = rng.normal(size=(400, 192))[labels] + 2 * rng.normal(size=(2000, 192))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    train, test = labels < 300, labels >= 300
    cosine = eer(cosine_factors(vectors[test]), labels[test])
    default, plain = (
        eer(
            plda_factors(train_model(vectors[train], labels[train], how), vectors[test]),
            labels[test],
        )
        for how in (TrainingOptions(), TrainingOptions(shrinkage=0))
    )
    assert default < 1.1 * cosine < 0.7 * plain


def test_shrinkage_leaves_strong_structure_alone(rng):
    vectors, labels = draw(rng, random_plda(rng, 12), [6] * 400)
    model = train_model(vectors * np.logspace(0, 1.5, 12), labels)
    assert model.notes["training"]["shrinkage"] == 0


def test_training_ignores_order_names_and_unlabelled_vectors(rng):
    vectors, labels = draw(rng, random_plda(rng, 10), rng.integers(1, 12, 80))
    order = rng.permutation(len(labels) + 5)
    more = np.vstack([vectors, np.full((5, 10), 9.0)])[order]
    renamed = np.append(rng.permutation(80)[labels] * 3, [-1] * 5)[order]
    streamed = train_model(lambda: np.array_split(more, 9), renamed)
    assert_allclose(
        all_scores(streamed, vectors), all_scores(train_model(vectors, labels), vectors), atol=1e-8
    )


def test_a_large_set_is_cross_validated_on_a_sample(rng, monkeypatch):
    seen = []
    monkeypatch.setattr(training, "VALIDATION", Validation(most_vectors=2000))
    monkeypatch.setattr(training, "held_out_folds", lambda *data: seen.extend(data) or [])
    vectors, labels = draw(rng, random_plda(rng, 3), [80] * 200)
    model = train_model(vectors, labels)
    sample, speakers = seen
    assert 1400 < len(sample) < 2600
    assert (
        np.abs(model.preprocess(vectors[labels == speakers[-1]]) - sample[-1]).sum(1).min() < 1e-5
    )


def test_whitening_on_another_set_whitens_that_set(rng):
    vectors, labels = draw(rng, random_plda(rng, 5), [5] * 50)
    other, _ = draw(rng, random_plda(rng, 5), [1] * 500)
    model = train_model(vectors, labels, TrainingOptions(whiten_on=Moments.of([other])))
    white = apply_chain(model.chain[:2], other)
    assert_allclose(white.T @ white / 500, np.eye(5), atol=1e-9)


def test_lda_finds_scikit_learns_subspace(rng):
    vectors, labels = draw(rng, random_plda(rng, 8), [10] * 100)
    ours = train_model(vectors, labels, TrainingOptions(lda_dim=3)).chain[1].matrix
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit(vectors, labels).scalings_[:, :3].T
    assert_allclose(np.linalg.pinv(ours) @ ours, np.linalg.pinv(theirs) @ theirs, atol=1e-2)


def test_preprocessing_that_would_ruin_the_model_is_refused(rng):
    vectors, labels = draw(rng, random_plda(rng, 8), [10] * 20)
    with pytest.raises(DaadaptError, match="10 vectors are too few to whiten on"):
        train_model(vectors, labels, TrainingOptions(whiten_on=Moments.of([vectors[:10]])))
    with pytest.raises(DaadaptError, match="nothing of one dimension"):
        train_model(vectors, labels, TrainingOptions(lda_dim=1))
