"""Keys and scores as HDF5 matrices of models by tests: ours, Hyperion's and SIDEKIT's."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Bools
from daadapt.errors import DaadaptError
from daadapt.io.hdf5.files import Hdf5Reader, encode_strings, open_if_hdf5, read_hdf5, write_hdf5
from daadapt.io.ids import check_distinct
from daadapt.io.streams.files import Name
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import parse_source
from daadapt.io.text.trial_lists import Listed, Trials

ROW_IDS, COLUMN_IDS, SCORES = "row_ids", "column_ids", "scores"
SCORE_MASK, TRIAL_MASK = "score_mask", "trial_mask"
MOST_PAIRS = 500_000_000  # a matrix made from a list is held in memory

# The datasets of the rows' and the columns' ids. Hyperion's are those of BOSARIS.
AXES = {
    "hdf5": (ROW_IDS, COLUMN_IDS),
    "hyperion": ("ID/row_ids", "ID/column_ids"),
    "sidekit": ("modelset", "segset"),
    "dca-plda": ("enroll_ids", "test_ids"),
}


def is_hdf5_file(specifier: Name) -> bool:
    """Whether this is HDF5. A pipe counts only as `parse_source(name).kept()`."""
    with open_if_hdf5(specifier) as reader:
        return reader is not None


def read_hdf5_trials(specifier: Name) -> Listed:
    """The trials of an HDF5 key, index or score file. Ids that no trial uses are left out."""
    with scan(parse_source(specifier)) as scanner, read_hdf5(scanner) as reader:
        has_scores = reader.has(SCORES)
        row_ids, column_ids = read_axes(reader, SCORES if has_scores else TRIAL_MASK)
        mask_path = SCORE_MASK if has_scores else TRIAL_MASK
        if reader.has(mask_path):
            read_axes(reader, mask_path)
            mask = reader.dataset(mask_path, 2)[()]
        else:
            mask = np.ones((len(row_ids), len(column_ids)), np.int8)
        used = mask != 0
        marks = mask[used]
        if not marks.size or not (np.abs(marks) == 1).all():
            raise reader.error(f"{mask_path!r} must hold some trials, and only 1, -1 and 0")
        scores = reader.floats(SCORES, 2)[used] if has_scores else None
        # An index marks trials with 1; a key marks non-targets with -1.
        is_target = marks > 0 if not has_scores and (marks < 0).any() else None
        rows, columns = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
        enrol, test = np.nonzero(used[np.ix_(rows, columns)])
        enrol_ids, test_ids = [row_ids[i] for i in rows], [column_ids[i] for i in columns]
        if scores is not None and not np.isfinite(scores).all():
            bad = np.argmin(np.isfinite(scores))
            pair = f"{enrol_ids[enrol[bad]]!r} and {test_ids[test[bad]]!r}"
            raise reader.error(f"the score of {pair} is NaN or infinite")
    return Listed(Trials(enrol_ids, test_ids, enrol, test), scores, is_target)


def read_axes(reader: Hdf5Reader, path: str) -> tuple[list[str], list[str]]:
    """The ids of the rows and the columns of the matrix at `path`."""
    axes = next((paths for paths in AXES.values() if reader.has(*paths)), None)
    if reader.kind not in (None, "scores") or axes is None or not reader.has(path):
        wanted = "scores" if path == SCORES else "trials or scores"
        raise reader.error(f"this HDF5 file holds no {wanted}; see `daadapt info` for it")
    row_ids, column_ids = reader.ids(axes[0]), reader.ids(axes[1])
    shape = reader.dataset(path, 2).shape
    if shape != (len(row_ids), len(column_ids)) or 0 in shape:
        raise reader.error(
            f"{path!r} has the shape {shape}, for {len(row_ids):,} models and "
            f"{len(column_ids):,} tests; make the file again"
        )
    check_distinct(row_ids, reader.name)
    check_distinct(column_ids, reader.name)
    return row_ids, column_ids


def is_whole_matrix(reader: Hdf5Reader) -> bool:
    """Whether every pair has a score."""
    return not reader.has(SCORE_MASK) or all(rows.all() for rows in reader.row_blocks(SCORE_MASK))


def write_trial_mask(
    name: str, trials: Trials, is_target: Bools | None, layout: str | None
) -> None:
    """A key (1 or -1) or an index (1), in Hyperion's layout unless SIDEKIT's is asked for."""
    mask = as_matrix(trials, 1 if is_target is None else np.where(is_target, 1, -1), np.int8)
    axes = encode_axes(trials, layout if layout == "sidekit" else "hyperion")
    write_hdf5(name, None, {**axes, TRIAL_MASK: mask})


def encode_axes(trials: Trials, layout: str) -> dict[str, Any]:
    ids = map(encode_strings, (trials.enrol_ids, trials.test_ids))
    return dict(zip(AXES[layout], ids, strict=True))


def as_matrix(trials: Trials, values: Any, dtype: DTypeLike) -> Any:
    shape = len(trials.enrol_ids), len(trials.test_ids)
    if shape[0] * shape[1] > MOST_PAIRS:
        raise DaadaptError(
            f"these trials would need a {shape[0]:,} x {shape[1]:,} matrix, past the limit of "
            f"{MOST_PAIRS:,} pairs; keep them as a list"
        )
    matrix = np.zeros(shape, dtype)
    matrix[trials.enrol, trials.test] = values
    return matrix
