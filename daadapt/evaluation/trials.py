"""Which trials count, and how they are grouped: by condition, by NIST's rules and by speaker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from daadapt.arrays import Bools, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation.settings import PRIMARY_COSTS
from daadapt.evaluation.weighting import MAIN, Partitions, crossed
from daadapt.memory import require_memory

MAX_CONDITIONS = 10_000
BYTES_A_TRIAL = 80  # its ids, score and label, and the sorted copies
_YES = ("y", "yes", "true", "1", "same")


def pairs_to_count(enrol: Ints, test: Ints, recordings: Ints) -> tuple[Ints, Ints]:
    """The rows and columns of a matrix's trials, given the utterance of each row and column.

    `recordings` has a number for each utterance. Pairs from one recording are left out, and a pair
    that the matrix holds both ways round counts once.
    """
    pairs = len(enrol) * len(test) - len(np.intersect1d(enrol, test)) ** 2 // 2
    require_memory(BYTES_A_TRIAL * pairs, f"{pairs:,} trials", "label fewer vectors, or give a key")
    is_mirrored = np.isin(enrol, test)[:, None] & np.isin(test, enrol) & (enrol[:, None] > test)
    rows, columns = np.nonzero((recordings[enrol, None] != recordings[test]) & ~is_mirrored)
    return rows, columns


def linked_speakers(enrol: Ints, test: Ints, is_target: Bools) -> tuple[Ints, Ints]:
    """Each trial's two speakers, where a speaker is a set of ids that target trials connect."""
    speakers = _components(enrol, test, is_target)
    if (speakers[0] == speakers[1])[~is_target].any():
        # The two sides use the same ids for different things: model 7 is not segment 7.
        return _components(enrol, test + int(enrol.max()) + 1, is_target)
    return speakers


def _components(enrol: Ints, test: Ints, is_target: Bools) -> tuple[Ints, Ints]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(max(enrol.max(), test.max())) + 1
    links = (np.ones(int(is_target.sum())), (enrol[is_target], test[is_target]))
    _, speakers = connected_components(coo_array(links, (count, count)), directed=False)
    return speakers[enrol], speakers[test]


def rows_by_value(values: Sequence[str], codes: Ints, source: str) -> dict[str, Ints]:
    """The trials of each condition, where trial i has values[codes[i]]. Letter case is ignored."""
    spelling = {value.casefold(): value for value in sorted(values)}
    if len(spelling) > MAX_CONDITIONS:
        raise DaadaptError(
            f"{source} has {len(spelling)} values; group them into {MAX_CONDITIONS} at most"
        )
    number_of = {key: number for number, key in enumerate(sorted(spelling))}
    groups = np.array([number_of[value.casefold()] for value in values], np.uint16)[codes]
    sizes = np.bincount(groups, minlength=len(number_of))
    rows = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
    return {spelling[key]: part for key, part in zip(number_of, rows, strict=True)}


class Column(Protocol):
    """Trial i has the value values[codes[i]]."""

    @property
    def values(self) -> Sequence[str]: ...

    @property
    def codes(self) -> Ints: ...


@dataclass(frozen=True)
class Conditions:
    """The extra columns of the key `name`, by heading."""

    name: str
    columns: Mapping[str, Column]
    is_target: Bools

    def has(self, heading: str) -> bool:
        return heading.lower() in map(str.lower, self.columns)

    def rows(self, heading: str) -> dict[str, Ints]:
        """The trials that have each value in one column."""
        for title, column in self.columns.items():
            if title.lower() == heading.lower():
                source = f"column {heading!r} of {self.name}"
                return rows_by_value(column.values, column.codes, source)
        raise DaadaptError(
            f"{self.name} has no column {heading!r} of conditions; it has "
            f"{', '.join(self.columns) or 'none'}. Name one, or give a table of conditions"
        )

    def partitions(self, equalised: Sequence[str], primaries: Sequence[str]) -> Partitions:
        """The partitions by the `equalised` columns, and those of each of NIST's primary costs."""
        partitions = {}
        if equalised:
            partitions[MAIN] = self._crossed(equalised, np.ones(len(self.is_target), bool))
        for name in primaries:
            if (cost := PRIMARY_COSTS[name]).has_own_weights:
                is_counted = self._counted_by_nist(name, is_alone=len(primaries) == 1)
                partitions[name] = self._crossed(cost.equalised, is_counted)
        return partitions

    def _counted_by_nist(self, name: str, is_alone: bool) -> Bools:
        cost, is_counted = PRIMARY_COSTS[name], np.ones(len(self.is_target), bool)
        if missing := [heading for heading in cost.equalised if not self.has(heading)]:
            raise DaadaptError(
                f"NIST's cost {name} needs the key's columns {', '.join(cost.equalised)}, but "
                f"{self.name} lacks {', '.join(missing)}; join them on from the corpus's metadata"
            )
        if cost.data_source and self.has("data_source"):
            is_counted = self._having("data_source", [cost.data_source])
        elif cost.data_source and not is_alone:
            raise DaadaptError(
                f"{self.name} lacks data_source, which tells SRE18's two parts apart; if all its "
                "trials are of one part, give only --cost sre18-cmn2 or --cost sre18-vast"
            )
        if "phone_num_match" in cost.equalised:  # NIST drops impostors on the target's telephone
            is_counted &= self.is_target | ~self._having("phone_num_match", _YES)
        return is_counted

    def _having(self, heading: str, wanted: Sequence[str]) -> Bools:
        found = np.zeros(len(self.is_target), bool)
        for value, rows in self.rows(heading).items():
            found[rows] = value.lower() in wanted
        return found

    def _crossed(self, headings: Sequence[str], is_counted: Bools) -> Ints:
        numbers = np.empty((len(headings), len(is_counted)), np.intp)
        for column, heading in zip(numbers, headings, strict=True):
            for number, rows in enumerate(self.rows(heading).values()):
                column[rows] = number
        return crossed(list(numbers), is_counted)
