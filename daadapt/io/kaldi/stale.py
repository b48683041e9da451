"""Noticing an scp file whose archive was written again, so that it points at the wrong entries.

An archive has each key just before the offset. That key may differ from the scp file's, since
recipes rename ids; but it must not be the id of another of its lines.
"""

import os
import re
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.io.kaldi.archives import row_layout
from daadapt.io.kaldi.objects import ROW_HEADER
from daadapt.io.limits import MAX_ID_BYTES

KEY_ROOM = MAX_ID_BYTES + 1
_LOOK_BACK = 1 << 14  # takes in the entry before, for vectors of any usual dimension
_SPACE_OR_CONTROL = re.compile(rb"[\0- ]")


@dataclass(frozen=True, eq=False)
class _Lines:
    """`found` has the archive's key for each line, unless all are the lines' own."""

    path: str
    keys: list[str]
    offsets: Ints
    found: list[str] | None


class KeyCheck:
    """Notes the archive's key for each line of one scp file, and compares them all at the end."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines: list[_Lines] = []

    def note(self, path: str, keys: list[str], offsets: Ints, data: bytes, starts: Ints) -> None:
        """Each object is at its start in `data`, after the entry before it. All have one header."""
        ends, found = (starts - 1).tolist(), None
        if not all(map(data.endswith, map(str.encode, keys), repeat(0), ends)):
            found = _keys_before(data, ends)
        self._lines.append(_Lines(path, keys, offsets, found))

    def note_one(self, path: str, key: str, offset: int, descriptor: int) -> None:
        start = min(offset, _LOOK_BACK)
        data = os.pread(descriptor, start + 32, offset - start)
        self.note(path, [key], np.array([offset]), data, np.array([start]))

    def refuse_stale(self) -> None:
        renamed = [lines for lines in self._lines if lines.found]
        others = {key for lines in renamed for key in lines.found or ()}
        if not any(others.intersection(lines.keys) for lines in self._lines if others):
            return
        places = {
            key: (lines.path, offset)
            for lines in self._lines
            for key, offset in zip(lines.keys, lines.offsets.tolist(), strict=True)
            if key in others
        }
        for lines in renamed:
            for key, found, offset in zip(
                lines.keys, lines.found or (), lines.offsets, strict=True
            ):
                # Neither `reverb-utt1` for a second archive's `utt1` nor a second name is a fault.
                place = lines.path, offset
                if found not in key and places.get(found, place) != place:
                    raise DaadaptError(
                        f"{self._name}: {key!r} points at the entry of {found!r} in {lines.path}, "
                        "so the archive was written again after this index; read the archive "
                        "itself, or make the index again"
                    )


def _keys_before(data: bytes, ends: list[int]) -> list[str]:
    """Nothing marks where a key starts, but a binary vector before it has a known length."""
    row = ROW_HEADER.match(data, ends[0] + 1)
    header, size = (row[0], len(row[0]) + row_layout(row[0])[1]) if row else (b"", 0)

    def search(end: int) -> bytes:
        first = max(end - MAX_ID_BYTES, 0)
        if header and end > size:
            before = data.rfind(header, max(first - size, 0), end - size + len(header))
            if before >= 0:
                return data[before + size : end]
        return _last_word(data[first:end])

    # Where no entry fits between two lines' entries, the key starts where the first one ends.
    starts = [-size, *(end + 1 + size for end in ends[:-1])]
    keys = (
        data[start:end] if 0 < end - start < size else search(end)
        for start, end in zip(starts, ends, strict=True)
    )
    return [key.decode("utf-8", "replace") for key in keys]


def _last_word(data: bytes) -> bytes:
    """After binary data, the word may start with a few bytes of that, and then matches no id."""
    word = _SPACE_OR_CONTROL.split(data)[-1]
    return word.decode(errors="replace").rpartition("\ufffd")[2].encode()
