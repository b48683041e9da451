"""Trial lists, keys and score lists as text, in the layouts that people have them in."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import SupportsIndex

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import create_table
from daadapt.io.text.columns import Column, Table, format_table, read_table
from daadapt.io.text.roles import (
    Head,
    Layout,
    find_layout,
    label_likeness,
    label_value,
    score_likeness,
)

log = logging.getLogger(__name__)

# A trial scored twice, in two blocks of a float32 product, differs by about this much.
_SAME_SCORE = 1e-4


@dataclass(frozen=True)
class Trials:
    """The distinct ids of each side, and for each trial an index into them.

    `conditions` holds a key's other columns, by heading or else by number from 1.
    """

    enrol_ids: list[str]
    test_ids: list[str]
    enrol: Ints
    test: Ints
    conditions: dict[str, Column] = field(default_factory=dict)

    @staticmethod
    def all_pairs(enrol_ids: list[str], test_ids: list[str]) -> "Trials":
        """A matrix's trials, row by row."""
        enrol, test = np.indices((len(enrol_ids), len(test_ids)), np.int32).reshape(2, -1)
        return Trials(enrol_ids, test_ids, enrol, test)

    def __len__(self) -> int:
        return len(self.enrol)

    def pairs(self, rows: slice | Ints | Bools) -> "Trials":
        """Some of the trials, without their conditions."""
        return Trials(self.enrol_ids, self.test_ids, self.enrol[rows], self.test[rows])

    def describe(self, trial: SupportsIndex) -> str:
        return f"{self.enrol_ids[self.enrol[trial]]} {self.test_ids[self.test[trial]]}"


def read_trial_list(name: Name) -> Trials:
    """The trials of a trial list, a key or a score list."""
    table = read_table(name)
    # Digits alone are ids here, unless they are all 0 or 1.
    first, _, *rest = (
        max(label, score if score > 1 else 0)
        for label, score in zip(_label_likeness(table), score_likeness(table.head), strict=True)
    )
    # Only whether the value comes before or after the ids matters, not which of several it is.
    likeness = [first, 0, max(rest, default=0)] + [0] * len(rest)
    return _trials(table, find_layout(table.head, "label", likeness))


def read_key_list(name: Name) -> tuple[Trials, Bools]:
    """The trials, and whether each is a target. A repeated trial must keep its label."""
    table = read_table(name)
    layout = find_layout(table.head, "label", _label_likeness(table))
    trials, is_target = _trials(table, layout), _labels(table, layout)
    if repeats := _check_repeats(table, trials, is_target):
        log.warning("%s repeats %d trials; each counts as often as it is listed", name, repeats)
    return trials, is_target


def read_score_list(name: Name) -> tuple[Trials, Floats]:
    """The trials and their finite scores. A repeated trial must keep its score."""
    table = read_table(name, _score_column)
    trials = _trials(table, find_layout(table.head, "score", score_likeness(table.head)))
    _check_repeats(table, trials, table.numbers)
    return trials, table.numbers


def write_trial_list(name: Name, trials: Trials, is_target: Bools | None = None) -> None:
    """Kaldi's lines `enrol test`, with `target` or `nontarget` for a key."""
    columns = _id_columns(trials)
    if is_target is not None:
        columns.append(Column(["nontarget", "target"], is_target.astype(np.int8)))
    with create_table(name) as stream:
        stream.writelines(format_table(columns))


def write_scores(name: Name, trials: Trials, scores: Floats) -> None:
    with create_table(name) as stream:
        stream.writelines(score_lines(trials, scores))


def score_lines(trials: Trials, scores: Floats) -> Iterator[bytes]:
    """Blocks of `enrol test score` lines, with seven significant digits as Kaldi writes them."""
    return format_table(_id_columns(trials), scores)


def _id_columns(trials: Trials) -> list[Column]:
    return [Column(trials.enrol_ids, trials.enrol), Column(trials.test_ids, trials.test)]


def _label_likeness(table: Table) -> list[int]:
    return [label_likeness(column.values) for column in table.columns.values()]


def _score_column(head: Head) -> int:
    likeness = score_likeness(head)
    column = find_layout(head, "score", likeness).value
    # Bare digits in the first column are far more often ids or labels than scores.
    if column is None or (column == 0 and likeness[0] == 1):
        raise DaadaptError(
            f"{head.name} has no column of scores: it starts `{' '.join(head.rows[0])}`; check "
            "the order of the arguments, and give lines `enrol test score` or a header that names "
            "those columns"
        )
    return column


def _labels(table: Table, layout: Layout) -> Bools:
    def known(column: Column) -> Bools:
        return np.array([label_value(value) is not None for value in column.values])[column.codes]

    index = layout.value
    if index is None:  # blame the column that comes nearest
        index = max(reversed(table.columns), key=lambda index: known(table.columns[index]).sum())
    column = table.columns[index]
    if layout.value is None or not known(column).all():
        row = int(known(column).argmin())
        raise table.error(
            row,
            f"{column.values[column.codes[row]]!r} is not a label; a key has lines `enrol test "
            "target|nontarget` (or tgt|imp, or 1|0), under an optional header `enrol test label`",
        )
    values = np.array([label_value(value) for value in column.values])
    if 0 in values and -1 in values:
        raise DaadaptError(f"{table.head.name} has both 0 and -1 as labels; use one of them")
    is_target: Bools = (values > 0).take(column.codes)
    return is_target


def _trials(table: Table, layout: Layout) -> Trials:
    enrol, test = table.columns[layout.enrol], table.columns[layout.test]
    test_ids, test_codes = test.values, test.codes
    side = None if layout.side is None else table.columns[layout.side]
    if side and {value.upper() for value in side.values} != {"A"}:
        # Kaldi's name for one side of a two-channel segment.
        count = len(side.values)
        pairs, test_codes = np.unique_inverse(test.codes.astype(np.int64) * count + side.codes)
        test_ids = [f"{test_ids[n // count]}_{side.values[n % count].upper()}" for n in pairs]
    headings = table.head.header or [str(index + 1) for index in range(table.head.width)]
    conditions = {
        headings[index]: column
        for index, column in table.columns.items()
        if index not in (layout.enrol, layout.test, layout.value)
    }
    return Trials(enrol.values, test_ids, enrol.codes, test_codes, conditions)


def _check_repeats(table: Table, trials: Trials, values: Floats | Bools) -> int:
    """The number of lines that repeat a trial. Each must repeat its value too."""
    codes = trials.enrol.astype(np.int64)
    codes *= len(trials.test_ids)
    codes += trials.test
    ascending = codes if (codes[1:] >= codes[:-1]).all() else np.sort(codes)
    if (ascending[1:] != ascending[:-1]).all():
        return 0
    order = np.argsort(codes, kind="stable")
    repeats = np.flatnonzero(np.diff(codes[order]) == 0)
    earlier, later = order[repeats], order[repeats + 1]
    agree = np.isclose(values[earlier], values[later], _SAME_SCORE, _SAME_SCORE)
    if not agree.all():
        wrong = agree.argmin()
        raise table.error(
            later[wrong],
            f"the trial {trials.describe(later[wrong])!r} has another "
            f"{'label' if values.dtype == bool else 'score'} on line "
            f"{table.lines[earlier[wrong]]}; keep one",
        )
    return len(repeats)
