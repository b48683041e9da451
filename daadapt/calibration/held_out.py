"""A calibration and thresholds, from the scores of speakers that the model has not seen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.affine import Calibration
from daadapt.calibration.logistic import ScoreClass, fit_classes
from daadapt.calibration.posteriors import cluster_posteriors
from daadapt.calibration.square import off_diagonal
from daadapt.errors import DaadaptError

BINS = 2048
TEMPERATURE = 2  # real speakers also span clusters, which no score within the pool shows


class Evidence:
    """What a calibration and its thresholds rest on."""

    # The targets' weight. One line cannot suit every prior, and users decide at low ones.
    prior = 0.02
    fewest_pairs = 40  # of each class, counted both ways round
    rates = (1e-2, 1e-3, 1e-4, 1e-5)
    fewest_errors = 20  # the impostor pairs above a threshold
    # False accepts come from a few look-alike speakers, so a rate needs this many such pairs.
    fewest_look_alikes = 2


def speakers_needed(rate: float) -> float:
    """The speakers among whose pairs a false-accept rate can be measured."""
    return 0.5 + math.sqrt(0.25 + 2 * Evidence.fewest_look_alikes / rate)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How many target and impostor pairs score in each of some narrow bins."""

    centres: Floats
    targets: Floats
    impostors: Floats
    apart: Floats  # the pairs with different labels, which are the safer impostors for a threshold
    speaker_pairs: float

    @classmethod
    def of(cls, groups: Iterable[tuple[Floats, Ints]], clusters: float | None = None) -> Self:
        """Each group has its first utterances' scores against all, and its speakers, from 0.

        Clusters are made of the pairs that score highest, so a map fitted to them is too sure of
        itself. If the speakers are clusters, `clusters` says how many in all, and each utterance is
        shared among them by its posterior under that map, tempered.
        """
        groups = list(groups)
        is_pair = [off_diagonal(scores) for scores, _ in groups]

        def of_pairs(matrices: Iterable[np.ndarray]) -> Floats:
            return np.concatenate(
                [one[pairs] for one, pairs in zip(matrices, is_pair, strict=True)]
            )

        values = of_pairs(scores for scores, _ in groups)
        if not values.size or not (width := float(np.ptp(values)) / BINS):
            raise DaadaptError("the scores are constant; check the step that made them")
        bins = ((values - values.min()) / width).astype(np.intp)
        totals = np.bincount(bins).astype(float)
        hard = np.bincount(
            bins, of_pairs(labels[: len(s), None] == labels for s, labels in groups)
        ).astype(float)
        if min(hard.sum(), (totals - hard).sum()) < Evidence.fewest_pairs:
            raise DaadaptError("there are too few speakers with several vectors to calibrate on")
        centres = float(values.min()) + width * (np.arange(len(totals)) + 0.5)
        speakers = np.array([labels.max() + 1 for _, labels in groups])
        counted = cls(
            centres, hard, totals - hard, totals - hard, int(speakers @ (speakers - 1)) // 2
        )
        if clusters is None:
            return counted
        sure = counted.calibration(0.5)
        tempered = Calibration(sure.scale / TEMPERATURE, sure.offset / TEMPERATURE)
        shares = (cluster_posteriors(s, labels, tempered)[:, labels] for s, labels in groups)
        soft = np.bincount(bins, of_pairs(shares)).astype(float)
        return cls(centres, soft, totals - soft, totals - hard, clusters * (clusters - 1) / 2)

    def calibration(self, prior: float = Evidence.prior) -> Calibration:
        classes = (ScoreClass.of_bins(self.centres, one) for one in (self.targets, self.impostors))
        return fit_classes(next(classes), next(classes), prior)

    def thresholds(self, calibration: Calibration | None = None) -> dict[float, float]:
        """For each false-accept rate that the pairs support, the score after any calibration."""
        scores = calibration(self.centres) if calibration else self.centres
        above = np.cumsum(self.apart[::-1])
        thresholds = {}
        for rate in Evidence.rates:
            look_alikes = rate * self.speaker_pairs
            if (
                rate * above[-1] >= Evidence.fewest_errors
                and look_alikes >= Evidence.fewest_look_alikes
            ):
                # Half a standard error to the safe side.
                safe_rate = rate / (1 + 0.5 / look_alikes**0.5)
                thresholds[rate] = float(np.interp(safe_rate * above[-1], above, scores[::-1]))
        return thresholds
