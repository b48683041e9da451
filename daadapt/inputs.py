"""What the library accepts from a caller, as checked arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.options import Given, check_whole

type Names = Iterable[Hashable]

LONGEST_VECTOR = 1e18  # its square, like that of its inverse, still fits in float32


def as_vectors(vectors: ArrayLike, name: str = "the vectors") -> Floats:
    """A (vectors, dimension) array of float32 or float64. A single vector becomes one row."""
    array = _as_array(vectors, name)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2) or not array.size:
        raise DaadaptError(
            f"{name} must be numbers with the shape (vectors, dimension), not {array.dtype} with "
            f"the shape {array.shape}"
        )
    dtype = np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64
    rows: Floats = np.atleast_2d(array).astype(dtype, copy=False)
    if found := unusable_row(rows):
        raise DaadaptError(f"row {found[0]} of {name} {found[1]}; leave it out")
    return rows


def as_cohort(cohort: ArrayLike | None, top: int | None) -> Floats | None:
    """The vectors for S-norm, if any, of which each side uses its `top` highest scores."""
    Given.of(cohort=cohort, cohort_top=top).only_with("cohort", "cohort_top")
    check_whole("cohort_top", top, 2)
    return None if cohort is None else as_vectors(cohort, "the cohort")


def as_covariance(matrix: ArrayLike, mean: Floats, name: str, is_definite: bool = False) -> Floats:
    """A symmetric, positive semi-definite matrix that suits `mean`, in float64."""
    cov = as_numbers(matrix, f"the values of {name}").astype(np.float64)
    if mean.ndim != 1 or not mean.size or cov.shape != 2 * mean.shape:
        raise DaadaptError(
            f"the mean must have the shape (D,) and {name} (D, D), not {mean.shape} and {cov.shape}"
        )
    rounding, least = 1e-6 * np.abs(cov).max(), np.linalg.eigvalsh(cov)[0]
    if not rounding or np.abs(cov - cov.T).max() > rounding or least < -rounding:
        raise DaadaptError(f"{name} must be symmetric, not zero, and have no negative eigenvalue")
    if is_definite and least < 1e-6 * rounding:
        raise DaadaptError(f"{name} is singular; add a little to its diagonal")
    return cov


def unusable_row(rows: Floats) -> tuple[int, str] | None:
    """The first row that cannot be an embedding, and its fault."""
    with np.errstate(all="ignore"):
        squares = np.vecdot(rows, rows)
        usable = (squares > LONGEST_VECTOR**-2) & (squares < LONGEST_VECTOR**2)
    if usable.all():
        return None
    index = int(np.argmin(usable))
    if not np.isfinite(rows[index]).all():
        return index, "holds NaN or infinity"
    if not rows[index].any():
        return index, "is all zeros"
    return index, f"has a length outside {1 / LONGEST_VECTOR:g} to {LONGEST_VECTOR:g}"


def as_labels(names: Names, count: int | None = None, what: str = "speakers") -> Ints:
    """A number from 0 for each name, in order of first appearance; -1 for None, NaN and -1."""
    return _numbered(names, count, what)[0]


def as_enrolled(speakers: Names | None, count: int) -> tuple[Ints, Sequence[Hashable]]:
    """Each enrolment vector's speaker from 0, and their names: without any, the row numbers."""
    if speakers is None:
        return np.arange(count), range(count)
    labels, names = _numbered(speakers, count, "speakers")
    if labels.min() < 0:
        raise DaadaptError(f"enrolment vector {labels.argmin()} has no speaker; leave it out")
    return labels, names


def _numbered(names: Names, count: int | None, what: str) -> tuple[Ints, list[Hashable]]:
    if isinstance(names, Mapping):
        raise DaadaptError(f"{what} must be listed in the order of the vectors, not as a mapping")
    try:
        listed = (names.tolist() if hasattr(names, "tolist") else list(names))[:]
        numbers: dict[Hashable, int] = {}
        labels = [
            -1 if name in (None, -1) or name != name else numbers.setdefault(name, len(numbers))
            for name in listed
        ]
    except (TypeError, ValueError) as error:
        raise DaadaptError(f"{what} must be one hashable value a vector ({error})") from error
    if count is not None and len(labels) != count:
        raise DaadaptError(f"there are {count} vectors but {len(labels)} {what}; give one each")
    return np.array(labels, np.intp), list(numbers)


def as_integers(values: ArrayLike, name: str, least: int, most: float = np.inf) -> Ints:
    """A list of whole numbers within these limits."""
    array = _as_array(values, name)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
        raise DaadaptError(f"{name} must be a list of whole numbers")
    if array.min() < least or array.max() > most:
        raise DaadaptError(f"{name} must lie from {least} to {most}")
    return array.astype(np.intp, copy=False)


def as_numbers(scores: ArrayLike, name: str = "the scores") -> Floats:
    """Finite numbers, in any shape."""
    array = _as_array(scores, name)
    if array.dtype.kind not in "fiu":
        raise DaadaptError(f"{name} must be numbers, not {array.dtype}")
    if not (is_finite := np.isfinite(array)).all():
        raise DaadaptError(f"{name} hold NaN or infinity at place {is_finite.argmin()}")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def as_scores(scores: ArrayLike, count: int, name: str = "the scores") -> Floats:
    """One finite number for each of `count` trials."""
    array = as_numbers(scores, name)
    if array.shape != (count,):
        raise DaadaptError(f"{name} must have the shape ({count},), one a trial, not {array.shape}")
    return array


def as_key(is_target: ArrayLike) -> Bools:
    """Whether each trial is a target."""
    array = _as_array(is_target, "is_target")
    if array.ndim != 1 or not (array.dtype == bool or np.isin(array, (0, 1)).all()):
        raise DaadaptError("is_target must be True or False, or 1 or 0, for each trial")
    return array.astype(bool, copy=False)


def _as_array(values: ArrayLike, name: str) -> np.ndarray[Any, Any]:
    try:
        return np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DaadaptError(f"cannot make an array of {name}: {error}") from error
