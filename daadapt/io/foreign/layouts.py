"""Writing SIDEKIT's and Hyperion's HDF5 layouts, and lists of trials as masked matrices."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Bools, Floats
from daadapt.calibration.origin import Origin
from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.files import ORIGIN
from daadapt.io.hdf5.trials import AXES, SCORE_MASK, SCORES, TRIAL_MASK
from daadapt.io.matrices import write_matrix
from daadapt.io.streams.specifiers import Target
from daadapt.io.text.trial_lists import Trials
from daadapt.io.vectors import Vectors

LAYOUTS = ("sidekit", "hyperion")
MOST_PAIRS = 500_000_000  # a matrix made from a list is held in memory


def write_sidekit_vectors(name: str, vectors: Vectors) -> None:
    """A StatServer in which each vector is its own model."""
    ids, whole = hdf5.encode_strings(vectors.ids), np.full(len(vectors), -1, np.int32)
    datasets = {"modelset": ids, "segset": ids, "start": whole, "stop": whole}
    datasets["stat0"] = np.ones((len(vectors), 1), np.float32)
    shape = len(vectors), vectors.values.shape[1]
    hdf5.write_hdf5(
        name, None, datasets, hdf5.StreamedMatrix("stat1", shape, np.float32, [vectors.values])
    )


def write_hyperion_vectors(name: str, vectors: Vectors) -> None:
    """A dataset for each vector, named by its id; a slash in the id makes a group."""
    known = set(vectors.ids)
    for key in vectors.ids:
        parts = key.split("/")
        groups = accumulate(parts[:-1], lambda group, part: f"{group}/{part}")
        if "" in parts or "." in parts or known.intersection(groups):
            raise DaadaptError(f"the id {key!r} cannot name an HDF5 dataset; use --format hdf5")
    values = vectors.values.astype(np.float32)
    hdf5.write_hdf5(name, None, dict(zip(vectors.ids, values, strict=True)))


VECTOR_WRITERS = {"sidekit": write_sidekit_vectors, "hyperion": write_hyperion_vectors}


def write_trial_mask(
    name: str, trials: Trials, is_target: Bools | None, layout: str | None
) -> None:
    """A key (1 or -1) or an index (1), in Hyperion's layout unless SIDEKIT's is asked for."""
    mask = _spread(trials, 1 if is_target is None else np.where(is_target, 1, -1), np.int8)
    axes = _axes(trials, layout if layout == "sidekit" else "hyperion")
    hdf5.write_hdf5(name, None, {**axes, TRIAL_MASK: mask})


def write_score_matrix(
    target: Target, trials: Trials, scores: Floats, layout: str | None, origin: Origin | None = None
) -> None:
    """In HDF5, a mask says which pairs have a score. An archive must have them all."""
    if np.abs(scores).max() > np.finfo(np.float32).max:
        raise DaadaptError(f"a score is too large for the float32 matrix of {target.name}")
    matrix, mask = _spread(trials, scores, np.float32), _spread(trials, 1, np.int8)
    is_foreign = layout in LAYOUTS
    if mask.all() and not is_foreign:
        write_matrix(target, trials.enrol_ids, trials.test_ids, [matrix], origin)
    elif target.hdf5:
        datasets = {**_axes(trials, layout or "hdf5"), SCORE_MASK: mask}
        if origin and not is_foreign:
            datasets[ORIGIN] = hdf5.encode_strings([origin.encode()])
        streamed = hdf5.StreamedMatrix(SCORES, matrix.shape, np.float32, [matrix])
        hdf5.write_hdf5(target.name, None if is_foreign else "scores", datasets, streamed)
    else:
        raise DaadaptError(
            f"only {np.count_nonzero(mask):,} of the {mask.size:,} pairs have a score, and an "
            f"archive cannot mark the rest; write HDF5 or a list instead of {target.name}"
        )


def _axes(trials: Trials, layout: str) -> dict[str, Any]:
    ids = map(hdf5.encode_strings, (trials.enrol_ids, trials.test_ids))
    return dict(zip(AXES[layout], ids, strict=True))


def _spread(trials: Trials, values: Any, dtype: DTypeLike) -> Any:
    shape = len(trials.enrol_ids), len(trials.test_ids)
    if shape[0] * shape[1] > MOST_PAIRS:
        raise DaadaptError(
            f"these trials would need a {shape[0]:,} x {shape[1]:,} matrix, past the limit of "
            f"{MOST_PAIRS:,} pairs; keep them as a list"
        )
    matrix = np.zeros(shape, dtype)
    matrix[trials.enrol, trials.test] = values
    return matrix
