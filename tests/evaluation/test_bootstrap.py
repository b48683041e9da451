import numpy as np
from scipy.special import ndtr

from daadapt.evaluation.bootstrap import Bootstrap
from daadapt.evaluation.report import Evaluation
from daadapt.evaluation.trials import linked_speakers
from daadapt.evaluation.weighting import MAIN

SEPARATION = 3.0
TRUE_EER = ndtr(-SEPARATION / 2)


def corpus(rng, speakers):
    """Scores of unit variance, half of it the speakers': some are goats and some wolves."""
    enrol = np.repeat(np.arange(speakers), 40)
    is_target = np.arange(len(enrol)) % 2 == 0
    test = (enrol + ~is_target * rng.integers(1, speakers, len(enrol))) % speakers
    own, other = rng.normal(size=(2, speakers))
    effect = np.where(is_target, own[enrol], (other[enrol] + other[test]) / np.sqrt(2))
    scores = SEPARATION * is_target + (effect + rng.normal(size=len(enrol))) / np.sqrt(2)
    return scores, is_target, enrol, test


def test_intervals_cover_the_true_eer_where_resampling_trials_does_not(rng):
    def covers(bootstrap):
        low, high = Evaluation({}).run([scores], is_target, bootstrap).intervals[0, 0]
        return low <= 100 * TRUE_EER <= high

    covered = []
    for _ in range(50):
        scores, is_target, enrol, test = corpus(rng, 50)
        each_alone = np.arange(len(scores))
        covered.append(
            [covers(Bootstrap(*sides, 100)) for sides in [(enrol, test), [each_alone] * 2]]
        )
    by_speaker, by_trial = np.mean(covered, axis=0)
    assert by_speaker >= 0.86
    assert by_trial < 0.8


def test_a_draw_weights_both_sides():
    enrol, test = np.divmod(np.arange(25), 5)
    draws = Bootstrap(enrol, test, 20).replicate(
        [np.arange(25.0)],
        enrol == test,
        lambda t: [*t[MAIN].target_weights, *t[MAIN].nontarget_weights],
        {},
    )
    for times, others in zip(draws[:, 0, :5], draws[:, 0, 5:], strict=True):
        assert times.sum() == 5
        assert np.array_equal(others, np.outer(times, times)[~np.eye(5, dtype=bool)])


def test_target_trials_link_ids_into_speakers():
    enrol, test = linked_speakers(
        np.array([0, 1, 3, 0]), np.array([2, 2, 4, 5]), np.array([True, True, True, False])
    )
    assert (enrol.tolist(), test.tolist()) == ([0, 0, 1, 0], [0, 0, 1, 2])
