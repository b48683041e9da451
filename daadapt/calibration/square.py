"""One set's scores against itself, read a block at a time, and the points that they imply."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, numbered
from daadapt.order import value_order


class Recovery:
    """The limits of `implied_points`."""

    landmarks = 512
    most_dimensions = 192
    least_variance = 0.2  # of the mean; weaker dimensions hold the error of the diagonal's stand-in


class OwnCohort:
    """The limits of `is_own_cohort`."""

    root_mean_square = (0.85, 1.12)  # another cohort seldom gave less than 1.4
    most_top_share = 1 / 3  # a wider top holds mostly other speakers, and does little harm


@dataclass(frozen=True)
class SquareScores:
    """Blocks of rows, and the column of each row's utterance."""

    blocks: Callable[[], Iterable[Floats]]
    own_columns: Ints

    def __len__(self) -> int:
        return len(self.own_columns)

    def shuffled(self) -> Ints:
        """The utterances in a pseudo-random order that their scores decide."""
        return value_order(np.concatenate([b.mean(axis=1, dtype=float) for b in self.blocks()]))

    def part(self, rows: Ints, columns: Ints) -> Floats:
        """The scores of these utterances against those."""
        scores = np.empty((len(rows), len(columns)), np.float32)
        for place, block in numbered(self.blocks()):
            inside = (rows >= place.start) & (rows < place.stop)
            scores[inside] = block[rows[inside] - place.start][:, self.own_columns[columns]]
        return scores


@dataclass(frozen=True)
class ScoreBlocks:
    """Any matrix in blocks of rows, and the column of each row's utterance, or else -1."""

    blocks: Callable[[], Iterable[Floats]]
    own_columns: Ints
    width: int

    @property
    def is_one_set(self) -> bool:
        return len(self.own_columns) == self.width and bool((self.own_columns >= 0).all())

    def between_utterances(self) -> Iterator[Floats]:
        """The scores, less each utterance's with itself. One set gives each pair once."""
        columns, is_one_set = np.arange(self.width), self.is_one_set
        for rows, block in numbered(self.blocks()):
            diagonal = self.own_columns[rows, None]
            yield block[columns > diagonal if is_one_set else columns != diagonal]


@dataclass(frozen=True)
class PairScores:
    """Blocks of scores between different utterances, and their matrix if it is one set's."""

    blocks: Iterable[Floats]
    utterances: int
    square: SquareScores | None = None

    @classmethod
    def of(cls, matrices: Sequence[ScoreBlocks]) -> Self:
        pairs = (block for matrix in matrices for block in matrix.between_utterances())
        utterances = sum(one.width + int((one.own_columns < 0).sum()) for one in matrices)
        first, *others = matrices
        if others or not first.is_one_set:
            return cls(pairs, utterances)
        return cls(pairs, utterances, SquareScores(first.blocks, first.own_columns))


def off_diagonal(scores: Floats) -> Bools:
    """Which scores of the first utterances against all are between two different ones."""
    is_pair: Bools = np.arange(len(scores))[:, None] != np.arange(scores.shape[1])
    return is_pair


def implied_points(scores: Floats) -> Floats:
    """Coordinates for all utterances, half whitened, from the scores less their means.

    `scores` holds the first utterances against all. A row's best other score stands for its
    own, since the diagonal may hold no scores.
    """
    is_pair = off_diagonal(scores)
    best = scores.max(axis=1, keepdims=True, where=is_pair, initial=-np.inf)
    products = np.where(is_pair, scores, best).astype(float)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    squares, axes = np.linalg.eigh(products @ products.T)  # the singular values, squared
    widest = np.argsort(-squares)[: Recovery.most_dimensions]
    variances = np.sqrt(np.maximum(squares[widest], 0))
    kept = widest[variances > Recovery.least_variance * variances.mean()]
    points: Floats = products.T @ (axes[:, kept] / squares[kept] ** 0.375)
    return points.astype(np.float32)


def is_own_cohort(scores: Floats) -> bool:
    """Whether these whole rows had adaptive S-norm, with the columns' utterances as the cohort.

    That leaves the top scores of each row with a mean of 0 and a variance of 1. With another
    cohort, the row's own speaker would stand out and widen them.
    """
    descending = -np.sort(-scores, axis=1)
    top = np.maximum((descending.cumsum(axis=1) > 0).sum(axis=1), 1)
    squares = np.square(descending).cumsum(axis=1)[np.arange(len(top)), top - 1]
    low, high = OwnCohort.root_mean_square
    is_narrow = np.median(top) < OwnCohort.most_top_share * scores.shape[1]
    return bool(is_narrow and low < np.sqrt(np.median(squares / top)) < high)
