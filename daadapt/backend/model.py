"""The PLDA parameters, and the whole back end that is built around them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, Self

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks
from daadapt.backend.affine import Calibration
from daadapt.backend.pool_record import PoolRecord
from daadapt.backend.preprocessing import (
    Chain,
    JoinGroups,
    LengthNormalise,
    Project,
    Subtract,
    apply_chain,
)
from daadapt.errors import DaadaptError
from daadapt.linalg import diagonalise, from_axes


@dataclass(frozen=True, eq=False)
class Plda:
    """x = mean + speaker + noise, speaker ~ N(0, between_cov), noise ~ N(0, within_cov).

    It is held diagonalised, as in Kaldi: z = transform (x - mean) has within-speaker covariance I
    and between-speaker covariance diag(psi), psi descending.
    """

    mean: Floats
    transform: Floats
    psi: Floats

    @classmethod
    def isotropic(cls, dim: int) -> Self:
        """Unit variance in every direction, half of it the speaker's."""
        return cls(np.zeros(dim), np.sqrt(2) * np.eye(dim), np.ones(dim))

    @classmethod
    def from_covariances(cls, mean: Floats, between_cov: Floats, within_cov: Floats) -> Self:
        transform, psi = diagonalise(within_cov, between_cov)
        # Exact zeros, so that a low-rank model keeps its rank.
        return cls(mean, transform, np.where(psi > 1e-12 * max(psi[0], 0), psi, 0.0))

    def with_diagonal_space_covariances(self, between_cov: Floats, within_cov: Floats) -> Self:
        """The model with new covariances, given as covariances of z rather than of x."""
        inner = self.from_covariances(self.mean, between_cov, within_cov)
        return replace(inner, transform=inner.transform @ self.transform)

    @property
    def dim(self) -> int:
        return len(self.mean)

    @property
    def rank(self) -> int:
        """The dimension of the speaker subspace."""
        return int(np.count_nonzero(self.psi))

    @cached_property
    def _axes(self) -> Floats:
        return np.linalg.inv(self.transform)

    @cached_property
    def between_cov(self) -> Floats:
        return from_axes(self._axes, self.psi)

    @cached_property
    def within_cov(self) -> Floats:
        cov: Floats = self._axes @ self._axes.T
        return cov

    @cached_property
    def whitener(self) -> Floats:
        """The map after which the total covariance is I."""
        whitener: Floats = self.transform / np.sqrt(1 + self.psi)[:, None]
        return whitener

    @property
    def total_cov(self) -> Floats:
        return self.between_cov + self.within_cov


class ScoringMode(StrEnum):
    """What happens to the diagonalised vector z before the likelihood ratio is taken."""

    TEXTBOOK = "textbook"  # nothing; Kaldi's --normalize-length=false
    KALDI = "kaldi"  # scaled to its expected Mahalanobis length; Kaldi's default
    KALDI_SIMPLE = "kaldi-simple"  # scaled to length sqrt(dim); --simple-length-normalization
    LENGTHEN = "lengthen"  # as KALDI if it is shorter than expected, and else as it is
    COSINE = "cosine"  # no likelihood ratio: the cosine of the preprocessed vectors


@dataclass(frozen=True, eq=False)
class Model:
    """A back end that scores raw vectors: preprocessing, then a PLDA in the chain's output space.

    `notes` tells people how the model was made, in values that JSON can hold. No result depends
    on it.
    """

    plda: Plda
    chain: Chain = ()
    scoring: ScoringMode = ScoringMode.TEXTBOOK
    notes: Mapping[str, Any] = field(default_factory=dict)
    shrinkage: float = 0.0  # how far training pulled the covariances toward a multiple of I
    calibration: Calibration | None = None  # applied to every score
    # From a false-accept rate to the score above which that share of impostors lies.
    thresholds: Mapping[float, float] = field(default_factory=dict)
    counts_enrolment: bool = False  # the mean of n enrolment vectors counts as n, not as one
    averages_enrolment: bool = False  # despite its thresholds, as Kaldi and earlier releases do
    pool: PoolRecord | None = None  # of the pool that the default `adapt` fitted it to
    # `dataclasses.replace` copies this, which shows what came from a model with another PLDA.
    _as_made: tuple[Plda, object, object] | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        """A calibration and thresholds belong to one PLDA, and do not outlive its replacement."""
        if self._as_made and self._as_made[0] is not self.plda:
            _, calibration, thresholds = self._as_made
            if self.calibration is calibration:
                object.__setattr__(self, "calibration", None)
            if self.thresholds is thresholds:
                object.__setattr__(self, "thresholds", {})
        object.__setattr__(self, "_as_made", (self.plda, self.calibration, self.thresholds))

    @classmethod
    def cosine(cls, mean: Floats | None = None) -> Self:
        """Cosine scoring around `mean`. Without one, it takes vectors of any dimension."""
        if mean is None:
            return cls(Plda.isotropic(0), scoring=ScoringMode.COSINE)
        return cls(Plda.isotropic(len(mean)), (Subtract(mean),), ScoringMode.COSINE)

    @property
    def is_cosine(self) -> bool:
        return self.scoring is ScoringMode.COSINE

    @property
    def is_calibrated(self) -> bool:
        """Whether the calibration was learned on the domain that the model was last fitted to."""
        return self.calibration is not None and bool(self.thresholds)

    @property
    def is_isotropic(self) -> bool:
        """Whether it began as cosine, or as a PLDA that was shrunk all the way to it."""
        return self.shrinkage == 1

    @property
    def knows_no_domain(self) -> bool:
        return self.is_isotropic and not self.is_adapted

    @property
    def enrols_exactly(self) -> bool:
        """Whether several enrolment vectors get their joint LLR by default.

        Scored as one vector, their mean passes the thresholds more often than those promise.
        """
        return bool(self.thresholds) and not (self.averages_enrolment or self.is_cosine)

    @property
    def is_adapted(self) -> bool:
        return self.pool is not None

    def uncalibrated(self) -> Self:
        return replace(self, calibration=None, thresholds={}, averages_enrolment=False)

    def linear(self) -> Self:
        """The model without the step that other toolkits lack. It keeps two groups apart."""
        steps = tuple(step for step in self.chain if not isinstance(step, JoinGroups))
        return self if len(steps) == len(self.chain) else replace(self.uncalibrated(), chain=steps)

    def as_plda(self, dim: int) -> Self:
        """The model itself or, for cosine, the PLDA that ranks trials as it does."""
        if not self.is_cosine:
            return self
        chain = (*(self.chain or [Subtract(np.zeros(dim))]), LengthNormalise(dim**0.5))
        return type(self)(Plda.isotropic(dim), chain, ScoringMode.KALDI, shrinkage=1.0)

    def summary(self) -> list[str]:
        """What `adapt` found and did, in plain sentences."""
        match self.notes:
            case {"adaptation": {"summary": list(lines)}}:
                return [str(line) for line in lines]
        return []

    @property
    def input_dim(self) -> int:
        """0 if any dimension will do."""
        for step in self.chain:
            if isinstance(step, Subtract):
                return len(step.mean)
            if isinstance(step, Project):
                return int(step.matrix.shape[1])
        return self.plda.dim

    def preprocess(self, vectors: Floats) -> Floats:
        """Raw vectors in the PLDA's space."""
        self._check_dimension(vectors)
        return apply_chain(self.chain, vectors)

    def check_like_pool(self, vectors: Floats) -> bool:
        """Whether raw vectors are about as long as the pool's, where that matters. Warns if not."""
        normalises_first = bool(self.chain) and isinstance(self.chain[0], LengthNormalise)
        return not self.pool or normalises_first or self.pool.check_lengths(vectors)

    def recentred(self, vectors: Floats, weight: float = 1.0, rows: Ints | None = None) -> Self:
        """The model with its chain's first mean moved to the mean of these raw vectors, or rows.

        It goes `weight` of the way. A Kaldi model has no chain, so it is returned as it is.
        """
        self._check_dimension(vectors)
        for index, step in enumerate(self.chain):
            if isinstance(step, Subtract):
                before, after = self.chain[:index], self.chain[index + 1 :]
                chosen = np.arange(len(vectors)) if rows is None else rows
                parts = (vectors[chosen[part]] for part in blocks(len(chosen), ROWS_PER_BLOCK))
                mean = sum(apply_chain(before, part).sum(axis=0) for part in parts) / len(chosen)
                centre = Subtract(weight * mean + (1 - weight) * step.mean)
                return replace(self, chain=(*before, centre, *after))
        return self

    def with_kaldi_rescaling(self, normalise: bool | None, simple: bool | None) -> Self:
        """The model as Kaldi would score it with these two options: without its calibration."""
        if normalise is None and simple is None:
            return self
        if self.is_cosine:
            raise DaadaptError("Kaldi's length normalisation options do not apply to cosine")
        if normalise is None:
            normalise = bool(simple) or self.scoring is not ScoringMode.TEXTBOOK
        if simple is None:
            simple = self.scoring is ScoringMode.KALDI_SIMPLE
        rescaling = ScoringMode.KALDI_SIMPLE if simple else ScoringMode.KALDI
        mode = rescaling if normalise else ScoringMode.TEXTBOOK
        return replace(self.uncalibrated(), scoring=mode)

    def _check_dimension(self, vectors: Floats) -> None:
        if self.input_dim not in (0, vectors.shape[1]):
            raise DaadaptError(
                f"the vectors have {vectors.shape[1]} dimensions but the model takes "
                f"{self.input_dim}; use vectors from the extractor that the model was trained on"
            )
