"""Trial lists, keys and score lists as text, in the layouts that people have them in."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple, SupportsIndex

import numpy as np

from daadapt.arrays import Bools, Floats, Ints
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import open_table
from daadapt.io.text.columns import Column, Table, TableReader, format_table
from daadapt.io.text.heads import SAMPLE_LINES, Head, read_head
from daadapt.io.text.lines import Text, line_error
from daadapt.io.text.roles import MAX_COLUMNS, Naming, find_layout, held_value
from daadapt.io.text.words import SPOOF, is_label, label_value

log = logging.getLogger(__name__)

# A trial scored twice, in two blocks of a float32 product, differs by about this much.
_SAME_SCORE = 1e-4


@dataclass(frozen=True)
class Trials:
    """The distinct ids of each side, and for each trial an index into them.

    `conditions` holds a key's other columns, by heading or else by number from 1. `spoofs` counts
    the trials that a key labels so, which are left out. Lines of `score label` have no ids.
    """

    enrol_ids: list[str]
    test_ids: list[str]
    enrol: Ints
    test: Ints
    conditions: dict[str, Column] = field(default_factory=dict)
    spoofs: int = 0

    @staticmethod
    def all_pairs(enrol_ids: list[str], test_ids: list[str]) -> Trials:
        """A matrix's trials, row by row."""
        enrol, test = np.indices((len(enrol_ids), len(test_ids)), np.int32).reshape(2, -1)
        return Trials(enrol_ids, test_ids, enrol, test)

    def __len__(self) -> int:
        return len(self.enrol)

    def pairs(self, rows: slice | Ints | Bools) -> Trials:
        """Some of the trials, without their conditions."""
        return Trials(self.enrol_ids, self.test_ids, self.enrol[rows], self.test[rows])

    def require_ids(self, name: Name) -> None:
        if not self.enrol_ids:
            raise DaadaptError(
                f"{name} has no ids, so its trials cannot be matched with another file's or "
                "grouped by speaker; give lines that start `enrol test`"
            )

    def describe(self, trial: SupportsIndex) -> str:
        return f"{self.enrol_ids[self.enrol[trial]]} {self.test_ids[self.test[trial]]}"


class Listed(NamedTuple):
    """What a file of trials holds. Scores or labels that were not asked for may be None."""

    trials: Trials
    scores: Floats | None
    is_target: Bools | None


def list_value(name: Name) -> str | None:
    """Whether a table's top shows a "score" or a "label" for each trial. It loads no pyarrow."""
    with suppress(DaadaptError), open_table(name) as stream:
        return held_value(_read_trial_head(stream, str(name))[0])
    return None


def read_list(name: Name, wanted: Collection[str], naming: Naming) -> Listed:
    """`wanted` has "label", "score", both or neither. A repeated trial must keep its values."""
    with open_table(name) as stream:
        head, texts = _read_trial_head(stream, str(name))
        layout = find_layout(head, wanted, naming)
        roles = layout.roles
        words = {roles[role] for role in ("enrol", "test", "side") if role in roles}
        if "label" in wanted:
            words |= {roles["label"], *layout.conditions}
        numeric = roles["score"] if "score" in wanted else None
        table = TableReader(head, sorted(words), numeric, layout.decimal_comma).read(texts)
    count, is_target = len(table.lines), None
    if "label" in wanted:
        table, is_target = _labelled(table, roles["label"])
    trials = replace(_trials(table, roles), spoofs=count - len(table.lines))
    scores = table.numbers if "score" in wanted else None
    if wanted and trials.enrol_ids:
        repeats = _check_repeats(table, trials, {"label": is_target, "score": scores})
        if repeats and "label" in wanted:
            log.warning("%s repeats %d trials; each counts as often as it is listed", name, repeats)
    return Listed(trials, scores, is_target)


def trial_lines(
    trials: Trials, scores: Floats | None = None, is_target: Bools | None = None
) -> Iterator[bytes]:
    """Blocks of Kaldi's lines: `enrol test`, then any label, or any score to seven digits."""
    columns = [Column(trials.enrol_ids, trials.enrol), Column(trials.test_ids, trials.test)]
    if is_target is not None:
        columns.append(Column(["nontarget", "target"], is_target.astype(np.int8)))
    return format_table(columns if trials.enrol_ids else [], scores)


def _read_trial_head(stream: BinaryIO, name: str) -> tuple[Head, Iterator[Text]]:
    """With a sample from further down too, since a key may be sorted by its labels."""
    head, texts = read_head(stream, name)
    if not 2 <= head.width <= MAX_COLUMNS:
        raise line_error(
            name,
            head.first_line,
            f"a trial has 2 to {MAX_COLUMNS} fields, not {head.width}; write `enrol test` and then "
            "any label or score, and start a title with `# `. Bare scores get their ids from "
            "`paste TRIALS SCORES |`. Lists of target and non-target scores become one file, to "
            "give as both scores and key, with `awk '{print $1, FILENAME == ARGV[1]}' TARGETS "
            "NONTARGETS`",
        )
    first = next(texts)
    for line, row in islice(first.rows(), SAMPLE_LINES):
        head.check_width(line, row)
    if first.data.count(b"\n", 0, 1 << 17) > len(head.sample):
        head = replace(head, sample=[*head.sample, *_spread_rows(first)])
    return head, chain([first], texts)


def _spread_rows(text: Text) -> Iterator[list[str]]:
    for place in range(0, len(text.data), len(text.data) // SAMPLE_LINES + 1):
        start = text.data.rfind(b"\n", 0, place) + 1
        line = replace(text, data=text.data[start : text.data.find(b"\n", start)])
        with suppress(DaadaptError):  # which the whole reading raises with the line's number
            yield from (row for _, row in line.rows())


def _labelled(table: Table, column: int) -> tuple[Table, Bools]:
    """The rows that are not spoofs, and which of them are targets."""
    name, labels = table.head.name, table.columns[column]
    known = np.array([is_label(value) for value in labels.values])
    if not known.all():
        row = int(known[labels.codes].argmin())
        raise table.error(
            row,
            f"{labels.values[labels.codes[row]]!r} in column {table.head.title(column)} "
            "is not a label; write target or nontarget (or 1 or 0), or name another column with "
            "--columns label=NUMBER",
        )
    values = [label_value(value) for value in labels.values]
    if 0 in values and -1 in values:
        raise DaadaptError(f"{name} has both 0 and -1 as labels; use one of them")
    if None in values:
        is_spoof = np.array([value is None for value in values])[labels.codes]
        if (spoofs := int(is_spoof.sum())) == len(is_spoof):
            raise DaadaptError(f"{name} has only {SPOOF} trials; give targets and non-targets")
        log.warning("set aside the %d %s trials of %s", spoofs, SPOOF, name)
        table = table.select(~is_spoof)
        labels = table.columns[column]
    return table, np.array([label_value(value) == 1 for value in labels.values])[labels.codes]


def _trials(table: Table, roles: dict[str, int]) -> Trials:
    not_conditions = [roles.get(role) for role in ("enrol", "test", "label")]
    conditions = {
        table.head.title(index): Column([value or "-" for value in column.values], column.codes)
        for index, column in table.columns.items()
        if index not in not_conditions
    }
    if "enrol" not in roles or "test" not in roles:
        nobody = np.zeros(len(table.lines), np.int32)
        return Trials([], [], nobody, nobody, conditions)
    enrol, test = table.columns[roles["enrol"]], table.columns[roles["test"]]
    for column in (enrol, test):
        if not column.values[0]:
            raise table.error(int(column.codes.argmin()), "an id is empty; mend the line")
    test_ids, test_codes = test.values, test.codes
    side = table.columns[roles["side"]] if "side" in roles else None
    if side and {value.upper() for value in side.values} != {"A"}:
        # Kaldi's name for one side of a two-channel segment.
        sides = Column.of([value.upper() for value in side.values], side.codes)
        count = len(sides.values)
        pairs, test_codes = np.unique_inverse(test.codes.astype(np.int64) * count + sides.codes)
        test_ids = [f"{test_ids[n // count]}_{sides.values[n % count]}" for n in pairs]
    return Trials(enrol.values, test_ids, enrol.codes, test_codes, conditions)


def _check_repeats(table: Table, trials: Trials, values: Mapping[str, Any]) -> int:
    """The number of lines that repeat a trial. Each must repeat its label and score too."""
    codes = trials.enrol.astype(np.int64)
    codes *= len(trials.test_ids)
    codes += trials.test
    ascending = codes if (codes[1:] >= codes[:-1]).all() else np.sort(codes)
    if (ascending[1:] != ascending[:-1]).all():
        return 0
    order = np.argsort(codes, kind="stable")
    repeats = np.flatnonzero(np.diff(codes[order]) == 0)
    earlier, later = order[repeats], order[repeats + 1]
    for role, its_values in values.items():
        if its_values is None:
            continue
        agree = np.isclose(its_values[earlier], its_values[later], _SAME_SCORE, _SAME_SCORE)
        if not agree[wrong := agree.argmin()]:
            raise table.error(
                later[wrong],
                f"the trial {trials.describe(later[wrong])!r} has another {role} on line "
                f"{table.lines[earlier[wrong]]}; keep one, or name the ids with --columns",
            )
    return len(repeats)
