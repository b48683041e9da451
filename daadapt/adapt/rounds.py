"""When the automatic method stops repeating clustering and adaptation."""

import logging
import math

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Plda

log = logging.getLogger(__name__)

SETTLED = 0.05


class Rounds:
    """Follows each round's estimate of within_cov.

    The first rounds correct the mismatch, in large steps that shrink quickly. What follows is a
    slow drift, in which the clusters and the model confirm each other's errors. So it is time to
    stop once a step is small beside the estimate's own sampling error, or no longer shrinks.
    """

    def __init__(self) -> None:
        self._within_cov: Floats | None = None
        self._step = math.inf

    def is_last(self, plda: Plda, within_cov: Floats, degrees_of_freedom: int) -> bool:
        """Given the model that a round clustered with, and the estimate that it led to."""
        previous, self._within_cov = self._within_cov, within_cov
        if previous is None:
            return False
        change = plda.transform @ (within_cov - previous) @ plda.transform.T
        step = float(np.mean(change**2)) * degrees_of_freedom
        log.debug("within_cov moved by %.3f of its sampling variance", step)
        previous_step, self._step = self._step, step
        return not SETTLED < step < previous_step
