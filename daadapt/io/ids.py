"""What an id may be, and finding one file's ids among another's."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import islice, repeat

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.io.limits import MAX_ID_BYTES

ABSENT = -1
_NOT_IN_IDS = re.compile("[\0- \ud800-\udfff]")  # surrogates stand for bytes that are not UTF-8


def positions(wanted_ids: Sequence[str], available_ids: Sequence[str]) -> Ints:
    """The index of each wanted id among the available ones, or ABSENT."""
    index = dict(zip(available_ids, range(len(available_ids)), strict=True))
    return np.fromiter(map(index.get, wanted_ids, repeat(ABSENT)), np.int64, len(wanted_ids))


def ranks(names: Iterable[str]) -> Ints:
    """A number from 0 for each name: its rank among the distinct ones, whatever their order."""
    names = list(names)
    return positions(names, sorted(set(names)))


def rows_of(
    wanted_ids: Sequence[str],
    available_ids: Sequence[str],
    wanted_in: str = "the trials",
    available_in: str = "the vectors",
) -> Ints:
    """Like `positions`, but an absent id is an error. The last two arguments name the files."""
    rows = positions(wanted_ids, available_ids)
    if len(absent := np.flatnonzero(rows == ABSENT)):
        advice = spelling_hint([wanted_ids[int(absent[0])]], available_ids, wanted_in, available_in)
        raise DaadaptError(
            f"{len(absent)} of the {len(wanted_ids)} ids in {wanted_in} are missing from "
            f"{available_in}: {samples(wanted_ids[int(row)] for row in absent)}. Its "
            f"{len(available_ids)} ids look like {samples(available_ids)}. "
            + (
                advice
                or "Spell the ids alike in both, or remove the lines that name the missing ones"
            )
        )
    return rows


def spelling_hint(
    wanted_ids: Iterable[str], available_ids: Sequence[str], wanted_in: object, available_in: object
) -> str:
    """How to mend the first absent id that is there under another spelling, if one is."""
    for wanted in (one for one in wanted_ids if one not in available_ids):
        for found in available_ids:
            if os.path.splitext(wanted)[0] == found:
                return _suffix_hint(wanted.removeprefix(found), wanted_in)
            if found.startswith(wanted) and os.path.splitext(found)[0] == wanted:
                return _suffix_hint(found.removeprefix(wanted), available_in)
        loose = _loosely(wanted)
        for found in available_ids:
            shorter, longer = sorted([loose, _loosely(found)], key=len)
            if f"/{longer}".endswith(f"/{shorter}"):
                return f"{wanted!r} may be {found!r} spelt another way; spell the ids alike in both"
    return ""


def _suffix_hint(suffix: str, place: object) -> str:
    command = shlex.join(["sed", f"s/{re.escape(suffix)}//g"])
    return (
        f"The ids differ only by {suffix!r}. Remove it from those in {place}; for a text table, "
        f'give "{command} FILE |" as its name'
    )


def _loosely(name: str) -> str:
    """Without a file's extension, letter case, or the choice of separator."""
    return re.sub(r"[-_/\\]", "/", re.sub(r"\.[a-z]\w{1,3}$", "", name.lower()))


def samples(ids: Iterable[str]) -> str:
    """The first few, quoted, for a message."""
    shown = [repr(one) for one in islice(ids, 4)]
    return ", ".join(shown if len(shown) < 4 else [*shown[:3], "..."])


def as_ids(names: list[str], source: object) -> list[str]:
    """File names or cells as ids. White space inside one becomes `_`, as it does in a table."""
    joined = "".join(names)
    if not joined.isascii() or (np.frombuffer(joined.encode(), np.uint8) <= ord(" ")).any():
        names = ["_".join(name.split()) for name in names]
    elif all(names) and max(map(len, names), default=0) <= MAX_ID_BYTES:
        return names
    for name in names:
        if not name or _NOT_IN_IDS.search(name) or len(name.encode()) > MAX_ID_BYTES:
            raise DaadaptError(
                f"{source}: the id {name[:60]!r} is not 1 to {MAX_ID_BYTES} bytes of UTF-8 text; "
                "rename it"
            )
    return names


def check_distinct(ids: Iterable[str], source: object) -> None:
    seen = set()
    for name in ids:
        if name in seen:
            raise DaadaptError(f"{source}: duplicate id {name!r}; give each entry its own id")
        seen.add(name)
