"""Sufficient statistics of vectors, gathered in one pass over chunks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.errors import DaadaptError
from daadapt.threads import parallel_map

ROWS_PER_SCATTER = 2048  # enough to outweigh adding up the blocks' matrices
MOST_FLOAT64_MEANS = 2**25


@dataclass(frozen=True, eq=False)
class Moments:
    """The size, mean and covariance (divided by the size) of a set of vectors."""

    count: int
    mean: Floats
    cov: Floats

    @classmethod
    def of(cls, chunks: Iterable[Floats], dtype: DTypeLike = np.float64) -> Self:
        """`dtype` is the precision of the products within a block. All else is float64."""
        parts = (chunk[rows] for chunk in chunks for rows in blocks(len(chunk), ROWS_PER_SCATTER))
        counts, means, scatter = [], [], np.zeros(())
        for count, mean, own_scatter in parallel_map(partial(_centred_scatter, dtype=dtype), parts):
            counts.append(count)
            means.append(mean)
            scatter = scatter + own_scatter
        between = np.cov(means, rowvar=False, fweights=counts, bias=True) if len(means) > 1 else 0
        return cls(sum(counts), np.average(means, 0, counts), scatter / sum(counts) + between)


@dataclass(frozen=True, eq=False)
class SpeakerStats:
    """Each speaker's count and mean, and the scatter of all vectors around their speaker's mean."""

    counts: Ints
    means: Floats
    within_scatter: Floats

    @classmethod
    def of(cls, vectors: Floats, labels: Ints) -> Self:
        """Statistics of an array, with any integers as labels."""
        speakers, indices = np.unique(labels, return_inverse=True)
        chunks = ((vectors[rows], indices[rows]) for rows in blocks(len(vectors), ROWS_PER_SCATTER))
        return cls.of_chunks(chunks, len(speakers))

    @classmethod
    def of_chunks(cls, chunks: Iterable[tuple[Floats, Ints]], num_speakers: int) -> Self:
        """Statistics of (vectors, speaker indices) chunks, in which every speaker occurs."""
        counts = np.zeros(num_speakers, np.int64)
        means: Floats = np.empty(0)
        scatter: Floats = np.empty(0)
        for speakers, new_counts, new_means, new_scatter in parallel_map(_summarise, chunks):
            if not means.size:
                shape = num_speakers, len(new_scatter)
                # For very many speakers the means are what fills the memory.
                wide = shape[0] * shape[1] <= MOST_FLOAT64_MEANS
                means = np.zeros(shape, np.float64 if wide else np.float32)
                scatter = np.zeros_like(new_scatter)
            # Chan's pooling: unlike total minus between scatter, it cannot turn indefinite.
            old_counts = counts[speakers]
            new_share = new_counts / (old_counts + new_counts)
            shifts = new_means - means[speakers]
            seen = old_counts > 0
            weighted = shifts[seen] * np.sqrt(old_counts * new_share)[seen, None]
            scatter += new_scatter
            scatter += weighted.T @ weighted
            means[speakers] += shifts * new_share[:, None]
            counts[speakers] += new_counts
        if not means.size:
            raise DaadaptError("there are no vectors")
        return cls(counts, means, scatter)

    @property
    def dim(self) -> int:
        return len(self.within_scatter)

    @property
    def num_speakers(self) -> int:
        return len(self.counts)

    @property
    def num_vectors(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def centre(self) -> Floats:
        """The mean of the speakers' means, which Kaldi takes as the PLDA mean."""
        centre: Floats = self.means.mean(axis=0, dtype=np.float64)
        return centre

    @cached_property
    def between_scatter(self) -> Floats:
        """The scatter of the speakers' means around `centre`, each weighted by its count."""
        scatter = np.zeros_like(self.within_scatter)
        for rows in blocks(self.num_speakers, ROWS_PER_SCATTER):
            weighted = (self.means[rows] - self.centre) * np.sqrt(self.counts[rows, None])
            scatter += weighted.T @ weighted
        return scatter

    @property
    def total_cov(self) -> Floats:
        return (self.within_scatter + self.between_scatter) / self.num_vectors

    def projected(self, matrix: Floats) -> Self:
        """The statistics that the vectors would have after x -> matrix x."""
        means = self.means @ matrix.T.astype(self.means.dtype)
        return type(self)(self.counts, means, matrix @ self.within_scatter @ matrix.T)


def _summarise(chunk: tuple[Floats, Ints]) -> tuple[Ints, Ints, Floats, Floats]:
    vectors, labels = chunk
    speakers, counts, sums = sum_by_label(vectors, labels)
    means = sums / counts[:, None]
    deviations = means[np.searchsorted(speakers, labels)]
    deviations -= vectors
    return speakers, counts, means, deviations.T @ deviations


def _centred_scatter(vectors: Floats, dtype: DTypeLike = np.float64) -> tuple[int, Floats, Floats]:
    mean = vectors.mean(axis=0, dtype=np.float64)
    deviations = np.subtract(vectors, mean, out=np.empty(vectors.shape, dtype))
    return len(vectors), mean, (deviations.T @ deviations).astype(np.float64, copy=False)
