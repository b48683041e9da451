"""Finding one file's ids among another's."""

from collections.abc import Iterable, Sequence
from itertools import islice, repeat

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError

ABSENT = -1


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
        raise DaadaptError(
            f"{len(absent)} of the {len(wanted_ids)} ids in {wanted_in} are missing from "
            f"{available_in}: {samples(wanted_ids[int(row)] for row in absent)}. Its "
            f"{len(available_ids)} ids look like {samples(available_ids)}. Spell the ids alike "
            "in both, or remove the lines that name the missing ones"
        )
    return rows


def samples(ids: Iterable[str]) -> str:
    """The first few, quoted, for a message."""
    shown = [repr(one) for one in islice(ids, 4)]
    return ", ".join(shown if len(shown) < 4 else [*shown[:3], "..."])
