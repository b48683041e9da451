"""A seeded corpus of speaker embeddings, shaped like the 2013 domain adaptation challenge.

A vector is mean + gender + voice + loudness * (channel + noise). Voices and channels are low-rank.
`loudness` varies by utterance and a voice's strength by speaker, which makes the tails heavy. The
new domain has another mean, channel directions of its own and a tilted speaker subspace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.threads import parallel_map

ROWS_PER_CHUNK = 4096
SPEAKERS_IN_MEMORY = 2**17  # utterances are shuffled within each group of this many speakers


@dataclass(frozen=True)
class Size:
    """Counts for one part of the corpus, each as (male, female)."""

    speakers: tuple[int, int]
    vectors: tuple[int, int]

    def scaled(self, factor: float) -> Self:
        speakers = _scaled(self.speakers, factor, at_least=2)
        male, female = _scaled(self.vectors, factor)
        return type(self)(speakers, (max(male, 2 * speakers[0]), max(female, 2 * speakers[1])))

    def with_vectors(self, count: int) -> Self:
        return self.scaled(count / sum(self.vectors))


@dataclass(frozen=True)
class Sizes:
    """The challenge's counts, but for the out-of-domain genders and the evaluation vectors."""

    out_domain: Size = Size((1_460, 1_654), (15_490, 17_549))
    in_domain: Size = Size((1_115, 2_675), (13_628, 22_842))
    evaluation: Size = Size((280, 320), (2_800, 3_200))
    targets: tuple[int, int] = (3_465, 3_704)
    nontargets: tuple[int, int] = (175_873, 233_077)

    def scaled(self, factor: float) -> Self:
        return replace(
            self.with_trials(round(factor * self.trials)),
            out_domain=self.out_domain.scaled(factor),
            in_domain=self.in_domain.scaled(factor),
        )

    @property
    def trials(self) -> int:
        return sum(self.targets) + sum(self.nontargets)

    def with_trials(self, count: int) -> Self:
        factor = count / self.trials
        targets = _scaled(self.targets, factor, at_least=1)
        rest = (count - sum(targets)) / sum(self.nontargets)
        # Target pairs grow with the vectors and non-target pairs with their square.
        evaluation = self.evaluation.scaled(max(factor, factor**0.5))
        nontargets = _scaled(self.nontargets, rest, at_least=1)
        return replace(self, evaluation=evaluation, targets=targets, nontargets=nontargets)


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


PRESETS = {"challenge": Population()}


@dataclass(frozen=True, eq=False)
class _Domain:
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
    _domain: _Domain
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
        domain, _ = _domains(population, gaussians, np.random.default_rng(seed))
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


@dataclass(frozen=True, eq=False)
class Corpus:
    """Three parts with no speaker in common, and same-gender trials among `evaluation`'s rows."""

    out_domain: Part
    in_domain: Part
    evaluation: Part
    enrol: Ints
    test: Ints
    is_target: Bools


def simulate(
    sizes: Sizes = Sizes(),
    dim: int = 600,
    seed: int = 0,
    population: Population = PRESETS["challenge"],
) -> Corpus:
    """A corpus. Each part depends only on its own size, `dim`, `seed` and `population`."""
    old, new = _domains(population, dim, np.random.default_rng((seed, 0)))
    evaluation = _part(sizes.evaluation, new, (seed, 3))
    return Corpus(
        _part(sizes.out_domain, old, (seed, 1)),
        _part(sizes.in_domain, new, (seed, 2), shuffled=True),
        evaluation,
        *_trials(evaluation, sizes, np.random.default_rng((seed, 4))),
    )


def _domains(population: Population, dim: int, rng: np.random.Generator) -> tuple[_Domain, _Domain]:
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
        _Domain(mean, gender, voices, np.vstack([shared, 0.5 * own[0]]), population),
        _Domain(mean + shift, gender, tilted, np.vstack([shared, own[1]]), population),
    )


def _part(size: Size, domain: _Domain, seed: tuple[int, ...], shuffled: bool = False) -> Part:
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


def _trials(part: Part, sizes: Sizes, rng: np.random.Generator) -> tuple[Ints, Ints, Bools]:
    """Distinct pairs of rows. The part is sorted by gender and speaker, so partners are ranges."""
    labels = part.labels
    speaker_end = np.searchsorted(labels, labels, side="right")
    rows_by_gender = np.split(np.arange(len(labels)), [np.count_nonzero(part.male[labels])])
    pairs = []
    for rows, targets, others in zip(rows_by_gender, sizes.targets, sizes.nontargets, strict=True):
        pairs.append(_sample_pairs(rows, rows + 1, speaker_end[rows], targets, rng))
        pairs.append(_sample_pairs(rows, speaker_end[rows], rows[-1:] + 1, others, rng))
    codes = np.concatenate(pairs)
    codes.sort()
    enrol, test = (codes >> 32).astype(np.int32), codes.astype(np.int32)
    return enrol, test, labels[enrol] == labels[test]


def _sample_pairs(
    rows: Ints, starts: Ints, stops: Ints, count: int, rng: np.random.Generator
) -> Ints:
    """`count` codes (row << 32) + partner, the partner being in the row's [start, stop)."""
    ends = np.cumsum(stops - starts)
    if count > ends[-1]:
        raise DaadaptError(
            f"{len(rows)} evaluation vectors of one gender give {ends[-1]} pairs of a kind of "
            f"which {count} are needed; ask for more evaluation vectors or fewer trials"
        )
    codes = np.empty(count, np.int64)
    # One pair from each of `count` equal runs of the possible pairs, so none comes twice.
    for block in blocks(count, 2**20):
        edges = (np.arange(block.start, block.stop + 1) * (ends[-1] / count)).astype(np.int64)
        picks = rng.integers(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1))
        owner = np.searchsorted(ends, picks, side="right")
        partners = np.broadcast_to(stops, ends.shape)[owner] - (ends[owner] - picks)
        codes[block] = (rows[owner] << 32) + partners
    return codes


def _along(directions: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rng.standard_normal((count, len(directions)), np.float32) @ directions


def _strengths(spread: float, count: int, rng: np.random.Generator) -> Floats:
    strengths: Floats = np.exp(spread * rng.standard_normal((count, 1), np.float32))
    return strengths


def _scaled(counts: tuple[int, int], factor: float, at_least: int = 0) -> tuple[int, int]:
    """Both counts times `factor`, rounded so that their sum is the rounded total."""
    male = round(counts[0] * factor)
    return max(male, at_least), max(round(sum(counts) * factor) - male, at_least)
