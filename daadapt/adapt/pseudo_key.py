"""`adapt`'s pseudo-speakers as the key of a calibration, where they are sure enough for that.

Wrong clusters cost adaptation little, but can ruin a calibration. So more is refused here.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.adapt.hints import Hints
from daadapt.adapt.pool import Pool, effective_speakers, numbered, places_in_clusters
from daadapt.adapt.settings import DEFAULT_SETTINGS
from daadapt.adapt.speakers import find_speakers
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.evaluation.detection import softplus
from daadapt.order import value_order

REMEDY = "give a set with dozens of speakers and several recordings of each, or --key"


class Recurrence:
    """When clusters count as speakers."""

    # With one utterance a speaker, real look-alikes reached a gap of 0.063, but only in clusters
    # that were fewer or smaller than these.
    clear_gap = 0.065
    fewest_unclear_speakers = 100
    least_unclear_size = 10
    # Clusters count as recordings if very little of the variance lies within them, or if little
    # does and no pair is ever mistaken. Real speakers gave shares from 0.25, and Cllrs from 0.04.
    least_within_share = 0.15
    least_within_share_if_flawless = 0.35
    flawless_cllr = 0.025


@dataclass(frozen=True, eq=False)
class PseudoKey:
    """`labels` is a draw from the posterior, and `rows` holds one vector of each recording."""

    labels: Ints
    rows: Ints
    within_share: float  # of the variance

    @classmethod
    def of(cls, model: Model, vectors: Floats) -> Self:
        prior = model.linear().uncalibrated().as_plda(vectors.shape[1])
        random = np.random.default_rng(0)
        speakers = find_speakers(prior, vectors, Hints.of(len(vectors)), DEFAULT_SETTINGS, random)
        drawn = numbered(speakers.found.draws[-1])
        if speakers.trust < 1 or not _are_clear(drawn, speakers.gap):
            of_recordings = f" of {len(drawn)} recordings" if len(drawn) < len(vectors) else ""
            raise DaadaptError(
                f"no speaker clearly recurs among these {len(vectors)} utterances{of_recordings}, "
                f"so there are no targets to learn from; {REMEDY}"
            )
        of_input, order = speakers.utterances.of_input, value_order(vectors)
        labels, rows = drawn[of_input], np.sort(order[places_in_clusters(of_input[order]) == 0])
        return cls(labels, rows, _within_share(prior, vectors, rows, labels))

    def whole_clusters(self, most: int) -> Ints:
        """At most this many of `rows`. A sample of single rows would leave no speaker two."""
        labels = self.labels[self.rows]
        _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        by_cluster = np.argsort(firsts[numbers], kind="stable")
        return np.sort(self.rows[by_cluster[:most]])

    def check(self, target_llrs: Floats, nontarget_llrs: Floats) -> None:
        """Refuses a key that is too good to be one of speakers."""
        nats = softplus(-target_llrs).mean() + softplus(nontarget_llrs).mean()
        least = Recurrence.least_within_share
        if nats / (2 * np.log(2)) < Recurrence.flawless_cllr:
            least = Recurrence.least_within_share_if_flawless
        if self.within_share < least:
            raise DaadaptError(
                "the clusters are so tight and distinct that they may be segments of one recording "
                f"each, and not speakers; {REMEDY}"
            )


def _are_clear(labels: Ints, gap: float) -> bool:
    count = effective_speakers(labels)
    are_large = len(labels) / count >= Recurrence.least_unclear_size
    return gap >= Recurrence.clear_gap or (
        are_large and count >= Recurrence.fewest_unclear_speakers
    )


def _within_share(model: Model, vectors: Floats, rows: Ints, labels: Ints) -> float:
    pool = Pool.of(model.recentred(vectors), vectors, rows)
    return float(np.trace(pool.within_cov([labels[rows]])) / np.trace(pool.cov))
