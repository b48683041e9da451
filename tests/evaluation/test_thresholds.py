import subprocess

import numpy as np
import pytest

from daadapt.evaluation import thresholds
from daadapt.evaluation.detection import SortedScores
from daadapt.evaluation.settings import Cost


@pytest.mark.parametrize("decimals", [0, 1, 15])
@pytest.mark.parametrize(("size", "gap"), [(2, 1), (7, 30), (7, -30), (40, 0), (1000, 2)])
def test_no_other_threshold_does_better(rng, size, gap, decimals):
    is_target = np.arange(size) % 3 == 0
    scores = (rng.normal(size=size) + gap * is_target).round(decimals)
    tally = SortedScores.split(scores, is_target).tally()

    def rates(threshold):
        return np.mean(scores[is_target] < threshold), np.mean(scores[~is_target] >= threshold)

    p_miss, p_fa = np.transpose([rates(score) for score in [*np.sort(scores), np.inf]])
    for cost in (Cost(0.01), Cost(0.5, c_miss=10)):
        reached = cost.normalised(*rates(thresholds.min_dcf_threshold(tally, cost)))
        assert reached == pytest.approx(cost.normalised(p_miss, p_fa).min())
    for rate in (0, 0.01, 0.5):
        lowest = np.argmax(p_fa <= rate)
        threshold = thresholds.false_accept_threshold(tally, rate)
        assert np.isfinite(threshold)
        assert rates(threshold) == (p_miss[lowest], p_fa[lowest])
        assert thresholds.miss_rate_at(tally, rate) == pytest.approx(p_miss[lowest])


@pytest.mark.parametrize("decimals", [0, 1, 4])
@pytest.mark.parametrize(("size", "gap"), [(2, 1), (7, 30), (7, -30), (40, 0), (1000, 2)])
def test_the_threshold_at_the_eer_is_kaldis(kaldi, rng, size, gap, decimals):
    is_target = np.arange(size) % 3 == 0
    scores = (rng.normal(size=size) + gap * is_target).round(decimals)
    labels = np.where(is_target, "target", "nontarget")
    lines = "".join(f"{score} {label}\n" for score, label in zip(scores, labels, strict=True))
    done = subprocess.run(["compute-eer", "-"], input=lines, capture_output=True, text=True)
    theirs = float(done.stderr.split("at threshold")[1])
    tally = SortedScores.split(scores, is_target).tally()
    assert thresholds.eer_threshold(tally) == pytest.approx(theirs)


@pytest.mark.parametrize(("impostor", "expected"), [(-1.0, -0.1234568), (-0.12345675, -0.12345671)])
def test_a_threshold_is_shortened_only_where_that_changes_no_decision(impostor, expected):
    tally = SortedScores(np.array([-0.12345671]), np.array([impostor])).tally()
    assert thresholds.eer_threshold(tally) == expected
