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
    # Without a PLDA to say how tight a speaker is, clusters below both limits count as recordings.
    # Real speakers can be as tight, but some of their pairs are always mistaken.
    tight_share = 0.35  # of the variance, within clusters
    least_cllr = 0.025


@dataclass(frozen=True, eq=False)
class PseudoKey:
    """`labels` is a draw from the posterior, with -1 for all but one vector of a recording."""

    labels: Ints
    may_be_recordings: bool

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
        labels = drawn[of_input]
        labels[order[places_in_clusters(of_input[order]) > 0]] = -1
        return cls(labels, model.is_cosine and _are_tight(prior, vectors, labels))

    def check(self, target_llrs: Floats, nontarget_llrs: Floats) -> None:
        """Refuses a key that is too good to be one of speakers."""
        nats = softplus(-target_llrs).mean() + softplus(nontarget_llrs).mean()
        if self.may_be_recordings and nats / (2 * np.log(2)) < Recurrence.least_cllr:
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


def _are_tight(model: Model, vectors: Floats, labels: Ints) -> bool:
    rows = np.flatnonzero(labels >= 0)
    pool = Pool.of(model.recentred(vectors), vectors, rows)
    within = np.trace(pool.within_cov([labels[rows]]))
    return bool(within < Recurrence.tight_share * np.trace(pool.cov))
