"""All scores within a recording, after a PCA of its own, as Kaldi's ivector-plda-scoring-dense.

The directions in which one recording's segments vary most are those between its few speakers.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.factors import plda_factors
from daadapt.backend.model import Model, Plda
from daadapt.errors import DaadaptError
from daadapt.linalg import principal_axes
from daadapt.memory import require_memory
from daadapt.threads import parallel_map

WHOLE_ENERGY = 0.999 / 1.001  # Kaldi takes a target from here up for 1, and does no PCA


def scores_by_recording(
    model: Model, vectors: Floats, recordings: Ints, target_energy: float
) -> Iterator[Floats]:
    """For each recording, numbered from 0, the float32 scores among its raw vectors."""
    if recordings.min() < 0:
        raise DaadaptError(f"vector {recordings.argmin()} has no recording; leave it out")
    if not 0 <= target_energy <= 1:
        raise DaadaptError(f"the target energy must be from 0 to 1, not {target_energy}")
    if model.is_cosine and target_energy < WHOLE_ENERGY:
        raise DaadaptError("the PCA of a recording needs a PLDA; give cosine a target energy of 1")
    sizes = np.bincount(recordings)
    most = int(sizes.max())
    require_memory(12 * most**2, f"a recording of {most:,} segments", "use cluster-ahc --model")
    members = np.split(np.argsort(recordings, kind="stable"), np.cumsum(sizes)[:-1])
    return parallel_map(lambda rows: _scores(model, vectors[rows], target_energy), members)


def _scores(model: Model, vectors: Floats, target_energy: float) -> Floats:
    if target_energy < WHOLE_ENERGY:
        model, vectors = _after_pca(model, vectors, target_energy)
    factors = plda_factors(model, vectors)
    return factors.scores(factors).astype(np.float32)


def _after_pca(model: Model, vectors: Floats, target_energy: float) -> tuple[Model, Floats]:
    """The model and the vectors on the recording's main axes. No calibration holds there."""
    vectors, plda = model.preprocess(vectors), model.plda
    model = replace(model.uncalibrated(), chain=())
    if (vectors == vectors[0]).all():  # as in a recording of one segment
        return model, vectors
    centred = vectors - vectors.mean(axis=0)
    variances, axes = principal_axes(centred.T @ centred)
    shares = np.cumsum(variances) / variances.sum()
    fewest = np.count_nonzero(shares <= target_energy) + 1
    axes = axes[:, : fewest + 1]  # Kaldi keeps one axis more than it takes to pass the target
    reduced = Plda.from_covariances(
        plda.mean @ axes, axes.T @ plda.between_cov @ axes, axes.T @ plda.within_cov @ axes
    )
    return replace(model, plda=reduced), vectors @ axes
