"""What an adapted model remembers of its pool, to tell when other vectors were prepared otherwise.

The mean that the model subtracts is wrong if only one of the two sets was centred, or scaled.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError

if TYPE_CHECKING:
    from daadapt.backend.model import Model

FEWEST_VECTORS = 20
# The mean of n vectors holds at least about 1/n of their energy, unless it has been taken off.
BELOW_CHANCE = 0.01
HARMFUL_SHARE = 0.05  # a smaller offset moves the EER by a few per cent at most
# Of the lengths. Averaging an enrolment shortens a vector by up to a half.
LENGTH_RATIOS = (0.4, 1.8)


@dataclass(frozen=True, eq=False)
class PoolRecord:
    energy: float  # the raw vectors' mean squared length
    mean_share: float  # how much of that lies in their mean; 0 if they had been centred
    cov: Floats | None = None  # in the PLDA's space, if the covariances were adapted to it

    @classmethod
    def of(cls, model: Model, vectors: Floats) -> Self:
        """Of the raw vectors to which `model` has been adapted."""
        return cls(*_energy_and_mean_share(vectors))

    @property
    def variance(self) -> float:
        """The raw vectors' mean squared distance from their mean."""
        return self.energy * (1 - self.mean_share)

    def is_of(self, vectors: Floats) -> bool:
        """Whether these are the very vectors of the pool."""
        own = self.energy, self.mean_share
        return bool(np.allclose(own, _energy_and_mean_share(vectors), atol=0))

    def check(self, vectors: Floats, minds_scale: bool) -> None:
        """Refuses raw vectors that were centred or, if the model minds, scaled unlike the pool."""
        if len(vectors) < FEWEST_VECTORS or 0 < self.mean_share < HARMFUL_SHARE:
            return
        energy, share = _energy_and_mean_share(vectors)
        remedy = "prepare both alike, best as the extractor gave them, and adapt again if need be"
        ratio = np.sqrt(energy / self.energy)
        if minds_scale and self.mean_share and not LENGTH_RATIOS[0] < ratio < LENGTH_RATIOS[1]:
            raise DaadaptError(
                f"these vectors are {ratio:.3g} times as long as those that the model was adapted "
                f"to, so one set was scaled or length-normalised; {remedy}"
            )
        if self.mean_share and not share:
            raise DaadaptError(
                "these vectors have had their mean subtracted, but the pool that the model was "
                f"adapted to had not; {remedy}"
            )
        # One speaker's vectors have a large mean too, but it does not add to their length.
        if (
            not self.mean_share
            and share > HARMFUL_SHARE
            and energy > self.energy * (1 + 0.7 * share)
        ):
            raise DaadaptError(
                "the pool that the model was adapted to had had its mean subtracted, but these "
                f"vectors have not; {remedy}"
            )


def _energy_and_mean_share(vectors: Floats) -> tuple[float, float]:
    energy = float(np.vecdot(vectors, vectors).mean(dtype=np.float64))
    share = float(np.square(vectors.mean(axis=0, dtype=np.float64)).sum()) / energy
    return energy, share if share * len(vectors) > BELOW_CHANCE else 0.0
