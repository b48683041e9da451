"""Telling which column of a trial list, key or score list is which.

A header says so. Otherwise the value (label or score) is the column that looks most like one: if
it comes first the two ids follow it, and if not they lead. A tie is an error, never a guess.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from daadapt.errors import DaadaptError

IS_TARGET = {
    **dict.fromkeys(["target", "tgt", "tar", "true", "same", "genuine", "1", "+1", "1.0"], True),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "non", "imp", "impostor"], False),
    **dict.fromkeys(["imposter", "false", "different", "0", "-1", "0.0", "-1.0"], False),
}
_HEADINGS = {
    "enrol": r"(enroll?(ment)?|model|ref(erence)?)(id|file|utt)?|(utt|id|file|path|wav)1",
    "test": r"(test|seg(ment)?|probe|com)(id|file|utt|segment)?|(utt|id|file|path|wav)2",
    "side": r"side|channel",
    "label": r"targettype|(is)?target|label|key|truth",
    "score": r"llr|scores?",
}
# Separators count too, so that a decimal comma is reported in the column that it spoils.
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.I)


@dataclass(frozen=True)
class Head:
    """The top of a table: its header, if it has one, and its first rows."""

    name: str
    header: list[str] | None
    rows: list[list[str]]

    @property
    def width(self) -> int:
        return len(self.header or self.rows[0])


@dataclass(frozen=True)
class Layout:
    """Column indices. `value` is the label or the score; `side` is NIST's channel, a or b."""

    enrol: int
    test: int
    value: int | None
    side: int | None = None


def is_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of a table's first rows names the columns."""
    roles = _roles(rows[0])
    if "enrol" not in roles or "test" not in roles or any(map(_NUMBER.fullmatch, rows[0])):
        return False
    # `utt1 utt2` and `utt1 utt2 target` are as likely to be trials.
    words = [word.lower() for word in rows[0]]
    if any(word in IS_TARGET for word in words):
        return "target" in words and any(map(_NUMBER.fullmatch, rows[-1][words.index("target") :]))
    return len(roles) > 2 or not words[roles["enrol"]].endswith("1")


def find_layout(head: Head, value: str, likeness: Sequence[int]) -> Layout:
    """`value` is "label" or "score", and `likeness` says how much each column is like one."""
    if head.header:
        roles = _roles(head.header)
        return Layout(roles["enrol"], roles["test"], roles.get(value), roles.get("side"))
    candidates = [0, *range(2, head.width)] if head.width > 2 else []
    best = max((likeness[column] for column in candidates), default=0)
    chosen = [column for column in candidates if likeness[column] == best > 0]
    if len(chosen) > 1:
        raise DaadaptError(
            f"{head.name}: columns {chosen[0] + 1} and {chosen[1] + 1} could each be the {value}; "
            f"name the columns in a first line, such as `enrol test {value}` or "
            f"`{value} enrol test`"
        )
    if chosen == [0]:
        return Layout(1, 2, 0)
    has_side = head.width > 2 and all(row[2].lower() in ("a", "b") for row in head.rows)
    return Layout(0, 1, chosen[0] if chosen else None, 2 if has_side else None)


def label_likeness(values: Iterable[str]) -> int:
    """2 for words such as `target`, 1 for digits, which could be ids, and 0 for anything else."""
    likeness = 1
    for value in values:
        if value.lower() not in IS_TARGET:
            return 0
        if not _NUMBER.fullmatch(value):
            likeness = 2
    return likeness


def score_likeness(head: Head) -> list[int]:
    """By column: 2 for signed or fractional numbers, 1 for digits, which could be ids, else 0."""
    likeness = []
    for sample in zip(*head.rows, strict=True):
        numbers = list(filter(_NUMBER.fullmatch, sample))
        mostly_numbers = 2 * len(numbers) >= len(sample)
        likeness.append(mostly_numbers * (1 if all(map(str.isdigit, numbers)) else 2))
    return likeness


def _roles(header: Sequence[str]) -> Mapping[str, int]:
    """The first column that bears each known heading."""
    words = [re.sub(r"[-_#]", "", word.lower()) for word in header]
    return {
        role: column
        for column, word in reversed(list(enumerate(words)))
        for role, pattern in _HEADINGS.items()
        if re.fullmatch(pattern, word)
    }
