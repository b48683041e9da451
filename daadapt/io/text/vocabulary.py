"""Numbering the distinct fields of a column, a block at a time, without a string per line."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from daadapt.arrays import Ints
from daadapt.io.text.fields import MAX_FIELD_BYTES, Packed, as_strings

_FREE = -1
_SLOTS_PER_ENTRY = 4
# Powers of an odd constant, modulo 2**64: the weights of a polynomial hash.
_WEIGHTS = np.cumprod(np.full(MAX_FIELD_BYTES // 8, 0x9E3779B97F4A7C15, np.uint64))


@dataclass(frozen=True)
class Column:
    """The distinct values of a column, sorted, and for each line the index of its value."""

    distinct: NDArray[np.bytes_]
    codes: Ints

    @cached_property
    def values(self) -> list[str]:
        return [value.decode() for value in self.distinct.tolist()]


class Vocabulary:
    """A hash table with linear probing, in which a whole block probes at once.

    Several times faster than a dict. Entries are compared in full, so the result is exact.
    """

    def __init__(self) -> None:
        self._count = 0
        self._entries: Packed = np.zeros((0, 1), np.uint64)
        self._table = np.empty(0, np.int32)
        self._codes: list[Ints] = []

    def extend(self, fields: Packed) -> None:
        # Labels and sorted ids come in long runs, and only a run's first field is looked up.
        starts = np.append(0, _unequal_rows(fields[1:], fields[:-1]) + 1)
        if len(starts) > len(fields) // 2:
            self._codes.append(self._look_up(fields))
        else:
            codes = self._look_up(fields.take(starts, axis=0))
            self._codes.append(codes.repeat(np.diff(starts, append=len(fields))))

    def column(self) -> Column:
        distinct = as_strings(self._entries[: self._count])
        order = np.argsort(distinct, kind="stable")
        rank = np.empty(self._count, np.int32)
        rank[order] = np.arange(self._count)
        return Column(distinct[order], np.concatenate([rank.take(part) for part in self._codes]))

    def _look_up(self, fields: Packed) -> Ints:
        """The code of each field. New ones are added."""
        fields = self._make_room(fields)
        slots = self._home_slots(fields)
        codes, pending = self._probe(fields, slots)
        while len(pending):
            slots[pending] = tried = self._next(slots[pending])
            codes[pending], again = self._probe(fields.take(pending, axis=0), tried)
            pending = pending[again]
        return codes

    def _probe(self, fields: Packed, slots: Ints) -> tuple[Ints, Ints]:
        """The code in each slot, once free ones are filled, and where it is another field's."""
        codes = self._table.take(slots)
        if len(free := np.flatnonzero(codes == _FREE)):
            self._add(fields.take(free, axis=0), slots[free])
            codes[free] = self._table.take(slots[free])
        return codes, _unequal_rows(self._entries.take(codes, axis=0), fields)

    def _add(self, fields: Packed, free_slots: Ints) -> None:
        """Of the fields that ask for each slot, one gets it."""
        claims = np.arange(len(fields))
        self._table[free_slots] = claims
        winners = np.flatnonzero(self._table[free_slots] == claims)
        codes = self._count + np.arange(len(winners))
        self._table[free_slots[winners]] = codes
        self._entries[codes] = fields.take(winners, axis=0)
        self._count += len(winners)

    def _make_room(self, fields: Packed) -> Packed:
        """Grows to hold all of `fields`, and returns them as wide as the entries."""
        width = max(fields.shape[1], self._entries.shape[1])
        self._entries = _widened(self._entries, width)
        if (needed := self._count + len(fields)) > len(self._entries):
            known = self._entries[: self._count]
            self._entries = np.zeros((1 << needed.bit_length(), width), np.uint64)
            self._entries[: self._count] = known
            self._table = np.full(_SLOTS_PER_ENTRY * len(self._entries), _FREE, np.int32)
            codes, slots = np.arange(self._count), self._home_slots(known)
            while len(codes):
                free = self._table[slots] == _FREE
                self._table[slots[free]] = codes[free]
                again = self._table[slots] != codes
                codes, slots = codes[again], self._next(slots[again])
        return _widened(fields, width)

    def _home_slots(self, fields: Packed) -> Ints:
        hashes: NDArray[np.uint64] = reduce(np.add, map(np.multiply, fields.T, _WEIGHTS))
        # Mixing again spreads ids that count up, which a linear hash would leave in runs.
        hashes ^= hashes >> 32
        hashes *= _WEIGHTS[0]
        return (hashes >> (65 - len(self._table).bit_length())).view(np.int64)

    def _next(self, slots: Ints) -> Ints:
        return (slots + 1) % len(self._table)


def _unequal_rows(first: Packed, second: Packed) -> Ints:
    # A word at a time: numpy is slow along short rows.
    return np.flatnonzero(reduce(np.logical_or, (first != second).T))


def _widened(packed: Packed, width: int) -> Packed:
    missing = width - packed.shape[1]
    return np.pad(packed, ((0, 0), (0, missing))) if missing else packed
