"""Finding a pool's pseudo-speakers."""

import logging
from dataclasses import dataclass

import numpy as np

from daadapt.adapt.crowd import find_crowd
from daadapt.adapt.hints import Hints
from daadapt.adapt.pool import effective_speakers, renumbered
from daadapt.adapt.refinement import Refined, Refinement
from daadapt.adapt.settings import Settings, Starting
from daadapt.adapt.start import Start
from daadapt.adapt.utterances import Utterances
from daadapt.arrays import Floats, distinct
from daadapt.backend.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Speakers:
    utterances: Utterances
    found: Refined
    gap: float
    trust: float  # from 0, if speakers do not seem to recur, to 1
    are_clear: bool  # not look-alikes; wrong clusters cost adaptation little, but calibration much
    within_share: float  # of the variance, in the first clusters; 1 if a model vouches for them

    def may_be_recordings(self, cllr: float, settings: Starting) -> bool:
        """Whether very little varies within clusters, or little does and no pair is mistaken."""
        always, if_flawless = settings.least_within_shares
        return self.within_share < (if_flawless if cllr < settings.flawless_cllr else always)


def find_speakers(
    model: Model, vectors: Floats, hints: Hints, settings: Settings, random: np.random.Generator
) -> Speakers:
    """`model` is a PLDA back end without a JoinGroups step."""
    starting = settings.starting
    start = _start_above_recordings(model, Utterances.of(vectors, hints), settings, random)
    trust = float(np.interp(start.gap, (starting.chance_gap, starting.trusted_gap), (0, 1)))
    allowed = len(distinct(start.utterances.hints.imposed_on(start.labels)))
    if not trust or not 1 < allowed < len(start.pool):
        return _from_hints(start, settings)

    found = Refinement(start.pool, start.utterances.hints, settings, random).run(start)
    if not 1 < len(distinct(found.draws[-1])) < len(start.pool):
        return _from_hints(start, settings)
    if (crowd := find_crowd(start, found.labels, settings, random)) is not None:
        log.info("%d vectors seem to be one speaker's", np.count_nonzero(crowd))
        found = found.with_one_cluster(crowd)
    count = effective_speakers(found.draws[-1])
    are_large = len(start.pool) >= starting.usual_speaker_size * count
    return Speakers(
        start.utterances,
        found,
        start.gap,
        trust,
        start.gap >= starting.clear_gap
        or (are_large and count >= starting.fewest_unclear_speakers),
        start.looseness(*start.judged) / 2 if model.is_isotropic else 1.0,
    )


def _start_above_recordings(
    model: Model, utterances: Utterances, settings: Settings, random: np.random.Generator
) -> Start:
    """Clusters that are too tight for speakers are recordings: their means are clustered again."""
    starting = settings.starting
    start = Start.of(model, utterances, settings, random)
    for _ in range(starting.most_levels):
        looseness = start.looseness(*start.judged)
        if start.gap <= starting.chance_gap or looseness > starting.suspect_looseness:
            break
        above = Start.of(model, start.utterances.averaged(start.labels), settings, random)
        # The tighter they are, the less need show above them. Without a model, nothing says that
        # speakers cannot be tight, so only copies get that benefit of the doubt.
        limits = starting.recording_looseness, starting.suspect_looseness
        gaps = starting.trusted_gap, starting.clear_gap
        if model.is_isotropic:
            needed_gap = gaps[looseness > starting.copy_looseness]
        else:
            needed_gap = float(np.interp(looseness, limits, gaps, left=-np.inf))
        if above.gap < needed_gap:
            break
        start = above
    return start


def _from_hints(start: Start, settings: Settings) -> Speakers:
    """Where no clusters show, each utterance is alone unless the user has said otherwise."""
    alone = np.arange(len(start.pool))
    labels = renumbered(start.utterances.hints.imposed_on(alone))
    found = Refined(labels, (np.bincount(labels)[labels] > 1).astype(float), [labels])
    starting, pool = settings.starting, start.pool
    # Groups may be one speaker's recordings: too tight for speakers, or no different from another.
    are_speakers = (
        len(labels) - labels.max() > starting.fewest_vectors
        and np.count_nonzero(np.bincount(labels) > 1) >= settings.splitting.speakers
        and np.trace(pool.within_cov([labels])) < starting.most_within_share * np.trace(pool.cov)
        and start.looseness(alone, labels) > starting.recording_looseness
    )
    return Speakers(start.utterances, found, start.gap, float(are_speakers), False, 1.0)
