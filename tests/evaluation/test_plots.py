import numpy as np
import pytest
from scipy.special import ndtri

from daadapt.evaluation.detection import SortedScores
from daadapt.evaluation.plots import bayes_error_plot, det_plot, rendered


@pytest.fixture
def tally():
    """True log-likelihood ratios of two Gaussians that are two deviations apart."""
    quantiles = 2 * ndtri(np.linspace(0, 1, 20001)[1:-1])
    return SortedScores(quantiles + 2, quantiles - 2).tally()


def test_gaussian_scores_give_a_straight_det_curve(tally):
    x, y = det_plot([("scores", tally)]).axes[0].lines[0].get_data()
    visible = (np.abs(x) < 2.5) & (np.abs(y) < 2.5)
    np.testing.assert_allclose((x + y)[visible], -2, atol=0.01)


def test_calibrated_scores_cost_the_minimum(tally):
    actual, least = bayes_error_plot([("scores", tally)]).axes[0].lines[:2]
    np.testing.assert_allclose(actual.get_ydata(), least.get_ydata(), atol=0.05)


@pytest.mark.parametrize("plot", [det_plot, bayes_error_plot])
def test_labels_stay_text(tally, plot):
    assert r"_exp/$\nonsense{$" in rendered(plot([(r"_exp/$\nonsense{$", tally)]), "svg").decode()
