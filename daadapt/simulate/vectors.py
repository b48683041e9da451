"""Drawing speakers and their vectors.

A vector is mean + gender + voice + loudness * (channel + noise). Voices and channels are low-rank.
`loudness` varies by utterance and a voice's strength by speaker, which makes the tails heavy. The
new domain has another mean, channel directions of its own and a tilted speaker subspace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks
from daadapt.simulate.sizes import Size
from daadapt.threads import parallel_map

ROWS_PER_CHUNK = 4096
SPEAKERS_IN_MEMORY = 2**17  # utterances are shuffled within each group of this many speakers


@dataclass(frozen=True)
class Population:
    """The statistics of a corpus. Variances are relative to the noise's, at 600 dimensions."""

    voice: float = 3.7  # variance along the strongest speaker direction
    voice_decay: float = 4.0  # the weakest has exp(-voice_decay) of that
    voice_spread: float = 0.12  # deviation of a speaker's log strength
    gender: float = 12.0
    channel: float = 12.0  # variance along the strongest channel direction of both domains
    own_channel: float = 18.0  # the same, for the directions that only one domain has
    loudness_spread: float = 0.58  # deviation of an utterance's log loudness
    tilt: float = 0.2  # the share of speaker variance that moves to new directions
    shift: float = 60.0  # squared distance between the domains' means


PRESETS = {
    "challenge": Population(),
    # Many equal speaker directions, light tails and no gender offset give nearly Gaussian scores.
    "gaussian": Population(
        voice=0.6,
        voice_decay=0,
        voice_spread=0,
        gender=0,
        channel=4,
        own_channel=4,
        loudness_spread=0.15,
    ),
}


@dataclass(frozen=True, eq=False)
class Domain:
    """Float32 offsets, and directions as rows that are scaled by their deviations."""

    mean: Floats
    gender: Floats
    voices: Floats
    channels: Floats
    population: Population


@dataclass(frozen=True, eq=False)
class Part:
    """One set of utterances: `labels` gives each one's speaker, and `male` each speaker's gender.

    The vectors are drawn on demand, the same each time, so a part may be larger than memory.
    """

    labels: Ints
    male: Bools
    _domain: Domain
    _seed: tuple[int, ...]

    def vectors(self) -> Floats:
        return np.concatenate(list(self.chunks()))

    def chunks(self) -> Iterator[Floats]:
        """The vectors in float32, a few thousand rows at a time."""
        for group in blocks(len(self.male), SPEAKERS_IN_MEMORY):
            yield from self._chunks_of(group)

    def mean_posteriors(self, gaussians: int) -> Iterator[Floats]:
        """Chunks of average zeroth-order statistics: rows that sum to 1 and vary by speaker."""
        seed = (*self._seed, 2)
        population = Population(
            voice=1.0, gender=4.0, channel=1.0, own_channel=0.0, loudness_spread=0.2
        )
        domain, _ = draw_domains(population, gaussians, np.random.default_rng(seed))
        for chunk in replace(self, _domain=domain, _seed=seed).chunks():
            weights = np.exp(0.3 * (chunk - chunk.max(axis=1, keepdims=True)))
            yield weights / weights.sum(axis=1, keepdims=True)

    def _chunks_of(self, group: slice) -> Iterator[Floats]:
        domain, male = self._domain, self.male[group]
        rng = np.random.default_rng((*self._seed, 0, group.start))
        centres = np.empty((len(male), len(domain.mean)), np.float32)
        for block in blocks(len(male), ROWS_PER_CHUNK):
            voices = _along(domain.voices, len(male[block]), rng)
            voices *= _strengths(domain.population.voice_spread, len(voices), rng)
            centres[block] = voices + domain.mean + np.outer(male[block] - 0.5, domain.gender)
        labels = self.labels[(self.labels >= group.start) & (self.labels < group.stop)]

        def draw(rows: slice) -> Floats:
            rng = np.random.default_rng((*self._seed, 1, group.start, rows.start))
            chunk = _along(domain.channels, len(labels[rows]), rng)
            chunk += rng.standard_normal(chunk.shape, np.float32)
            chunk *= _strengths(domain.population.loudness_spread, len(chunk), rng)
            chunk += centres[labels[rows] - group.start]
            return chunk

        return parallel_map(draw, blocks(len(labels), ROWS_PER_CHUNK))


def draw_domains(
    population: Population, dim: int, rng: np.random.Generator
) -> tuple[Domain, Domain]:
    def directions(count: int, variance: float, decay: float) -> Floats:
        count = max(count, 1)
        axes = np.linalg.qr(rng.standard_normal((dim, count)))[0].T
        rows: Floats = axes * np.sqrt(variance * np.exp(-decay * np.arange(count) / count))[:, None]
        return rows.astype(np.float32)

    # Fewer dimensions carry less about the speaker; this keeps the error rates in the same range.
    gain = (600 / dim) ** 0.6
    rank = 2 * dim // 3
    voices = directions(rank, gain * population.voice, population.voice_decay)
    other_voices = directions(rank, gain * population.voice, population.voice_decay)
    tilted = (1 - population.tilt) ** 0.5 * voices + population.tilt**0.5 * other_voices
    shared = directions(dim // 6, population.channel, 4)
    own = [directions(dim // 6, population.own_channel, 4) for _ in range(2)]
    gender = 2 * directions(1, population.gender, 0)[0]
    mean = directions(1, dim / 10, 0)[0]
    shift = directions(1, population.shift, 0)[0]
    return (
        Domain(mean, gender, voices, np.vstack([shared, 0.5 * own[0]]), population),
        Domain(mean + shift, gender, tilted, np.vstack([shared, own[1]]), population),
    )


def draw_part(size: Size, domain: Domain, seed: tuple[int, ...], shuffled: bool = False) -> Part:
    rng = np.random.default_rng((*seed, 3))
    by_gender = []
    for speakers, vectors in zip(size.speakers, size.vectors, strict=True):
        talkativeness = rng.gamma(2.5, size=speakers)
        by_gender.append(
            1 + rng.multinomial(vectors - speakers, talkativeness / talkativeness.sum())
        )
    counts = np.concatenate(by_gender)
    male = np.arange(len(counts)) < size.speakers[0]
    if shuffled:
        order = rng.permutation(len(counts))
        counts, male = counts[order], male[order]
    labels = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    if shuffled:
        groups = np.arange(SPEAKERS_IN_MEMORY, len(counts), SPEAKERS_IN_MEMORY)
        for rows in np.split(labels, np.searchsorted(labels, groups)):
            rng.shuffle(rows)
    return Part(labels, male, domain, seed)


def _along(directions: Floats, count: int, rng: np.random.Generator) -> Floats:
    draws: Floats = rng.standard_normal((count, len(directions)), np.float32) @ directions
    return draws


def _strengths(spread: float, count: int, rng: np.random.Generator) -> Floats:
    strengths: Floats = np.exp(spread * rng.standard_normal((count, 1), np.float32))
    return strengths
