import numpy as np
import pytest
from llreval.cllr import cllr as reference_cllr
from llreval.cllr import min_cllr as reference_min_cllr
from llreval.pav_rocch import PAV, ROCCH
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import Roc, SortedScores, Tally
from daadapt.evaluation.settings import Cost


def tally_of(scores, is_target):
    return SortedScores.split(scores, is_target).tally()


@pytest.fixture(params=range(24))
def trials(request):
    """From six trials to thousands; good, useless and inverted; with many ties or none."""
    rng = np.random.default_rng(request.param)
    is_target = np.r_[True, False, rng.random(rng.choice([4, 40, 4000])) < rng.random()]
    scores = 2 * rng.normal(size=len(is_target)) + rng.choice([-1, 0, 3, 6]) * is_target
    return scores.round(rng.choice([0, 1, 9])), is_target


def test_agrees_with_llreval(trials):
    scores, is_target = trials
    roc, pav = Roc.from_scores(*trials), PAV(scores, is_target.astype(int))
    assert roc.rocch_eer == pytest.approx(ROCCH(pav).EER(), abs=1e-6)
    assert roc.min_cllr == pytest.approx(reference_min_cllr(pav), abs=1e-9)
    assert tally_of(*trials).cllr == pytest.approx(
        reference_cllr(scores[is_target], scores[~is_target])
    )
    for prior in (0.001, 0.01, 0.7):
        error = ROCCH(pav).Bayes_error_rate(np.log(prior / (1 - prior)))
        assert roc.min_dcf(prior) == pytest.approx(error / min(prior, 1 - prior))


def test_agrees_with_scikit_learns_roc(trials):
    scores, is_target = trials
    p_fa, p_hit, _ = roc_curve(is_target, scores)
    steps = np.arange(len(p_fa))
    crossing = brentq(lambda step: np.interp(step, steps, p_fa + p_hit - 1), 0, steps[-1])
    roc = Roc.from_scores(*trials)
    assert roc.eer == pytest.approx(np.interp(crossing, steps, p_fa), abs=1e-9)
    assert roc.min_dcf(0.01, 10, 1) == pytest.approx((0.1 * (1 - p_hit) + 0.99 * p_fa).min() / 0.1)


@pytest.mark.parametrize(("prior", "c_miss", "c_fa"), [(0.5, 1, 1), (0.01, 10, 1), (0.9, 1, 2)])
def test_actual_cost_counts_decisions(trials, prior, c_miss, c_fa):
    scores, is_target = trials
    miss, false_alarm = prior * c_miss, (1 - prior) * c_fa
    accepted = scores >= np.log(false_alarm / miss)
    cost = miss * (~accepted[is_target]).mean() + false_alarm * accepted[~is_target].mean()
    assert tally_of(*trials).act_dcf(Cost(prior, c_miss, c_fa)) == pytest.approx(
        cost / min(miss, false_alarm)
    )


def test_weights_equal_repeating_trials(trials, rng):
    def metrics(tally):
        return [tally.roc.eer, tally.roc.min_cllr, tally.cllr, tally.act_dcf(Cost(0.2))]

    once = SortedScores.split(*trials)
    classes = (once.targets, once.nontargets)
    weights = [rng.multinomial(len(one), np.ones(len(one)) / len(one)) for one in classes]
    repeated = SortedScores(*map(np.repeat, classes, weights, strict=True))
    assert metrics(Tally(once, *weights)) == pytest.approx(metrics(repeated.tally()))


def test_equal_scores_are_a_coin_toss():
    scores, is_target = np.zeros(100), np.arange(100) < 50
    roc = Roc.from_scores(scores, is_target)
    assert (roc.eer, roc.rocch_eer, roc.min_dcf(0.01), roc.min_cllr) == (0.5, 0.5, 1, 1)
    assert tally_of(scores, is_target).cllr == pytest.approx(1)


def test_huge_separated_scores():
    scores, is_target = np.array([1e300, -1e300]), np.array([True, False])
    assert Roc.from_scores(scores, is_target).eer == tally_of(scores, is_target).cllr == 0
    assert Roc.from_scores(-scores, is_target).eer == 1


@pytest.mark.parametrize(("scores", "is_target"), [([1, 2], [1, 1]), ([1, np.nan], [1, 0])])
def test_undefined_metrics_are_refused(scores, is_target):
    with pytest.raises(DaadaptError):
        Roc.from_scores(scores, is_target)
