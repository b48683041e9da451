"""Trials, keys and scores from text lists or from matrices, and joining scores to trials by id.

`columns` names columns of text tables, as `--columns` does: `[{"score": "llr", "enrol": "2"}]`.
An entry with a score is for the scores, one with a label for the key, and any other for both.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, numbered
from daadapt.errors import DaadaptError
from daadapt.io.hdf5.trials import is_hdf5_file, read_hdf5_trials
from daadapt.io.ids import ABSENT, positions, rows_of, samples, spelling_hint
from daadapt.io.matrices import ScoreMatrix, is_matrix_file, read_matrices
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import parse_source
from daadapt.io.text.lines import write_table
from daadapt.io.text.roles import Naming
from daadapt.io.text.trial_lists import Listed, read_list, trial_lines
from daadapt.io.text.trial_lists import Trials as Trials
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)


def read_trials(name: Name, columns: Sequence[Naming] = ()) -> Trials:
    """The trials of a trial list, a key or a score list."""
    return _read(name, (), columns).trials


def read_key(name: Name, columns: Sequence[Naming] = ()) -> tuple[Trials, Bools]:
    """The trials, and whether each is a target."""
    trials, _, is_target = _read(name, ["label"], columns)
    if is_target is None:
        raise DaadaptError(f"{name} marks no non-target trials, so it is not a key; give the key")
    return trials, is_target


def read_scores(name: Name, columns: Sequence[Naming] = ()) -> tuple[Trials, Floats]:
    """The trials and their scores, all finite. A matrix is read row by row."""
    source = parse_source(name).kept()
    if is_matrix_file(source):
        _refuse_columns(name, columns, "score")
        matrix = next(read_matrices(source))
        return Trials.all_pairs(*matrix.axes), np.concatenate(list(matrix.blocks())).ravel()
    trials, scores, _ = _read(source, ["score"], columns)
    if scores is None:
        raise DaadaptError(f"{source} holds no scores; check the order of the arguments")
    return trials, scores


def write_trial_list(name: Name, trials: Trials, is_target: Bools | None = None) -> None:
    write_table(name, trial_lines(trials, is_target=is_target))


def write_scores(name: Name, trials: Trials, scores: Floats) -> None:
    write_table(name, trial_lines(trials, scores))


def read_scored_key(
    scores_name: Name, key_name: Name, columns: Sequence[Naming] = ()
) -> tuple[Trials, Floats, Bools]:
    """The key's trials, in its order, with their scores and labels. Both classes must occur."""
    if _is_one_table(scores_name, key_name):
        trials, scores, is_target = _read(key_name, ["label", "score"], columns)
        assert scores is not None
        assert is_target is not None
    else:
        trials, is_target = read_key(key_name, columns)
        scores = scores_for(trials, scores_name, key_name, columns)
    if is_target.all() or not is_target.any():
        raise DaadaptError(
            f"{key_name} has only {'target' if is_target[0] else 'non-target'} trials; give a key "
            "with both kinds"
        )
    return trials, scores, is_target


def scores_for(
    trials: Trials, scores_name: Name, trials_name: Name, columns: Sequence[Naming] = ()
) -> Floats:
    """The score of each trial, found by its ids. Scores of other trials are passed over."""
    trials.require_ids(trials_name)
    source = parse_source(scores_name).kept()
    if is_matrix_file(source):
        _refuse_columns(source, columns, "score")
        matrix = next(read_matrices(source))
        return _pick_from_matrix(trials, matrix, str(trials_name))
    scored, scores = read_scores(source, columns)
    scored.require_ids(source)
    rows = _find(trials, scored)
    if len(unscored := np.flatnonzero(rows == ABSENT)):
        advice = spelling_hint(
            trials.describe(unscored[0]).split(),
            scored.enrol_ids + scored.test_ids,
            trials_name,
            source,
        )
        swapped = Trials(trials.test_ids, trials.enrol_ids, trials.test, trials.enrol)
        if (_find(swapped.pairs(unscored), scored) != ABSENT).all():
            advice = "They are scored with enrolment and test swapped; name those with --columns"
        raise DaadaptError(
            f"{len(unscored)} of the {len(trials)} trials in {trials_name} have no score in "
            f"{source}: {samples(map(trials.describe, unscored))}. Its {len(scored)} trials look "
            f"like {samples(map(scored.describe, range(len(scored))))}. "
            + (advice or "Score every trial, or remove it from the key")
        )
    if len(scored) > len(trials):
        log.info("%s scores %d trials; using the key's %d", source, len(scored), len(trials))
    return scores.take(rows).astype(np.float64, copy=False)


def _is_one_table(scores_name: Name, key_name: Name) -> bool:
    paths = parse_source(scores_name).name, parse_source(key_name).name
    is_same = paths[0] == paths[1]
    with suppress(OSError):  # a pipe has no path
        is_same = os.path.samefile(*paths)
    return is_same and not is_hdf5_file(key_name)


def _read(name: Name, wanted: Sequence[str], columns: Sequence[Naming]) -> Listed:
    if is_hdf5_file(name):
        _refuse_columns(name, columns, *wanted or ("enrol", "test", "side", "label", "score"))
        return read_hdf5_trials(name)
    # A naming with a score and no label describes the scores' table, and not the key's.
    other = {"label": "score", "score": "label"}[wanted[0]] if len(wanted) == 1 else None
    own = [one for one in columns if other not in one or {"label", "score"} <= one.keys()]
    return read_list(
        name, wanted, {role: one[role] for one in own for role in one if role != other}
    )


def _refuse_columns(name: Name, columns: Sequence[Naming], *roles: str) -> None:
    if any(role in one for one in columns for role in roles):
        raise DaadaptError(f"--columns does not apply to {name}, which is not a text table")


def _pick_from_matrix(trials: Trials, matrix: ScoreMatrix, trials_name: str) -> Floats:
    """Holds one block of the matrix at a time."""
    row_ids, column_ids = matrix.axes
    rows = rows_of(trials.enrol_ids, row_ids, trials_name, f"the rows of {matrix.name}")
    columns = rows_of(trials.test_ids, column_ids, trials_name, f"the columns of {matrix.name}")
    sorted_rows, order = _sorted_with_order(rows[trials.enrol])
    scores = np.empty(len(trials))
    for place, block in numbered(matrix.blocks()):
        inside = slice(*np.searchsorted(sorted_rows, [place.start, place.stop]))
        picked = order[inside]
        scores[picked] = block[sorted_rows[inside] - place.start, columns[trials.test[picked]]]
    return scores


def _find(wanted: Trials, available: Trials) -> Ints:
    """The row of each wanted trial among the available ones, or ABSENT."""
    # A number for each pair of ids. Index 0 stands for an unavailable id, and matches nothing.
    stride = len(available.test_ids) + 1
    enrol = (positions(wanted.enrol_ids, available.enrol_ids) + 1) * stride
    test = positions(wanted.test_ids, available.test_ids) + 1
    wanted_pairs: Ints = enrol.take(wanted.enrol) + test.take(wanted.test)
    pairs: Ints = available.enrol.astype(np.int64) * stride + available.test + (stride + 1)
    if np.array_equal(wanted_pairs, pairs):
        return np.arange(len(pairs))
    # Searching in sorted order walks through memory once.
    (wanted_pairs, wanted_order), (pairs, order) = parallel_map(
        _sorted_with_order, [wanted_pairs, pairs]
    )
    nearest = np.searchsorted(pairs[:-1], wanted_pairs)
    rows = np.empty(len(wanted), np.int64)
    rows[wanted_order] = np.where(pairs.take(nearest) == wanted_pairs, order.take(nearest), ABSENT)
    return rows


def _sorted_with_order(numbers: Ints) -> tuple[Ints, Ints]:
    """Non-negative int64 numbers in order, and where each came from."""
    index_bits = len(numbers).bit_length()
    if int(numbers.max()).bit_length() + index_bits > 63:
        order = np.argsort(numbers)
        return numbers[order], order
    # With its index in each number's low bits, a plain sort will do, at thrice argsort's speed.
    tagged = numbers << index_bits | np.arange(len(numbers))
    tagged.sort()
    return tagged >> index_bits, tagged & ((1 << index_bits) - 1)
