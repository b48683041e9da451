"""Equal weight for each partition of the trials, as in NIST's evaluations since 2016.

The miss rate is then the mean of the partitions' miss rates, and likewise the false-alarm rate. A
partition with trials of one class counts for that class only.
"""

from collections.abc import Mapping

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.evaluation.detection import SortedScores, Tally

MAIN = ""  # the weighting of all metrics but NIST's primary costs, which go by their own names
LEFT_OUT = 0

# For each weighting, each trial's partition: from 1, or LEFT_OUT. MAIN is pooled unless it is here.
type Partitions = Mapping[str, Ints]
type Tallies = Mapping[str, Tally]


class Weighter:
    """One system's scores, sorted once for any number of weightings and resamples."""

    def __init__(self, scores: Floats, is_target: Bools, partitions: Partitions) -> None:
        order = np.argsort(scores)
        self.rows = order[is_target[order]], order[~is_target[order]]  # of each class, ascending
        self._scores = SortedScores(*(scores[rows].astype(np.float64) for rows in self.rows))
        self._partitions = {
            name: [partition[rows] for rows in self.rows] for name, partition in partitions.items()
        }

    def tallies(self, targets: Ints, nontargets: Ints) -> Tallies:
        """Each weighting, given how often each of `rows` counts."""
        tallies = {MAIN: Tally(self._scores, targets, nontargets)}
        for name, partitions in self._partitions.items():
            tallies[name] = Tally(
                self._scores, *map(_equalised, (targets, nontargets), partitions, strict=True)
            )
        return tallies


def tallies_of(scores: Floats, is_target: Bools, partitions: Partitions) -> Tallies:
    """The weightings that have trials of both classes."""
    pooled = SortedScores.split(scores, is_target).tally()
    if not partitions:  # sorting values is several times faster than sorting rows
        return {MAIN: pooled}
    weighter = Weighter(scores, is_target, partitions)
    tallies = weighter.tallies(*(np.ones(len(rows), int) for rows in weighter.rows))
    return {name: tally for name, tally in tallies.items() if tally.has_both_classes}


def crossed(columns: list[Ints], is_counted: Bools) -> Ints:
    """Each trial's partition: the combination of its values, which are numbered from 0."""
    partition = np.zeros(len(is_counted), np.intp)
    for values in columns:
        partition = np.unique_inverse(partition * (int(values.max()) + 1) + values).inverse_indices
    return np.where(is_counted, partition + 1, LEFT_OUT)


def _equalised(times: Ints, partition: Ints) -> Floats:
    totals = np.bincount(partition, times)
    shares = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    shares[LEFT_OUT] = 0
    weights: Floats = shares[partition] * times
    return weights
