"""The part of a pool that stands for its domain."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.adapt.pool import dealt, effective_speakers, places_in_clusters, renumbered
from daadapt.adapt.settings import Settings
from daadapt.adapt.speakers import Speakers
from daadapt.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sample:
    """The utterances `vectors[rows]`, with their likeliest and their drawn speakers."""

    vectors: Floats
    rows: Ints
    labels: Ints
    draws: list[Ints]
    domains: Ints
    trust: float
    speaker_size: float  # how many vectors the speaker of an average vector has

    @classmethod
    def of(cls, speakers: Speakers, settings: Settings) -> Self:
        """No speaker may outweigh the others, and a large pool gives only some of its speakers."""
        labels, utterances, starting = speakers.found.labels, speakers.utterances, settings.starting
        sizes = np.bincount(labels)
        typical = np.median(sizes[sizes > 1]) if sizes.max() > 1 else 1
        times_typical, share = settings.weighing.largest_speaker
        is_kept = places_in_clusters(labels) < max(times_typical * typical, share * len(labels))
        is_kept &= dealt(labels, math.ceil(is_kept.sum() / settings.weighing.most_vectors)) == 0
        kept = np.flatnonzero(is_kept)
        labels = renumbered(labels[kept])
        # A few unclear clusters are broad groups, such as genders, which leave the mean well known.
        clarity = np.interp(speakers.gap, (starting.trusted_gap, starting.clear_gap), (0, 1))
        size = float(clarity * len(kept) / effective_speakers(labels))
        return cls(
            utterances.vectors,
            utterances.rows[kept],
            labels,
            [renumbered(draw[kept]) for draw in speakers.found.draws],
            utterances.hints.domains[kept],
            speakers.trust,
            max(size, starting.usual_speaker_size),
        )
