"""Which column of a trial list, key or score list is which.

One rule serves them all. A column that the user names has that role. Otherwise the label is the
column that holds labels and the score the one that holds numbers, with a heading deciding between
several; a tie is an error. The ids are the columns headed so, or else the first two that remain.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from daadapt.errors import DaadaptError
from daadapt.io.text import words
from daadapt.io.text.heads import SAMPLE_LINES, Head

# What the user says of a table: for a role, the heading of its column or its number from 1.
type Naming = Mapping[str, str]

MAX_COLUMNS = 64

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_WESPEAKER_WIDTH = 8  # ids, score and label, then two magnitudes and two cohort means


class _Content(Enum):
    TRIAL_WORDS = auto()  # target, nontarget
    TRUTH_WORDS = auto()  # true, false
    BITS = auto()  # 1 and 0, which could also be ids or scores
    DIGITS = auto()  # whole numbers, which could be ids or scores
    NUMBERS = auto()
    TEXT = auto()
    EMPTY = auto()


_LABEL_RANKS = {_Content.TRIAL_WORDS: 2, _Content.TRUTH_WORDS: 1, _Content.BITS: 1}
_LIKE_IDS = (_Content.TEXT, _Content.DIGITS, _Content.BITS)


@dataclass(frozen=True)
class Layout:
    """The column of each role that the table has. `side` is NIST's channel, a or b."""

    roles: dict[str, int]
    conditions: list[int]
    decimal_comma: bool


def find_layout(head: Head, wanted: Collection[str], naming: Naming) -> Layout:
    """`wanted` has "label", "score", both or neither. Only scores may lack ids."""
    roles = {role: _named_column(head, role, name) for role, name in naming.items()}
    if len(set(roles.values())) < len(roles):
        raise DaadaptError(f"--columns gives one column of {head.name} two roles")
    free = {i: _content(cells) for i, cells in enumerate(head.cells) if i not in roles.values()}

    def assign(role: str, columns: Sequence[int]) -> None:
        if role not in roles and columns:
            roles[role] = columns[0]
            del free[columns[0]]

    while free and _numbers_rows(head, free, min(free)):
        del free[min(free)]
    for role in ("enrol", "test", "side"):
        assign(role, words.headed(role, head.header, list(free)))
    # A column of 1 and 0 is taken for the label first, unless only scores are wanted.
    for role in ("score", "label") if set(wanted) == {"score"} else ("label", "score"):
        if role not in roles:
            assign(role, _value_column(head, free, roles, role, role in wanted))
    ids = [i for i, content in free.items() if content in _LIKE_IDS]
    if len(ids) + ("enrol" in roles) + ("test" in roles) < 2:  # ids such as 19.198
        ids = [i for i, content in free.items() if content in (*_LIKE_IDS, _Content.NUMBERS)]
    if len(ids) + ("enrol" in roles) + ("test" in roles) >= 2:
        for role in ("enrol", "test"):
            assign(role, [column for column in ids if column in free])
        after_test = [] if head.header else [roles["test"] + 1]
        channels = [i for i in free if i in after_test or head.title(i).lower() == "channel"]
        assign("side", [i for i in channels if set(map(str.lower, head.cells[i])) <= {"a", "b"}])
    elif len(wanted) < 2 and not _has_bare_scores(head, wanted, naming, free):
        raise DaadaptError(
            f"{head.name} has no two columns of ids: it starts `{' '.join(head.sample[0])}`; give "
            "lines `enrol test ...`. A file of `score label` lines must be both the scores and "
            "the key; for scores alone, name their column with --columns score=NUMBER"
        )
    if "score" in wanted and "score" not in naming:
        _refuse_split_score(head, roles)
    conditions = [i for i in free if not _is_measurement(head.cells[i], free[i])]
    conditions += [roles["side"]] if "side" in roles else []
    decimal_comma = "score" in roles and words.has_decimal_commas(head.cells[roles["score"]])
    return Layout(roles, conditions, decimal_comma)


def _has_bare_scores(
    head: Head, wanted: Collection[str], naming: Naming, free: Mapping[int, _Content]
) -> bool:
    """Whether the user or a heading names the scores, and no column could be a lone id."""
    is_named = "score" in naming or bool(words.headed("score", head.header))
    return "score" in wanted and is_named and _Content.TEXT not in free.values()


def held_value(head: Head) -> str | None:
    """The role "score" for a score list, with labels or not, "label" for a key, or else None."""
    contents = [_content(cells) for cells in head.cells]
    if not 2 <= len(contents) <= MAX_COLUMNS:
        return None
    for role, kinds in [
        ("score", [_Content.NUMBERS]),
        ("label", list(_LABEL_RANKS)),
        ("score", [_Content.DIGITS]),
    ]:
        with suppress(DaadaptError):
            if contents[find_layout(head, [role], {}).roles[role]] in kinds:
                return role
        # Beside two columns of ids, even values that only --columns can choose between will do.
        if contents.count(_Content.TEXT) > 1 and sum(map(contents.count, kinds)) > 1:
            return role
    return None


def _named_column(head: Head, role: str, name: str) -> int:
    headings = [words.plain_heading(heading) for heading in head.header]
    if name.isdecimal() and 1 <= int(name) <= head.width:
        return int(name) - 1
    if headings.count(words.plain_heading(name)) == 1:
        return headings.index(words.plain_heading(name))
    raise DaadaptError(
        f"--columns {role}={name} names no one column of {head.name}; give a number from 1 to "
        f"{head.width}" + (f" or one of {', '.join(filter(None, head.header))}" * bool(headings))
    )


def _content(cells: Sequence[str]) -> _Content:
    """What most cells hold, so that a stray one is blamed on its line and moves no role."""
    filled = [cell.lower() for cell in cells if cell]
    genuine = [cell for cell in filled if cell != words.SPOOF]

    def mostly(test: Callable[[str], bool]) -> bool:
        return 2 * sum(map(test, genuine)) >= len(genuine)

    if not filled:
        return _Content.EMPTY
    if mostly(lambda cell: cell in words.TRIAL_WORDS):
        return _Content.TRIAL_WORDS
    if mostly(lambda cell: cell in words.TRUTH_WORDS):
        return _Content.TRUTH_WORDS
    if not mostly(words.is_number):
        return _Content.TEXT
    numbers = list(filter(words.is_number, genuine))
    if all(map(words.is_label, numbers)):
        return _Content.BITS
    return _Content.DIGITS if all(map(str.isdigit, numbers)) else _Content.NUMBERS


def _numbers_rows(head: Head, free: Mapping[int, _Content], column: int) -> bool:
    """Whether a leading column only numbers or names the rows, as pandas' and R's index does."""
    others = [content for other, content in free.items() if other != column]
    leaves_ids = others.count(_Content.TEXT) + others.count(_Content.DIGITS) >= 2
    if head.header and not head.header[column] and free[column] is not _Content.TEXT:
        return True
    if words.headed("index", head.header, [column]):
        return leaves_ids
    top = list(head.cells[column][:SAMPLE_LINES])
    counts = any(top == [str(first + row) for row in range(len(top))] for first in (0, 1))
    is_named = any(words.headed(role, head.header, [column]) for role in ("enrol", "test"))
    return counts and len(top) > 2 and others[:2] == [_Content.TEXT] * 2 and not is_named


def _value_column(
    head: Head, free: Mapping[int, _Content], roles: Mapping[str, int], role: str, wanted: bool
) -> list[int]:
    """The column of the label or the score, or none if it is not wanted and not plain to see."""
    ranks = _label_ranks(free, roles) if role == "label" else _score_ranks(head, free, roles)
    if role == "score" and not wanted:
        ranks = {column: 1 for column in ranks if free[column] is _Content.NUMBERS}
    candidates = words.headed(role, head.header, list(ranks)) or list(ranks)
    best = max((ranks[column] for column in candidates), default=0)
    chosen = [column for column in candidates if ranks[column] == best]
    if len(chosen) == 1:
        return chosen
    # A label that is not wanted still matters if it may stand where the first id would.
    if not wanted and not (role == "label" and 0 in chosen):
        return []
    if not chosen:
        return [_nearest(head, free, role)]
    titles = [head.title(column) for column in chosen]
    raise DaadaptError(
        f"{head.name}: columns {', '.join(titles[:-1])} and {titles[-1]} could each be the "
        f"{role}; name it, as in --columns {role}={titles[0]}"
    )


def _label_ranks(free: Mapping[int, _Content], roles: Mapping[str, int]) -> dict[int, int]:
    return {
        column: _LABEL_RANKS[content]
        for column, content in free.items()
        if content in _LABEL_RANKS and not _is_needed_as_id(column, free, roles)
    }


def _score_ranks(
    head: Head, free: Mapping[int, _Content], roles: Mapping[str, int]
) -> dict[int, int]:
    is_wespeakers = not head.header and head.width == _WESPEAKER_WIDTH
    if (
        is_wespeakers
        and free.get(2) is _Content.NUMBERS
        and all(map(words.is_label, head.cells[3]))
    ):
        return {2: 2}
    named = words.headed("score", head.header)
    measures = words.headed("measure", head.header)
    ranks = {}
    for column, content in free.items():
        is_whole = content in (_Content.DIGITS, _Content.BITS)
        is_spare = not head.header and not _is_needed_as_id(column, free, roles)
        if content is _Content.NUMBERS and (column in named or column not in measures):
            ranks[column] = 2
        elif is_whole and (column in named or is_spare):
            ranks[column] = 1
    # Bare digits in the first column are far more often ids or labels than scores.
    return {} if ranks == {0: 1} and not named and head.width > 2 else ranks


def _is_needed_as_id(column: int, free: Mapping[int, _Content], roles: Mapping[str, int]) -> bool:
    """Whether every two neighbouring columns that could be the ids include this one."""
    ids = {i for i, content in free.items() if content in _LIKE_IDS}
    pairs = [(i, i + 1) for i in ids if i + 1 in ids]
    return "test" not in roles and bool(pairs) and all(column in pair for pair in pairs)


def _nearest(head: Head, free: Mapping[int, _Content], role: str) -> int:
    """With no sound column for the role, a damaged one, so that reading names its faulty line."""
    near = words.headed(role, head.header, list(free))
    if role == "label":
        near += [i for i in free if i > 1 and any(map(words.label_value, head.cells[i]))]
    fits = words.is_label if role == "label" else words.is_number
    if near := [column for column in near if not all(map(fits, head.cells[column]))]:
        return near[0]
    example = "0.5" if role == "score" else "target|nontarget"
    raise DaadaptError(
        f"{head.name} has no column of {role}s: it starts `{' '.join(head.sample[0])}`; check the "
        f"order of the arguments, and give lines such as `enrol test {example}`, or name the "
        f"column with --columns {role}=NUMBER"
    )


def _refuse_split_score(head: Head, roles: Mapping[str, int]) -> None:
    """In a bare CSV file, `-3,53` may be a score of -3 and another column, or else -3.53."""
    if head.header or head.delimiter != ",":
        return
    others = {column for role, column in roles.items() if role not in ("score", "label")}
    for first in roles["score"] - 1, roles["score"]:
        if first < 0 or first + 2 > head.width or others & {first, first + 1}:
            continue
        wholes, fractions = head.cells[first : first + 2]
        joined = [f"{whole},{fraction}" for whole, fraction in zip(wholes, fractions, strict=True)]
        if all(map(_DECIMAL_COMMA.fullmatch, joined)) and not all(map(words.is_label, fractions)):
            raise DaadaptError(
                f"{head.name}: `{joined[0]}` could be two columns, or one score with a decimal "
                "comma; write scores with a point, or separate the columns with semicolons, or "
                f"name the column of whole scores, as in --columns score={roles['score'] + 1}"
            )


def _is_measurement(cells: Sequence[str], content: _Content) -> bool:
    """Whether nearly every row has its own number, which is no condition and is costly to keep."""
    return content is _Content.NUMBERS and len(set(cells)) > 1.5 * SAMPLE_LINES
