"""Telling which column of a trial list, key or score list is which.

A header says so. Otherwise the value (label or score) is the column that looks most like one: if
it comes first the two ids follow it, and if not they lead. A tie is an error, never a guess.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from daadapt.errors import DaadaptError

_LABEL_WORDS = {
    **dict.fromkeys(["target", "tgt", "tar", "true", "same", "genuine"], 1),
    **dict.fromkeys(["nontarget", "non-target", "non_target", "non", "imp", "impostor"], 0),
    **dict.fromkeys(["imposter", "false", "different"], 0),
}
_LABEL_NUMBER = re.compile(r"([-+]?[01])([.,]0*)?(e[-+]?0+)?", re.I)
_HEADINGS = {
    "enrol": r"(enroll?(ment)?|model|ref(erence)?)(id|file|utt)?|(utt|id|file|path|wav)1",
    "test": r"(test|seg(ment)?|probe|com)(id|file|utt|segment)?|(utt|id|file|path|wav)2",
    "side": r"side|channel",
    "label": r"targettype|(is)?target|label|key|truth",
    "score": r"llr|scores?",
}
# Separators count too, so that a decimal comma is reported in the column that it spoils.
_NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf(inity)?)", re.I)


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


def label_value(field: str) -> int | None:
    """1 for a target's label, 0 or -1 for a non-target's, and None for anything else."""
    number = _LABEL_NUMBER.fullmatch(field)
    return int(number[1]) if number else _LABEL_WORDS.get(field.lower())


def is_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first of a table's first rows names the columns."""
    roles, words = _roles(rows[0]), [word.lower() for word in rows[0]]
    if "enrol" not in roles or "test" not in roles or any(map(_NUMBER.fullmatch, words)):
        return False
    if "target" in words:  # a heading only above numbers
        return any(map(_NUMBER.fullmatch, rows[-1][words.index("target") :][:1]))
    if any(word in _LABEL_WORDS for word in words):
        return False
    return len(roles) > 2 or not words[roles["enrol"]].endswith("1")  # `utt1 utt2` is a trial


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
        if label_value(value) is None:
            return 0
        if value.lower() in _LABEL_WORDS:
            likeness = 2
    return likeness


def score_likeness(head: Head) -> list[int]:
    """By column: 2 for signed or fractional numbers, 1 for digits, which could be ids, else 0."""
    if head.header:
        return [0] * head.width
    likeness = []
    for sample in zip(*head.rows, strict=True):
        numbers = list(filter(_NUMBER.fullmatch, sample))
        mostly_numbers = 2 * len(numbers) >= len(sample)
        likeness.append(mostly_numbers * (1 if all(map(str.isdigit, numbers)) else 2))
    return likeness


def _roles(header: Sequence[str]) -> Mapping[str, int]:
    """The first column that bears each known heading."""
    words = [re.sub(r"[-_#]", "", word.lower()) for word in header]
    roles = {
        role: column
        for column, word in reversed(list(enumerate(words)))
        for role, pattern in _HEADINGS.items()
        if re.fullmatch(pattern, word)
    }
    # Beside a named value, two more columns are the ids whatever they are called.
    values = {roles[role] for role in ("label", "score") if role in roles}
    if len(header) == 3 and len(values) == 1 and not roles.keys() & {"enrol", "test", "side"}:
        roles["enrol"], roles["test"] = sorted({0, 1, 2} - values)
    return roles
