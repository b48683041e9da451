"""Finding a pool's pseudo-speakers."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from daadapt.adapt.blend import Blend
from daadapt.adapt.channels import between_domains
from daadapt.adapt.hints import Hints
from daadapt.adapt.pool import Pool, numbered, places_in_clusters
from daadapt.adapt.refinement import Refined, Refinement
from daadapt.adapt.settings import DEFAULT_SETTINGS, Settings
from daadapt.adapt.start import Start, are_recordings, first_clusters
from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.model import Model
from daadapt.cluster.gibbs import Sweeps
from daadapt.errors import DaadaptError
from daadapt.order import value_order

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Utterances:
    """The pool's independent utterances: `vectors[rows]`, in an order that their values decide.

    Segments of one recording are one utterance, their mean. `of_input` gives each input row's.
    """

    vectors: Floats
    rows: Ints
    of_input: Ints
    hints: Hints

    def __len__(self) -> int:
        return len(self.rows)

    def averaged(self, recordings: Ints) -> "Utterances":
        _, firsts, recordings = np.unique(recordings, return_index=True, return_inverse=True)
        _, sizes, sums = sum_by_label(self.vectors, recordings[np.argsort(self.rows)])
        means = (sums / sizes[:, None]).astype(self.vectors.dtype)
        order = np.argsort(firsts)
        of_input = np.argsort(order)[recordings[self.of_input]]
        return Utterances(means, order, of_input, self.hints.of_recordings(recordings)[order])


@dataclass(frozen=True, eq=False)
class Speakers:
    """`trust` is 0 if speakers do not seem to recur; each utterance is then alone."""

    utterances: Utterances
    found: Refined
    gap: float
    trust: float


def find_speakers(
    model: Model, vectors: Floats, hints: Hints, settings: Settings, random: np.random.Generator
) -> Speakers:
    """`model` is a PLDA back end without a JoinGroups step."""
    order = value_order(vectors)
    look = _Look.of(
        model, Utterances(vectors, order, np.argsort(order), hints[order]), settings, random
    )
    for _ in range(settings.most_levels):
        if not (look.trust and are_recordings(look.pool, look.start.labels, model.plda, settings)):
            break
        recordings = look.utterances.hints.kept_apart(look.placed_labels())
        above = _Look.of(model, look.utterances.averaged(recordings), settings, random)
        # With no model to say otherwise, tight clusters with nothing above them are speakers.
        if model.shrinkage == 1 and above.trust < 1 and not look.are_copies():
            break
        log.info("the vectors are segments or copies of %d recordings", len(above.pool))
        look = above

    utterances, start, trust = look.utterances, look.start, look.trust
    if trust:
        found = Refinement(look.pool, utterances.hints, settings, random).run(start, look.blend)
        found = replace(found, labels=numbered(found.labels))
    else:
        labels: Ints = np.arange(len(utterances))
        if utterances.hints.has_links:
            labels = numbered(utterances.hints.imposed_on(labels))
        found = Refined(labels, (np.bincount(labels)[labels] > 1).astype(float), [labels])
        if labels.max() + settings.fewest_vectors < len(labels):
            trust = float(not are_recordings(look.pool, labels, model.plda, settings))
    return Speakers(utterances, found, start.gap, trust)


def pseudo_speakers(model: Model, vectors: Floats) -> Ints:
    """Speakers of raw vectors, drawn as `adapt` draws them; -1 for all but one of a recording."""
    model, random = model.linear().as_plda(vectors.shape[1]), np.random.default_rng(0)
    speakers = find_speakers(model, vectors, Hints.of(len(vectors)), DEFAULT_SETTINGS, random)
    if speakers.trust < 1:
        raise DaadaptError(
            f"no speaker clearly recurs among these {len(vectors)} vectors, so there are no "
            "targets to learn from; give a set with several recordings a speaker, or a key"
        )
    of_input, order = speakers.utterances.of_input, value_order(vectors)
    labels = numbered(speakers.found.draws[-1])[of_input]
    labels[order[places_in_clusters(of_input[order]) > 0]] = -1
    return labels


@dataclass(frozen=True, eq=False)
class _Look:
    """A set of utterances, centred on its own mean, with its first clusters."""

    utterances: Utterances
    pool: Pool
    blend: Blend
    start: Start

    @classmethod
    def of(
        cls, model: Model, utterances: Utterances, settings: Settings, random: np.random.Generator
    ) -> "_Look":
        vectors = utterances.vectors
        pool = Pool.of(model.recentred(vectors, rows=utterances.rows), vectors, utterances.rows)
        nuisance = settings.nuisance_weight * between_domains(pool, utterances.hints.domains)
        blend = Blend(model, nuisance, settings)
        start = first_clusters(pool, blend.unadapted(), settings, random)
        log.info(
            "%d first clusters explain %.1f%% more variance than chance",
            *(start.labels.max() + 1, 100 * start.gap),
        )
        return cls(utterances, pool, blend, start)

    @property
    def trust(self) -> float:
        return float(np.interp(self.start.gap, self.blend.settings.gap_range, (0, 1)))

    def placed_labels(self) -> Ints:
        labels, plda, settings = self.start.labels, self.start.plda, self.blend.settings
        if labels.min() >= 0:
            return labels
        z = self.pool.coordinates(plda)
        return Sweeps(
            z, plda.psi[: plda.rank], labels, settings.temperature, settings.effort
        ).labels

    def are_copies(self) -> bool:
        within_cov = self.pool.within_cov([self.placed_labels()])
        return bool(np.trace(within_cov) < self.blend.settings.copy_share * np.trace(self.pool.cov))
