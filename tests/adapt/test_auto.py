"""The default `adapt` on simulated pools, tidy and not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from daadapt import Backend, DaadaptError
from daadapt.adapt.thinning import Thinning, thinned
from daadapt.backend.checks import check_model
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.calibration.logistic import fit_logistic
from daadapt.cluster.search import Effort
from daadapt.cluster.speakers import find_speakers
from daadapt.evaluation.detection import Roc
from daadapt.plda.training import train_kaldi_plda
from daadapt.simulate import Sizes, simulate
from tests.synthetic import draw, random_plda


@pytest.fixture(scope="module")
def corpus():
    return simulate(Sizes().scaled(0.1), dim=60, seed=3)


@pytest.fixture(scope="module")
def domain(corpus):
    """The new domain's speakers, in three sets: to train on, to adapt to, and to test on."""
    part = simulate(Sizes().scaled(0.15), dim=60, seed=3).in_domain
    vectors, labels = part.vectors(), part.labels
    sets = np.digitize(labels, [260, 430])
    return [
        (vectors[sets == one], np.unique(labels[sets == one], return_inverse=True)[1])
        for one in range(3)
    ]


@pytest.fixture(scope="module")
def old(corpus):
    return Backend.train(corpus.out_domain.vectors(), corpus.out_domain.labels)


@pytest.fixture(scope="module")
def fitting(domain):
    return Backend.train(*domain[0])


@pytest.fixture(scope="module")
def pool(domain):
    return domain[0]


@pytest.fixture(scope="module")
def adapted(old, pool):
    return old.adaptation(pool[0])


def pairs(back_end, vectors, labels):
    is_pair = np.tri(len(labels), k=-1, dtype=bool)
    return back_end.score(vectors, vectors)[is_pair], (labels[:, None] == labels)[is_pair]


@pytest.fixture(scope="module")
def eer(domain):
    return lambda back_end: Roc.from_scores(*pairs(back_end, *domain[2])).eer


def test_it_gains_nearly_as_much_as_true_labels_do(old, pool, adapted, eer):
    before, best = eer(old), eer(old.adapt(pool[0], labels=pool[1]))
    assert before - eer(Backend(adapted.model)) > 0.85 * (before - best) > 0.02
    assert adjusted_rand_score(pool[1], adapted.labels) > 0.7


def test_cosine_needs_no_model(pool, eer):
    centred = Backend.cosine().adapt(pool[0], "mean")
    assert eer(Backend.cosine().adapt(pool[0])) < 0.5 * eer(centred)


def test_sure_labels_are_more_often_right(pool, adapted):
    table = np.zeros((adapted.labels.max() + 1, pool[1].max() + 1))
    np.add.at(table, (adapted.labels, pool[1]), 1)
    is_right = table.argmax(axis=1)[adapted.labels] == pool[1]
    is_sure = adapted.is_reliable(np.quantile(adapted.confidence, 0.2))
    assert is_right[is_sure].mean() > is_right.mean() + 0.03


@pytest.mark.parametrize("start", ["model", "cosine", "trained"])
def test_scores_are_calibrated_and_thresholds_hold(start, adapted, fitting, pool, domain):
    back_end = fitting if start == "trained" else Backend(adapted.model)
    if start == "cosine":
        back_end = Backend.cosine().adapt(pool[0])
    scores, is_target = pairs(back_end, *domain[2])

    def cllr(llrs):
        return np.logaddexp(0, -llrs[is_target]).mean() + np.logaddexp(0, llrs[~is_target]).mean()

    assert cllr(scores) < 1.2 * cllr(fit_logistic(scores, is_target)(scores))
    assert 0.005 < np.mean(scores[~is_target] >= back_end.thresholds[0.01]) < 0.015
    assert np.mean(scores[~is_target] >= back_end.thresholds[0.001]) < 0.002


def test_neither_order_nor_rounding_changes_the_result(old, pool, adapted, rng):
    vectors, order = pool[0], rng.permutation(len(pool[0]))
    shuffled = old.adaptation(vectors[order])
    assert_array_equal(shuffled.model.plda.transform, adapted.model.plda.transform)
    assert_array_equal(shuffled.labels, adapted.labels[order])
    rounded = old.adapt(np.char.mod("%.7g", vectors).astype(np.float32))
    some = vectors[:100]
    assert_allclose(rounded.score(some, some), Backend(adapted.model).score(some, some), atol=0.05)


def untidy(kind, vectors, labels, foreign, rng, size=40):
    means = np.array([vectors[labels == one].mean(axis=0) for one in range(labels.max() + 1)])
    within_cov = np.cov((vectors - means[labels]).T)

    def noise(count):
        return rng.multivariate_normal(np.zeros(len(within_cov)), within_cov, count)

    def each(count):
        return np.concatenate([vectors[labels == one][:count] for one in range(len(means))])

    if kind.endswith("speakers"):
        count = int(kind.split()[0])
        return rng.permutation(means)[:count].repeat(size, axis=0) + noise(size * count)
    if kind == "one utterance each":
        return each(1)
    if kind == "copies":
        return each(5).repeat(rng.integers(1, 6, len(each(5))), axis=0)
    if kind == "segments":
        return each(3).repeat(8, axis=0) + 0.6 * noise(8 * len(each(3)))
    if kind == "one owns half":
        return np.vstack([each(5), means[0] + noise(len(each(5)))])
    if kind == "half foreign":
        return np.vstack([vectors, foreign[: len(vectors)]])
    assert kind == "one gender"
    along = (means - means.mean(axis=0)) @ np.linalg.eigh(np.cov(means.T))[1][:, -1]
    return vectors[(along > 0)[labels]]


UNTIDY = ["one utterance each", "copies", "segments", "one owns half", "half foreign", "one gender"]


# Where one speaker is taken for many, chance passes for a new domain, and costs more.
MOST_HARM = dict.fromkeys(["1 speakers", "segments", "one owns half", "half foreign"], 1.2)


@pytest.mark.parametrize("kind", [*(f"{count} speakers" for count in (1, 2, 4, 9)), *UNTIDY])
def test_an_untidy_pool_does_little_harm_to_a_model_that_fits(
    kind, fitting, domain, corpus, eer, rng
):
    foreign = corpus.out_domain.vectors()[np.argsort(corpus.out_domain.labels)]
    after = eer(fitting.adapt(untidy(kind, *domain[1], foreign, rng)))
    assert after < MOST_HARM.get(kind, 1.03) * eer(fitting)


@pytest.mark.parametrize("kind", ["9 speakers", "copies", "segments", "one owns half"])
def test_an_untidy_pool_of_a_new_domain_is_still_used(kind, old, domain, eer, rng):
    result = old.adaptation(untidy(kind, *domain[1], None, rng))
    assert eer(Backend(result.model)) < 0.75 * eer(old)
    assert result.report["alpha"] > 0.2
    if kind == "9 speakers":
        assert adjusted_rand_score(np.arange(360) // 40, result.labels) > 0.85


def test_adapting_again_to_the_same_pool_changes_no_score(adapted, pool):
    once, some = Backend(adapted.model), pool[0][:50]
    assert_array_equal(once.adapt(pool[0]).score(some, some), once.score(some, some))


def test_some_labels_are_pinned_and_the_rest_is_clustered(old, pool, adapted, eer):
    vectors, labels = pool
    known = labels < 20
    result = old.adaptation(vectors, labels=[one if one < 20 else None for one in labels])
    assert adjusted_rand_score(labels[known], result.labels[known]) == 1
    assert adjusted_rand_score(labels[~known], result.labels[~known]) > 0.7
    assert eer(Backend(result.model)) < 1.03 * eer(Backend(adapted.model))


def test_a_group_gets_one_label(old, pool, adapted, rng):
    vectors, labels = pool
    groups = 3 * labels + rng.integers(3, size=len(labels))
    found = old.adaptation(vectors, same_speaker=groups).labels
    assert all(len(set(found[groups == group])) == 1 for group in set(groups))
    assert adjusted_rand_score(labels, found) > adjusted_rand_score(labels, adapted.labels)
    with pytest.raises(DaadaptError, match="another label"):
        old.adapt(vectors, same_speaker=groups * 0, labels=np.where(labels < 2, labels, -1))


@pytest.mark.parametrize("channel_of", ["speaker", "utterance"])
@pytest.mark.parametrize("are_named", [False, True])
@pytest.mark.parametrize("start", ["model", "cosine"])
def test_trials_across_two_channels_score_about_as_on_one(rng, channel_of, are_named, start):
    plda, offset = Model(random_plda(rng, 60)).plda, 1.5 * rng.normal(size=60)
    vectors, labels = draw(rng, plda, [8] * 150)
    vectors = vectors + 1.2 * rng.normal(size=vectors.shape)
    test, speakers = draw(rng, plda, [6] * 100)
    test = test + 1.2 * rng.normal(size=test.shape)
    back_end = Backend.cosine() if start == "cosine" else Backend.train(*draw(rng, plda, [5] * 300))
    channels = labels % 2 if channel_of == "speaker" else rng.integers(2, size=len(labels))
    named = channels if are_named else None
    two = back_end.adapt(vectors + np.outer(channels, offset), domains=named)

    def error(one, shift):
        is_pair = ~np.eye(len(test), dtype=bool)
        is_target = (speakers[:, None] == speakers)[is_pair]
        return Roc.from_scores(one.score(test, test + shift)[is_pair], is_target).eer

    assert error(two, offset) < 1.25 * error(back_end.adapt(vectors), 0)


def test_a_length_normalised_pool_serves_vectors_of_any_length(old, pool, domain, eer):
    vectors, test = pool[0], domain[2][0]
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    normalised = old.adapt(units)
    assert_allclose(normalised.score(test, test), normalised.score(7 * test, test / 3), atol=1e-3)
    assert eer(normalised) < 0.7 * eer(old)


def test_a_kaldi_model_refuses_a_pool_of_another_scale(rng):
    plda = random_plda(rng, 20)
    with pytest.raises(DaadaptError, match="times as long"):
        Backend(Model(plda)).adapt(0.05 * draw(rng, plda, [8] * 20)[0])


@pytest.mark.parametrize("seed", range(2))
def test_without_recurring_speakers_it_moves_the_mean_and_does_not_calibrate(seed):
    rng = np.random.default_rng(seed)
    plda, shift = random_plda(rng, 50), rng.normal(size=50)
    trained = Backend.train(*draw(rng, plda, [5] * 200))
    result = trained.adaptation(draw(rng, plda, [1] * 300)[0] + shift)
    assert result.report["mean_weight"] > 0.9
    assert not result.model.is_calibrated
    strangers = draw(rng, plda, [1] * 400)[0] + shift
    scores = Backend(result.model).score(strangers[:200], strangers[200:])
    assert np.mean(scores >= result.model.thresholds.get(0.01, np.inf)) < 0.04


def test_the_inexact_search_for_large_pools_costs_little(old, pool, adapted):
    found = find_speakers(old.model, pool[0], effort=Effort(targets=64, cell_size=8)).labels
    assert adjusted_rand_score(pool[1], found) > adjusted_rand_score(pool[1], adapted.labels) - 0.05


def test_a_streamed_pool_is_thinned_and_mirrored(old, domain, eer):
    vectors = np.vstack([domain[0][0], domain[1][0]])
    part = thinned(old.model, lambda: np.array_split(vectors, 7), Thinning(2000, 1500, 2000))
    assert 0.15 < len(part.vectors) / len(vectors) < 0.35
    assert eer(old.adapt(part)) < 1.3 * eer(old.adapt(vectors)) < eer(old)


@pytest.mark.parametrize("size", [1, 2, 39, 41, 200])
@pytest.mark.parametrize("identical", [True, False])
@pytest.mark.parametrize("dim", [1, 2, 30])
@pytest.mark.parametrize("start", ["model", "cosine"])
def test_tiny_sets_give_a_usable_model(rng, size, identical, dim, start, tmp_path):
    plda = random_plda(rng, dim)
    back_end = Backend.cosine() if start == "cosine" else Backend.train(*draw(rng, plda, [4] * 30))
    vectors = draw(rng, plda, [1] * (1 if identical else size))[0]
    vectors = vectors.repeat(size if identical else 1, axis=0)
    result = back_end.adaptation(vectors)
    Backend(result.model).save(tmp_path / "model.h5")
    assert np.isfinite(Backend.load(tmp_path / "model.h5").score(vectors, vectors)).all()
    assert result.labels.shape == result.confidence.shape == (size,)


@pytest.mark.parametrize("hint", ["recordings", "one group", "half labelled"])
def test_hints_about_one_speaker_leave_the_covariances(hint, domain, eer, rng):
    vectors, rows = untidy("1 speakers", *domain[1], None, rng, size=120), np.arange(120)
    hints = {
        "recordings": {"same_speaker": rows // 10},
        "one group": {"same_speaker": rows * 0},
        "half labelled": {"labels": np.where(rows < 60, 0, -1)},
    }[hint]
    hinted = Backend.cosine().adapt(vectors, **hints)
    assert eer(hinted) < 1.1 * eer(Backend.cosine().adapt(vectors))


def test_a_centred_pool_of_a_new_domain_still_adapts_a_kaldi_model(corpus, pool, domain):
    def prepared(vectors):
        return with_length(vectors - vectors.mean(axis=0), 60**0.5)

    old = corpus.out_domain
    back_end = Backend(train_kaldi_plda(prepared(old.vectors()), old.labels))
    before, after = (
        Roc.from_scores(*pairs(one, prepared(domain[2][0]), domain[2][1])).eer
        for one in (back_end, back_end.adapt(prepared(pool[0])))
    )
    assert after < 0.6 * before


@pytest.mark.parametrize("seed", range(40))
def test_small_pools_of_any_shape_give_a_usable_model(seed):
    rng = np.random.default_rng(seed)
    plda = random_plda(rng, int(rng.choice([2, 5, 40])))
    counts = rng.choice([1, 1, 2, 5, 30], rng.integers(1, 40))
    vectors, labels = draw(rng, plda, counts)
    hints = {
        name: np.where(rng.random(len(labels)) < rng.random(), values, -1)
        for name, values in [("labels", labels), ("same_speaker", labels), ("domains", labels % 3)]
        if rng.random() < 0.3 and len(labels) > 9
    }
    start = Backend.cosine() if seed % 2 else Backend.train(*draw(rng, plda, [4] * 60))
    result = start.adaptation(vectors, **hints)
    check_model(result.model, "the model")
    assert np.isfinite(Backend(result.model).score(vectors, vectors)).all()
    assert set(result.labels) == set(range(result.labels.max() + 1))
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


@pytest.mark.parametrize(
    ("speakers", "rates"), [(4, []), (10, []), (40, [0.01]), (150, [0.01, 0.001])]
)
def test_the_speakers_and_not_the_pairs_decide_which_thresholds_are_given(rng, speakers, rates):
    vectors, _ = draw(rng, random_plda(rng, 60), [max(10, 400 // speakers)] * speakers)
    adapted = Backend.cosine().adapt(vectors)
    assert list(adapted.thresholds) == rates
    assert ("more speakers" in adapted.model.summary()[-1]) == (len(rates) < 2)


def test_all_labels_give_thresholds_and_the_wrong_ones_are_least_sure(old, pool, rng):
    vectors, labels = pool
    is_wrong = rng.random(len(labels)) < 0.05
    spoiled = np.where(is_wrong, (labels + rng.integers(1, 200, len(labels))) % 260, labels)
    result = old.adaptation(vectors, labels=spoiled)
    assert result.model.is_calibrated
    assert adjusted_rand_score(spoiled, result.labels) == 1
    assert is_wrong[np.argsort(result.confidence)[: is_wrong.sum()]].mean() > 0.85


def test_a_pool_of_one_gender_does_not_draw_the_other_together(rng):
    def people(count, gender):
        voices = rng.normal(size=(count, 50)) + 6 * gender * np.eye(50)[0] + 3 * np.eye(50)[1]
        return voices.repeat(8, axis=0) + 1.3 * rng.normal(size=(8 * count, 50))

    test, labels = people(60, -1), np.arange(480) // 8
    backends = Backend.cosine(), Backend.cosine().adapt(people(40, 1))
    plain, adapted = (Roc.from_scores(*pairs(one, test, labels)).eer for one in backends)
    assert adapted < 1.05 * plain


def test_segments_of_recordings_give_no_calibration(rng):
    recordings, _ = draw(rng, random_plda(rng, 60), [1] * 100)
    pool = recordings.repeat(8, axis=0) + 0.5 * rng.normal(size=(800, 60))
    adapted = Backend.cosine().adapt(pool)
    assert adapted.thresholds
    assert not adapted.model.is_calibrated


def test_one_voice_is_not_taken_for_the_centre_of_all_voices(rng):
    def people(count, each):
        voices = 2 + rng.normal(size=(count, 100))
        return voices.repeat(each, axis=0) + 1.5 * rng.normal(size=(count * each, 100))

    test, labels = people(150, 4), np.arange(600) // 4
    backends = Backend.cosine(), Backend.cosine().adapt(people(1, 20))
    plain, adapted = (Roc.from_scores(*pairs(one, test, labels)).eer for one in backends)
    assert adapted < 1.1 * plain


def test_the_longest_tenth_of_the_pool_keeps_its_length(pool):
    model = Backend.cosine().adapt(pool[0]).model
    plain = (model.preprocess(pool[0]) - model.plda.mean) @ model.plda.transform.T
    scored = Backend(model).enrol(pool[0]).z
    ratios = np.linalg.norm(scored, axis=1) / np.linalg.norm(plain[:, : model.plda.rank], axis=1)
    assert ratios.min() > 0.999
    assert 0.05 < np.mean(ratios < 1.0001) < 0.15


def test_a_speaker_who_owns_most_of_the_pool_does_not_decide_its_mean(rng):
    vectors, labels = draw(rng, random_plda(rng, 40), [1500] + [8] * 60)
    model = Backend.cosine().adapt(vectors, labels=labels).model
    points = model.preprocess(vectors)
    of_others, of_owner = (points[labels > 0].mean(axis=0), points[labels == 0].mean(axis=0))
    assert np.linalg.norm(model.plda.mean - of_others) < 0.2 * np.linalg.norm(of_owner - of_others)
