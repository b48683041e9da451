"""Scores counted in narrow bins, so that a fit takes the same time and memory for any number."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.backend.factors import Factors
from daadapt.errors import DaadaptError
from daadapt.threads import parallel_map

BINS = 2048  # at most; the scores span at least half as many
MOST_ROWS = 16_384  # their 134 million pairs settle a fit; more would only take longer

# Sizes that suit the cache.
SCORES_PER_BLOCK = 2**17
TILE = 512


@dataclass(frozen=True, eq=False)
class Histogram:
    """`counts[i]` scores lie in bin `first + i`; bin k covers [k, k + 1) * 2 ** `exponent`.

    Bins of this form nest, so blocks of scores can be counted before the range of all is known.
    """

    counts: Ints
    first: int
    exponent: int

    @classmethod
    def of(cls, score_blocks: Iterable[Floats]) -> Histogram:
        """The histogram of all the scores in some arrays of any shape."""
        flat = (block.ravel() for block in score_blocks)
        pieces = (block[part] for block in flat for part in blocks(len(block), SCORES_PER_BLOCK))
        return cls._sum(map(cls._of_block, pieces))

    @classmethod
    def of_pairs(cls, factors: Factors) -> Histogram:
        """The histogram of the scores between different rows, each pair once."""
        if len(factors) > MOST_ROWS:
            # Evenly along an order that the vectors alone decide.
            order = np.lexsort((factors.u[:, 0], factors.q))
            factors = factors[order[np.linspace(0, len(order) - 1, MOST_ROWS).astype(int)]]

        def count(tile: tuple[slice, slice]) -> Histogram:
            scores = factors[tile[0]].scores(factors[tile[1]])
            if tile[0] == tile[1]:
                scores = scores[np.triu_indices(len(scores), 1)]
            return cls._of_block(scores.ravel())

        sides = list(blocks(len(factors), TILE))
        # The tiles that hold a pair above the diagonal.
        tiles = [
            (down, across) for down in sides for across in sides if across.stop > down.start + 1
        ]
        return cls._sum(parallel_map(count, tiles))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def centres(self) -> Floats:
        centres: Floats = (np.arange(len(self.counts)) + self.first + 0.5) * 2.0**self.exponent
        return centres

    def quantiles(self, shares: Floats) -> Floats:
        return self.centres[np.searchsorted(self.counts.cumsum(), shares * self.total)]

    def padded(self, bins: int) -> Histogram:
        """With this many empty bins more on each side."""
        return Histogram(np.pad(self.counts, bins), self.first - bins, self.exponent)

    @classmethod
    def _of_block(cls, scores: Floats) -> Histogram:
        low, high = float(scores.min()), float(scores.max())
        if not math.isfinite(high - low):
            raise DaadaptError("a score is NaN or infinite; score again, or remove it")
        # No finer than float32 resolves, which also gives constant scores a width.
        span = max(high - low, 2**-12 * max(-low, high), 2**-100)
        exponent = math.ceil(math.log2(span / BINS))
        first = math.floor(math.ldexp(low, -exponent))
        bins = np.floor(scores * 2.0**-exponent)
        bins -= first
        return cls(np.bincount(bins.astype(np.intp)), first, exponent)

    @classmethod
    def _sum(cls, histograms: Iterable[Histogram]) -> Histogram:
        total = reduce(cls._plus, histograms, cls(np.zeros(0, np.int64), 0, 0))
        if not len(total.counts):
            raise DaadaptError("there are no scores between different utterances to learn from")
        return total

    def _plus(self, other: Histogram) -> Histogram:
        parts = [part for part in (self, other) if len(part.counts)]
        exponent = max(part.exponent for part in parts)
        while True:
            bins = np.concatenate([part._bins(exponent) for part in parts])
            if np.ptp(bins) <= BINS:
                break
            exponent += 1
        counts = np.bincount(bins - bins.min(), np.concatenate([part.counts for part in parts]))
        return Histogram(counts.astype(np.int64), int(bins.min()), exponent)

    def _bins(self, exponent: int) -> Ints:
        """Where each bin falls among those of a larger exponent."""
        halvings = min(exponent - self.exponent, 63)  # an int64 shifts no further
        return (self.first + np.arange(len(self.counts))) >> halvings
