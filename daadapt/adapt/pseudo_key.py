"""`adapt`'s pseudo-speakers as the key of a calibration, where they are sure enough for that.

Wrong clusters cost adaptation little, but can ruin a calibration. So more is refused here.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.cluster.speakers import find_speakers
from daadapt.errors import DaadaptError

REMEDY = "give a set with dozens of speakers and several recordings of each, or --key"
FEWEST_CLUSTERS = 5  # fewer are more often genders or channels than speakers


@dataclass(frozen=True, eq=False)
class PseudoKey:
    """`labels` is a draw from the posterior, and `rows` holds one of each set of copies."""

    labels: Ints
    rows: Ints

    @classmethod
    def of(cls, model: Model, vectors: Floats) -> Self:
        speakers = find_speakers(model, vectors)
        if not speakers.are_clear or speakers.count < FEWEST_CLUSTERS:
            raise DaadaptError(
                f"no speaker clearly recurs among these {len(vectors)} utterances, unless as "
                f"segments of one recording, so there are no targets to learn from; {REMEDY}"
            )
        return cls(speakers.draws[-1][speakers.place_of], np.sort(speakers.rows))

    def whole_clusters(self, most: int) -> Ints:
        """At most this many of `rows`. A sample of single rows would leave no speaker two."""
        labels = self.labels[self.rows]
        _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
        by_cluster = np.argsort(firsts[numbers], kind="stable")
        return np.sort(self.rows[by_cluster[:most]])
