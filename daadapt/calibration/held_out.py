"""A calibration and thresholds, from the scores of speakers that the model has not seen."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.affine import Calibration
from daadapt.calibration.logistic import ScoreClass, fit_classes
from daadapt.calibration.posteriors import cluster_posteriors
from daadapt.calibration.square import off_diagonal
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import softplus

BINS = 2048


class Evidence:
    """What a calibration and its thresholds rest on."""

    # The targets' weight. One line cannot suit every prior, and users decide at low ones.
    prior = 0.02
    fewest_pairs = 40  # of each class, counted both ways round
    rates = (1e-2, 1e-3, 1e-4, 1e-5)
    fewest_errors = 20  # the impostor pairs above a threshold
    # For rates below 0.1%, also the pairs of speakers: false accepts come from few look-alikes.
    rare_rate, fewest_rare_errors = 1e-4, 5


@dataclass(frozen=True, eq=False)
class HeldOut:
    """How many target and impostor pairs score in each of some narrow bins."""

    centres: Floats
    targets: Floats
    impostors: Floats
    speaker_pairs: int

    @classmethod
    def of(cls, groups: Iterable[tuple[Floats, Ints]], are_clusters: bool = False) -> Self:
        """Each group has its first utterances' scores against all, and its speakers, from 0.

        Clusters are made of the pairs that score highest, so a map fitted to them is too sure of
        itself. If the speakers `are_clusters`, each utterance is therefore shared among them by
        its posterior under that map. Doing so twice would make the map too timid.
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
        counted = cls(centres, hard, totals - hard, int(speakers @ (speakers - 1)) // 2)
        if not are_clusters:
            return counted
        too_sure = counted.calibration(0.5)
        shares = (cluster_posteriors(s, labels, too_sure)[:, labels] for s, labels in groups)
        soft = np.bincount(bins, of_pairs(shares)).astype(float)
        return replace(counted, targets=soft, impostors=totals - soft)

    def calibration(self, prior: float = Evidence.prior) -> Calibration:
        classes = (ScoreClass.of_bins(self.centres, one) for one in (self.targets, self.impostors))
        return fit_classes(next(classes), next(classes), prior)

    def cllr(self, calibration: Calibration) -> float:
        llrs = calibration(self.centres)
        of_targets = np.average(softplus(-llrs), weights=self.targets)
        return float(of_targets + np.average(softplus(llrs), weights=self.impostors)) / math.log(4)

    def thresholds(self, calibration: Calibration | None = None) -> dict[float, float]:
        """For each false-accept rate that the pairs support, the score after any calibration."""
        scores = calibration(self.centres) if calibration else self.centres
        above = np.cumsum(self.impostors[::-1])
        thresholds = {}
        for rate in Evidence.rates:
            speaker_errors = rate * self.speaker_pairs
            is_rare = rate <= Evidence.rare_rate and speaker_errors < Evidence.fewest_rare_errors
            if rate * above[-1] >= Evidence.fewest_errors and not is_rare:
                # Half a standard error to the safe side, and at most a factor of two.
                safe_rate = rate / (1 + min(1, 0.5 / speaker_errors**0.5))
                thresholds[rate] = float(np.interp(safe_rate * above[-1], above, scores[::-1]))
        return thresholds
