import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from daadapt.calibration.held_out import HeldOut
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.logistic import Newton, fit_logistic
from daadapt.calibration.mixture import DegenerateFitError, fit_tied_gaussians
from daadapt.errors import DaadaptError


def gaussian_llrs(rng, count, share, separation=4.0):
    """Scores that are their own LLRs, and which are targets."""
    is_target = np.arange(count) < share * count
    return separation * (rng.standard_normal(count) + separation * (is_target - 0.5)), is_target


@pytest.mark.parametrize("share", [0.9, 0.5, 0.01, 0.001, 0.0003])
def test_tied_gaussians_recover_a_known_map(rng, share):
    llrs, _ = gaussian_llrs(rng, 2_000_000, share)
    fit = fit_tied_gaussians(Histogram.of([5 * llrs - 40]))
    assert fit.calibration.scale == pytest.approx(0.2, rel=0.1)
    assert fit.calibration.offset == pytest.approx(8, rel=0.1)
    assert fit.target_share == pytest.approx(share, rel=0.15)
    assert fit.is_gaussian


def test_tied_gaussians_agree_with_em_on_the_scores_themselves(rng):
    scores, _ = gaussian_llrs(rng, 5000, 0.2, separation=3)
    em = GaussianMixture(2, covariance_type="tied", tol=1e-9, max_iter=999, random_state=0)
    low, high = np.sort(em.fit(scores[:, None]).means_.ravel())
    calibration = fit_tied_gaussians(Histogram.of([scores])).calibration
    assert calibration.scale == pytest.approx((high - low) / em.covariances_.item(), rel=1e-3)
    assert calibration.score_at(0) == pytest.approx((high + low) / 2, abs=1e-2)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng, n: np.full(n, 3.0), "constant"),
        (lambda rng, n: np.zeros(n), "constant"),
        (lambda rng, n: rng.standard_normal(n), "no better than one"),
        (lambda rng, n: np.append(rng.standard_normal(n), [40, 41]), "outliers"),
        (lambda rng, n: -rng.gamma(9, size=n), "skew"),
        (lambda rng, n: rng.gamma(9, size=n), "skew"),
        (lambda rng, n: rng.standard_t(6, size=n), "skew"),
    ],
)
def test_scores_without_targets_are_refused_with_the_cause(rng, draw, cause):
    with pytest.raises(DegenerateFitError, match=cause):
        fit_tied_gaussians(Histogram.of([draw(rng, 200_000)]))


@pytest.mark.parametrize("prior", [0.5, 0.01])
@pytest.mark.parametrize("rough_trials", [50, Newton.rough_trials])
def test_logistic_regression_agrees_with_scikit_learn(rng, prior, rough_trials, monkeypatch):
    monkeypatch.setattr(Newton, "rough_trials", rough_trials)
    is_target = rng.random(150_000) < 0.1  # several blocks
    scores = rng.standard_t(5, len(is_target)) + 3 * is_target
    weights = np.where(is_target, prior / is_target.mean(), (1 - prior) / (~is_target).mean())
    reference = LogisticRegression(alpha=0, tol=1e-10).fit(scores[:, None], is_target, weights)
    calibration = fit_logistic(scores, is_target, prior)
    assert calibration.scale == pytest.approx(reference.coef_.item(), rel=1e-4)
    expected_offset = reference.intercept_.item() - np.log(prior / (1 - prior))
    assert calibration.offset == pytest.approx(expected_offset, rel=1e-4)


@pytest.mark.parametrize("prior", [0.5, 0.001])
@pytest.mark.parametrize("rough_trials", [10, Newton.rough_trials])
def test_separable_scores_give_llrs_that_the_trials_can_support(prior, rough_trials, monkeypatch):
    monkeypatch.setattr(Newton, "rough_trials", rough_trials)
    scores = np.repeat([7.0, 3.0], 100)
    llrs = fit_logistic(scores, scores > 5, prior)(np.array([7.0, 3.0]))
    assert 4 < llrs[0] < 15
    assert -15 < llrs[1] < -4


def test_distances_are_not_taken_for_scores(rng):
    llrs, is_target = gaussian_llrs(rng, 1000, 0.5)
    with pytest.raises(DaadaptError, match="higher score"):
        fit_logistic(-llrs, is_target)


def test_right_clusters_give_about_the_supervised_map(rng):
    labels = np.repeat(np.arange(40), 10)
    vectors = 0.6 * rng.standard_normal((40, 200))[labels] + rng.standard_normal((400, 200))
    scores, pairs = vectors @ vectors.T, np.triu_indices(400, 1)
    supervised = fit_logistic(scores[pairs], (labels[:, None] == labels)[pairs])
    calibration = HeldOut.of([(scores, labels)], clusters=40).calibration(0.5)
    assert calibration.scale == pytest.approx(supervised.scale, rel=0.02)
    assert calibration.offset == pytest.approx(supervised.offset, rel=0.02)
