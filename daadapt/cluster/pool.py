"""The pool in the PLDA's space, and the covariances that labels give it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, sum_by_label
from daadapt.backend.factors import rescaled
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import with_length
from daadapt.plda.statistics import ROWS_PER_SCATTER
from daadapt.threads import for_each, parallel_map


@dataclass(frozen=True, eq=False)
class Pool:
    """`points` are float32 and centred; `mean` is what was taken off them."""

    points: Floats
    mean: Floats

    @classmethod
    def of(cls, model: Model, vectors: Floats, rows: Ints) -> Self:
        """These rows of the raw vectors, after the model's preprocessing."""
        points = np.empty((len(rows), model.plda.dim), np.float32)

        def fill(block: slice) -> Floats:
            part = points[block] = model.preprocess(vectors[rows[block]])
            total: Floats = part.sum(axis=0)
            return total

        mean = np.sum(list(parallel_map(fill, blocks(len(rows), ROWS_PER_BLOCK))), axis=0) / len(
            rows
        )
        points -= mean.astype(np.float32)
        return cls(points, mean)

    @classmethod
    def of_points(cls, points: Floats) -> Self:
        mean = points.mean(axis=0, dtype=np.float64)
        return cls((points - mean.astype(points.dtype)).astype(np.float32, copy=False), mean)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def cov(self) -> Floats:
        parts = (self.points[block] for block in blocks(len(self), ROWS_PER_SCATTER))
        scatter = sum(parallel_map(lambda part: (part.T @ part).astype(np.float64), parts))
        cov: Floats = np.asarray(scatter) / len(self)
        return cov

    def subset(self, rows: Ints) -> Self:
        part = self.of_points(self.points[rows])
        return type(self)(part.points, self.mean + part.mean)

    def coordinates(self, plda: Plda) -> Floats:
        """z at its expected length, which keeps noisy utterances from clustering together."""
        psi, rank = plda.psi.astype(np.float32), plda.rank
        return self._mapped(
            plda.transform.T, rank, lambda z: rescaled(z, psi, ScoringMode.KALDI)[:, :rank]
        )

    def units(self, matrix: Floats) -> Floats:
        """The points times a matrix, at length 1."""
        return self._mapped(matrix, matrix.shape[1], with_length)

    def _mapped(self, matrix: Floats, dim: int, finish: Callable[[Floats], Floats]) -> Floats:
        matrix, result = matrix.astype(np.float32), np.empty((len(self), dim), np.float32)

        def fill(block: slice) -> None:
            result[block] = finish(self.points[block] @ matrix)

        for_each(fill, blocks(len(self), ROWS_PER_BLOCK), len(self))
        return result

    def within_cov(self, labellings: Sequence[Ints]) -> Floats:
        """The covariance around each cluster's mean, averaged over these labellings."""

        def of_one(labels: Ints) -> Floats:
            _, sizes, sums = sum_by_label(self.points, labels, dtype=np.float32)
            sums /= np.sqrt(sizes)[:, None]
            parts = (sums[part].astype(np.float64) for part in blocks(len(sums), ROWS_PER_BLOCK))
            between_scatter = sum(part.T @ part for part in parts)
            return (total_scatter - between_scatter) / max(len(self) - len(sizes), 1)

        total_scatter = len(self) * self.cov
        mean: Floats = np.mean(list(parallel_map(of_one, labellings)), axis=0)
        return mean


def renumbered(labels: Ints) -> Ints:
    """The same clusters, numbered from 0."""
    return np.unique(labels, return_inverse=True)[1]


def dealt(labels: Ints, hands: int) -> Ints:
    """A number below `hands` for each row, the same within a cluster.

    It comes from the cluster's first row, so a change in one cluster moves no other.
    """
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[numbers] % hands


def places_in_clusters(labels: Ints) -> Ints:
    """How many earlier rows have the same label."""
    order = np.argsort(labels, kind="stable")
    places = np.empty(len(labels), np.intp)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


def effective_speakers(labels: Ints) -> float:
    """How many equal speakers would give the mean as precisely as these do."""
    return len(labels) ** 2 / float(np.square(np.bincount(labels)).sum())
