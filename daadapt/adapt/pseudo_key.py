"""`adapt`'s pseudo-speakers as the key of a calibration, where they are sure enough for that.

Wrong clusters cost adaptation little, but can ruin a calibration. So more is refused here.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.adapt.hints import Hints
from daadapt.adapt.pool import places_in_clusters, renumbered
from daadapt.adapt.settings import DEFAULT_SETTINGS
from daadapt.adapt.speakers import Speakers, find_speakers
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.order import value_order

REMEDY = "give a set with dozens of speakers and several recordings of each, or --key"
FEWEST_CLUSTERS = 5  # fewer are more often genders or channels than speakers


@dataclass(frozen=True, eq=False)
class PseudoKey:
    """`labels` is a draw from the posterior, and `rows` holds one vector of each recording."""

    labels: Ints
    rows: Ints
    speakers: Speakers

    @classmethod
    def of(cls, model: Model, vectors: Floats) -> Self:
        prior = model.linear().uncalibrated().as_plda(vectors.shape[1])
        random = np.random.default_rng(0)
        speakers = find_speakers(prior, vectors, Hints.of(len(vectors)), DEFAULT_SETTINGS, random)
        drawn = renumbered(speakers.found.draws[-1])
        if not speakers.are_clear or drawn.max() + 1 < FEWEST_CLUSTERS:
            of_recordings = f" of {len(drawn)} recordings" if len(drawn) < len(vectors) else ""
            raise DaadaptError(
                f"no speaker clearly recurs among these {len(vectors)} utterances{of_recordings}, "
                f"so there are no targets to learn from; {REMEDY}"
            )
        of_input, order = speakers.utterances.of_input, value_order(vectors)
        labels, rows = drawn[of_input], np.sort(order[places_in_clusters(of_input[order]) == 0])
        return cls(labels, rows, speakers)

    def whole_clusters(self, most: int) -> Ints:
        """At most this many of `rows`. A sample of single rows would leave no speaker two."""
        labels = self.labels[self.rows]
        _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        by_cluster = np.argsort(firsts[numbers], kind="stable")
        return np.sort(self.rows[by_cluster[:most]])

    def check(self, cllr: float) -> None:
        """Refuses a key on which the scores do too well for it to be one of speakers."""
        if self.speakers.may_be_recordings(cllr, DEFAULT_SETTINGS.starting):
            raise DaadaptError(
                "the clusters are so tight and distinct that they may be segments of one recording "
                f"each, and not speakers; {REMEDY}"
            )
