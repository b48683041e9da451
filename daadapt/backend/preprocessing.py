"""The steps that take raw vectors to the space in which a PLDA model lives."""

from dataclasses import astuple, dataclass
from typing import ClassVar, Self

import numpy as np

from daadapt.arrays import Floats


@dataclass(frozen=True, eq=False)
class Subtract:
    mean: Floats

    def __call__(self, vectors: Floats) -> Floats:
        return vectors - self.mean


@dataclass(frozen=True, eq=False)
class Project:
    matrix: Floats  # (output dimension, input dimension), as in Kaldi's transform.mat

    def __call__(self, vectors: Floats) -> Floats:
        projected: Floats = vectors @ self.matrix.T
        return projected


@dataclass(frozen=True, eq=False)
class LengthNormalise:
    length: float

    def __call__(self, vectors: Floats) -> Floats:
        return with_length(vectors, self.length)


@dataclass(frozen=True, eq=False)
class JoinGroups:
    """Moves two distinct groups of vectors, which may be channels, almost onto each other.

    t = weights . x - middle is -1 at one group's mean and +1 at the other's, and `direction` is
    half the difference of those means. The step slides each vector along it until t is
    rest - gap or rest + gap, by its group. So a trial across the groups loses a fixed amount.
    """

    direction: Floats
    weights: Floats
    middle: float
    rest: float
    gap: float

    STEEPNESS: ClassVar[float] = 8.0  # the posterior's, for groups about six deviations apart

    def __call__(self, vectors: Floats) -> Floats:
        t = vectors @ self.weights - self.middle
        goal = self.rest + self.gap * np.tanh(self.STEEPNESS * t)
        return vectors + np.outer(goal - t, self.direction)

    @classmethod
    def unpacked(cls, packed: Floats) -> Self:
        return cls(packed[:, 0], packed[:, 1], *map(float, packed[0, 2:]))

    def packed(self) -> Floats:
        """A row for each dimension; the three numbers repeat in each."""
        return np.column_stack(np.broadcast_arrays(*astuple(self)))


type Step = Subtract | Project | LengthNormalise | JoinGroups
type Chain = tuple[Step, ...]


def kind_and_parameter(step: Step) -> tuple[str, Floats]:
    if isinstance(step, Subtract):
        return "subtract", step.mean
    if isinstance(step, Project):
        return "project", step.matrix
    if isinstance(step, JoinGroups):
        return "join-groups", step.packed()
    return "length-normalise", np.asarray(step.length, np.float64)


def with_length(vectors: Floats, length: float = 1.0) -> Floats:
    """Each row scaled to `length`. A row at the origin has no direction and stays there."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    scales = np.divide(length, norms, out=np.zeros_like(norms), where=norms > 0)
    scaled: Floats = vectors * scales[:, None]
    return scaled


def apply_chain(chain: Chain, vectors: Floats) -> Floats:
    """The rows of `vectors` after every step, in float64."""
    # Subtracting a float64 mean converts them without a pass of its own.
    converts = bool(chain) and isinstance(chain[0], Subtract) and chain[0].mean.dtype == np.float64
    result: Floats = vectors if converts else np.asarray(vectors, dtype=np.float64)
    for step in chain:
        result = step(result)
    return result
