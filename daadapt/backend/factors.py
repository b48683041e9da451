"""The one form of every score: s(x, y) = u(x) . u(y) + q(x) + q(y)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.preprocessing import with_length
from daadapt.threads import parallel_map

UNCHANGED = Calibration(1.0, 0.0)


@dataclass(frozen=True, eq=False)
class Factors:
    """One side of a set of scores: `u` is (vectors, rank) and `q` is (vectors,)."""

    u: Floats
    q: Floats

    def __len__(self) -> int:
        return len(self.q)

    def __getitem__(self, rows: slice | Ints) -> Self:
        return type(self)(self.u[rows], self.q[rows])

    def scores(self, other: Factors) -> Floats:
        """The (len(self), len(other)) matrix of scores."""
        scores: Floats = self.u @ other.u.T
        scores += self.q[:, None]
        scores += other.q
        return scores


def cosine_factors(vectors: Floats, dtype: DTypeLike = np.float64) -> Factors:
    """Factors whose scores are cosine similarities."""
    return Factors(with_length(vectors.astype(dtype, copy=False)), np.zeros(len(vectors), dtype))


def plda_factors(model: Model, vectors: Floats, dtype: DTypeLike = np.float64) -> Factors:
    """Factors of raw vectors whose scores are the model's, with one vector a side."""
    formula = Formula.of(model)
    u = np.empty((len(vectors), width(model, vectors)), dtype)
    q = np.empty(len(vectors), dtype)

    def fill(block: slice) -> None:
        part = formula.factors(diagonal_coordinates(model, model.preprocess(vectors[block])))
        u[block], q[block] = part.u, part.q

    list(parallel_map(fill, blocks(len(vectors), ROWS_PER_BLOCK)))
    return Factors(u, q)


def width(model: Model, vectors: Floats) -> int:
    """How many diagonal coordinates these raw vectors have."""
    return model.plda.rank or int(vectors.shape[1])


def plda_vectors(model: Model, vectors: Floats, dtype: DTypeLike = np.float64) -> Floats:
    """The posterior mean of each raw vector's speaker factor (Dey et al. 2016, equation 9)."""
    model = model.uncalibrated().as_plda(vectors.shape[1])
    psi = model.plda.psi[: model.plda.rank]
    u = plda_factors(model, vectors, dtype).u
    u *= np.sqrt(2 * psi + 1) / (1 + psi)  # z sqrt(psi) / (1 + psi), from u = z cross_scale
    return u


def diagonal_coordinates(
    model: Model, preprocessed: Floats, count: int = 1, dtype: DTypeLike = np.float64
) -> Floats:
    """z on the speaker subspace, for vectors in the PLDA's space that each average `count`."""
    if model.is_cosine:
        return with_length(preprocessed)
    plda = model.plda
    # Kaldi measures the length in all dimensions, also those that carry no speaker variance.
    needed = plda.rank if model.scoring is ScoringMode.TEXTBOOK else plda.dim
    centred = np.subtract(preprocessed, plda.mean, out=np.empty(preprocessed.shape, dtype))
    z = centred @ plda.transform[:needed].astype(dtype, copy=False).T
    return rescaled(z, plda.psi, model.scoring, count)[:, : plda.rank]


def rescaled(z: Floats, psi: Floats, mode: ScoringMode, count: int = 1) -> Floats:
    """z as the scoring mode has it: at the length that the model expects, or as it is."""
    if mode is ScoringMode.TEXTBOOK:
        return z
    precisions = np.ones_like(psi) if mode is ScoringMode.KALDI_SIMPLE else 1 / (psi + 1 / count)
    mean_squares = np.square(z) @ (precisions / len(psi)).astype(z.dtype)
    if mode is ScoringMode.LENGTHEN:
        mean_squares = np.minimum(mean_squares, 1)
    scaled: Floats = z / np.sqrt(np.maximum(mean_squares, np.finfo(z.dtype).tiny))[:, None]
    return scaled


def diagonal_factors(psi: Floats, z: Floats, dtype: DTypeLike = np.float64) -> Factors:
    """Factors of a PLDA's plain LLR, for vectors in its diagonal space."""
    return Formula(psi).factors(z, dtype)


@dataclass(frozen=True, eq=False)
class Formula:
    """A model's score in terms of diagonal coordinates; `psi` is None for cosine.

    Per dimension, for the mean e of n enrolment vectors and a test vector t,
      LLR = log N(t; e n psi / (n psi + 1), 1 + psi / (n psi + 1)) - log N(t; 0, 1 + psi)
          = c e t - c e^2 n psi / (2 (n psi + 1)) - c t^2 psi / (2 (psi + 1)) + constant,
    with c = n psi / ((n + 1) psi + 1). Each side takes half of the constant, and the calibration
    is folded into every term.
    """

    psi: Floats | None
    calibration: Calibration = UNCHANGED

    @classmethod
    def of(cls, model: Model) -> Self:
        psi = None if model.is_cosine else model.plda.psi[: model.plda.rank]
        return cls(psi, model.calibration or UNCHANGED)

    @property
    def is_plain_cosine(self) -> bool:
        """Whether the score is just z . z', with no weights and no q."""
        return self.psi is None and self.calibration == UNCHANGED

    def factors(self, z: Floats, dtype: DTypeLike = np.float64) -> Factors:
        """With one vector a side."""
        u, q = z * np.sqrt(self.cross_weights()), self.enrol_term(z)
        return Factors(u.astype(dtype, copy=False), q.astype(dtype, copy=False))

    def cross_weights(self, count: int = 1) -> Floats:
        """c, the weight of e t in each dimension."""
        if self.psi is None:
            return np.array([self.calibration.scale])
        return self.calibration.scale * count * self.psi / ((count + 1) * self.psi + 1)

    def enrol_term(self, z: Floats, count: int = 1) -> Floats:
        """q of enrolment means of `count` vectors."""
        return self._quadratic_term(z, count, count)

    def test_term(self, z: Floats, count: int = 1) -> Floats:
        """q of test vectors, against enrolment means of `count` vectors."""
        return self._quadratic_term(z, count, 1)

    def _quadratic_term(self, z: Floats, count: int, own_count: int) -> Floats:
        psi = self.psi
        if psi is None:
            return np.full(len(z), 0.5 * self.calibration.offset)
        constant = 0.5 * np.sum(np.log1p(psi) - np.log1p(psi / (count * psi + 1)))
        weights = self.cross_weights(count) * own_count * psi / (own_count * psi + 1)
        term: Floats = 0.5 * (self.calibration(constant) - np.square(z) @ weights.astype(z.dtype))
        return term
