import numpy as np
import pytest

from daadapt.backend.factors import Factors
from daadapt.calibration.histogram import Histogram
from daadapt.errors import DaadaptError


def numpy_counts(histogram, scores):
    half = 2.0**histogram.exponent / 2
    return np.histogram(scores, np.append(histogram.centres - half, histogram.centres[-1] + half))[
        0
    ]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e6, -1e7), (0.01, 1e3)])
def test_blocks_of_a_growing_range_count_as_numpy_does(rng, scale, shift):
    parts = [shift + scale * spread * rng.standard_normal(500) for spread in (0, 0.01, 1, 30)]
    histogram = Histogram.of(parts)
    assert histogram.total == 2000
    assert np.array_equal(histogram.counts, numpy_counts(histogram, np.concatenate(parts)))
    assert np.array_equal(histogram.counts, Histogram.of(parts[::-1]).counts)


@pytest.mark.parametrize("count", [2, 513, 1100])
def test_factors_give_each_pair_once(rng, count):
    factors = Factors(rng.standard_normal((count, 5)), rng.standard_normal(count))
    histogram = Histogram.of_pairs(factors)
    pairs = factors.scores(factors)[np.triu_indices(count, 1)]
    assert np.array_equal(histogram.counts, numpy_counts(histogram, pairs))


def test_no_scores_and_nan_are_refused():
    with pytest.raises(DaadaptError, match="no scores"):
        Histogram.of_pairs(Factors(np.ones((1, 2)), np.ones(1)))
    with pytest.raises(DaadaptError, match="NaN"):
        Histogram.of([np.array([0, np.nan])])
