"""A calibration and thresholds, from the scores of speakers that the model has not seen."""

from collections.abc import Iterable

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.affine import Calibration
from daadapt.calibration.logistic import ScoreClass, fit_classes
from daadapt.errors import DaadaptError

# The targets' weight. It lies between Cllr's 0.5 and the priors at which users decide, since one
# straight line cannot suit both exactly.
PRIOR = 0.1
RATES = (1e-2, 1e-3, 1e-4, 1e-5)
FEWEST_TARGETS = 20
# A threshold needs this many impostor pairs above it, and this many pairs of speakers' worth.
FEWEST_ERRORS, FEWEST_SPEAKER_ERRORS = 10, 0.2
RARE_RATE, FEWEST_SPEAKER_ERRORS_IF_RARE = 1e-4, 10
BINS = 2048


def fit_held_out(
    groups: Iterable[tuple[Floats, Ints]], prior: float = PRIOR
) -> tuple[Calibration, dict[float, float]]:
    """From square matrices of scores, each with its speakers. Thresholds are calibrated scores."""
    same, different, speaker_pairs = [], [], 0
    for scores, labels in groups:
        is_pair = np.tri(len(labels), k=-1, dtype=bool)
        is_target = labels[:, None] == labels
        same.append(scores[is_pair & is_target])
        different.append(scores[is_pair & ~is_target])
        speakers = int(np.count_nonzero(np.bincount(labels)))
        speaker_pairs += speakers * (speakers - 1) // 2
    if min(sum(map(len, same)), sum(map(len, different))) < FEWEST_TARGETS:
        raise DaadaptError("there are too few speakers with several vectors to calibrate on")
    targets, impostors = np.concatenate(same), np.concatenate(different)
    calibration = fit_classes(_binned(targets), _binned(impostors), prior)
    rates = [
        rate
        for rate in RATES
        if rate * len(impostors) >= FEWEST_ERRORS
        and rate * speaker_pairs
        >= (FEWEST_SPEAKER_ERRORS if rate > RARE_RATE else FEWEST_SPEAKER_ERRORS_IF_RARE)
    ]
    places = [len(impostors) - int(rate * len(impostors)) for rate in rates]
    impostors.sort()
    return calibration, dict(zip(rates, calibration(impostors[places]).tolist(), strict=True))


def _binned(scores: Floats) -> ScoreClass:
    counts, edges = np.histogram(scores.astype(np.float64), BINS)
    return ScoreClass.of_bins((edges[:-1] + edges[1:]) / 2, counts.astype(np.float64))
