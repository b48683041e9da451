"""What an adapted model remembers of its pool, to tell it from other sets of vectors."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from daadapt.arrays import Floats

if TYPE_CHECKING:
    from daadapt.backend.model import Model

log = logging.getLogger(__name__)

FEWEST_VECTORS = 20
# The mean of n vectors holds at least about 1/n of their energy, unless it has been taken off.
BELOW_CHANCE = 0.01
MOST_LENGTH_RATIO = 2.5  # averaging a speaker's vectors may halve their length


@dataclass(frozen=True, eq=False)
class PoolRecord:
    energy: float  # the raw vectors' mean squared length
    mean_share: float  # how much of that lies in their mean; 0 if they had been centred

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

    def check_lengths(self, vectors: Floats) -> bool:
        """Whether most of these raw vectors are about as long as the pool's. Warns if not."""
        ratio = np.sqrt(np.median(np.vecdot(vectors, vectors)) / self.energy)
        if len(vectors) < FEWEST_VECTORS or 1 / MOST_LENGTH_RATIO < ratio < MOST_LENGTH_RATIO:
            return True
        log.warning(
            "these vectors are far %s than the model's pool, so they were scaled otherwise or are "
            "junk; run `daadapt check` on them before you trust a threshold",
            "shorter" if ratio < 1 else "longer",
        )
        return False


def _energy_and_mean_share(vectors: Floats) -> tuple[float, float]:
    energy = float(np.vecdot(vectors, vectors).mean(dtype=np.float64))
    share = float(np.square(vectors.mean(axis=0, dtype=np.float64)).sum()) / energy
    return energy, share if share * len(vectors) > BELOW_CHANCE else 0.0
