"""Checks that a peer and we computed the same thing. A disagreement ends the benchmark."""

import sys

import numpy as np
from numpy.typing import ArrayLike

from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.labels import read_two_labellings
from daadapt.io.models import read_model
from daadapt.io.trials import read_scores


def close(what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> None:
    """`tolerance` is the largest difference allowed, as a share of the largest value."""
    error = float(np.max(np.abs(np.subtract(ours, theirs))) / np.max(np.abs(theirs)))
    if not error <= tolerance:
        sys.exit(f"{what} differ from the peer's by {error:.1e}, more than {tolerance}")


def same_models(ours: str, theirs: str, tolerance: float = 1e-4) -> None:
    first, second = (read_model(name)[0].plda for name in (ours, theirs))
    covariances = [[plda.between_cov, plda.within_cov] for plda in (first, second)]
    close("covariances", covariances[0], covariances[1], tolerance)


def same_scores(ours: str, theirs: str) -> None:
    close("scores", read_scores(ours)[1], read_scores(theirs)[1], 1e-4)


def same_clusters(ours: str, theirs: str) -> None:
    index = adjusted_rand(*read_two_labellings(ours, theirs))
    if index < 0.999:
        sys.exit(f"{ours} and {theirs} agree only to an adjusted Rand index of {index}")
