"""Tables about utterances and speakers: utt2spk, spk2utt and counts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import numpy as np

from daadapt.arrays import Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import ABSENT, ranks, rows_of
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import create_table, open_table
from daadapt.io.text.lines import line_error, read_rows

_UTTERANCE_HEADING = re.compile(r"(utt(erance)?|seg(ment)?|file(name)?)s?[-_]?(ids?)?|id", re.I)
_OTHER_HEADING = re.compile(
    r"(spk|speaker|subject|model|cluster|label|reco(rding)?|condition|count|num_\w+)[-_]?(id)?",
    re.I,
)
_BINARY_COUNT = re.compile(rb"\s*(\S+) \0B\x04(.{4})", re.DOTALL)
_LINES_PER_WRITE = 1 << 16


@dataclass(frozen=True)
class _Pairs:
    """Each field after the first of its line, paired with that first field."""

    name: str
    heads: list[str]
    tails: list[str]
    lines: Ints

    def error(self, pair: int, problem: str) -> DaadaptError:
        return line_error(self.name, self.lines[pair], problem)

    def require_two_columns(self, layout: str) -> None:
        if len(wide := np.flatnonzero(np.diff(self.lines) == 0)):
            raise self.error(wide[0], f"more than two fields; each line must be `{layout}`")

    def heads_are_utterances(self, known: Collection[str] | None) -> bool | None:
        """True for utt2spk, False for spk2utt, and None if nothing tells them apart."""
        heads, tails = set(self.heads), set(self.tails)
        if known is not None:
            lead = len(heads.intersection(known)) - len(tails.intersection(known))
            if lead:
                return lead > 0
        if (np.diff(self.lines) == 0).any():
            return False
        return None if len(heads) == len(tails) and heads != tails else len(heads) >= len(tails)

    def speakers(self, heads_are_utterances: bool) -> dict[str, str]:
        utterances, speakers = self.tails, self.heads
        if heads_are_utterances:
            self.require_two_columns("utterance speaker")
            utterances, speakers = speakers, utterances
        speaker_of = dict(zip(utterances, speakers, strict=True))
        if len(speaker_of) < len(utterances):
            for pair, (utterance, speaker) in enumerate(zip(utterances, speakers, strict=True)):
                if speaker != speaker_of[utterance]:
                    raise self.error(
                        pair,
                        f"read as {'utt2spk' if heads_are_utterances else 'spk2utt'}, it gives "
                        f"{utterance!r} the label {speaker!r} here and {speaker_of[utterance]!r} "
                        "later; keep one, and check that no line has a stray field",
                    )
        return speaker_of


def read_labels(name: str, utterances: Collection[str] | None = None) -> dict[str, str]:
    """Each utterance's speaker, from utt2spk or spk2utt.

    `utterances`, the ids known to exist, settles which column is which. Without them the column
    with more distinct ids holds the utterances, and a tie is an error.
    """
    pairs = _read_pairs(name)
    heads_are_utterances = pairs.heads_are_utterances(utterances)
    if heads_are_utterances is None and utterances is None:
        raise DaadaptError(
            f"{name} pairs its ids one to one, so it could be utt2spk or spk2utt; give labels in "
            "which some speaker has two utterances"
        )
    return pairs.speakers(heads_are_utterances is not False)


def labels_for(name: str, ids: Sequence[str]) -> Ints:
    """Each id's speaker index, or -1 if it has no label. A label for no id is an error."""
    speaker_of = read_labels(name, ids)
    labels = np.full(len(ids), ABSENT)
    labels[rows_of(list(speaker_of), ids, name, "the vectors")] = ranks(speaker_of.values())
    return labels


def read_two_labellings(name: str, other_name: str) -> tuple[Ints, Ints]:
    """Two files' speaker indices, in the order of the first. They must label the same ids."""
    pairs, other_pairs = _read_pairs(name), _read_pairs(other_name)
    # Whichever file shows its own layout settles the other's.
    layout = pairs.heads_are_utterances(None)
    if layout is None:
        other_layout = other_pairs.heads_are_utterances(None)
        known = other_pairs.tails if other_layout is False else other_pairs.heads
        layout = pairs.heads_are_utterances(known)
    speaker_of = pairs.speakers(layout is not False)
    other = other_pairs.speakers(other_pairs.heads_are_utterances(speaker_of) is not False)
    rows = rows_of(list(speaker_of), list(other), name, other_name)
    rows_of(list(other), list(speaker_of), other_name, name)
    return ranks(speaker_of.values()), ranks(other.values())[rows]


def read_groups(name: str) -> dict[str, list[str]]:
    """The members of each group in a spk2utt or reco2utt. A group may go on over several lines."""
    pairs = _read_pairs(name)
    groups: dict[str, dict[str, None]] = {}
    for pair, (group, member) in enumerate(zip(pairs.heads, pairs.tails, strict=True)):
        members = groups.setdefault(group, {})
        if member in members:
            raise pairs.error(pair, f"{group!r} lists {member!r} twice; remove one")
        members[member] = None
    return {group: list(members) for group, members in groups.items()}


def read_values(name: str) -> dict[str, str]:
    """A table of `id value` lines, such as utt2lang or spk2gender."""
    return _read_pairs(name).speakers(heads_are_utterances=True)


def read_counts(name: Name) -> dict[str, int]:
    """A table of positive integers, such as num_utts.ark or reco2num_spk, as text or binary."""
    with open_table(name) as stream:
        data = stream.read()
    if _BINARY_COUNT.match(data):
        data = _BINARY_COUNT.sub(
            lambda entry: b"%s %d\n" % (entry[1], int.from_bytes(entry[2], "little", signed=True)),
            data,
        )
        if not data.endswith(b"\n"):
            raise DaadaptError(f"{name} ends in the middle of an entry; write it again")
    pairs = _parse_pairs(BytesIO(data), str(name))
    pairs.require_two_columns("id count")
    counts: dict[str, int] = {}
    for pair, (key, text) in enumerate(zip(pairs.heads, pairs.tails, strict=True)):
        if not (whole := re.fullmatch(r"\+?0*([1-9][0-9]{0,9})(\.0{0,2})?", text)):
            raise pairs.error(pair, f"the count of {key!r} must be 1 or more, not {text!r}")
        if counts.setdefault(key, int(whole[1])) != int(whole[1]):
            raise pairs.error(pair, f"{key!r} already has the count {counts[key]}; keep one")
    return counts


def write_labels(name: str, ids: Sequence[str], labels: Sequence[object] | Ints) -> None:
    """Writes utt2spk text, in the order of `ids`."""
    with create_table(name) as stream:
        for block in blocks(len(ids), _LINES_PER_WRITE):
            pairs = zip(ids[block], labels[block], strict=True)
            stream.write("".join(f"{utterance} {label}\n" for utterance, label in pairs).encode())


def _read_pairs(name: str) -> _Pairs:
    with open_table(name) as stream:
        return _parse_pairs(stream, name)


def _parse_pairs(stream: BinaryIO, name: str) -> _Pairs:
    heads: list[str] = []
    tails: list[str] = []
    lines: list[int] = []
    header: list[str] = []
    named: list[int] = []
    for line, row in read_rows(stream, name):
        if not header:
            header, named = row, _named_columns(row)
            if named:
                continue
        if named and len(header) > 2:
            if len(row) != len(header):
                raise line_error(name, line, f"give the {len(header)} fields of the header")
            row = [row[column] for column in named]
        head, *members = filter(None, row) if any(row) else [""]
        if not members:
            raise line_error(
                name, line, "only one field; each line needs an id and at least one more field"
            )
        heads += [head] * len(members)
        tails += members
        lines += [line] * len(members)
    if not heads:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    return _Pairs(name, heads, tails, np.array(lines))


def _named_columns(row: list[str]) -> list[int]:
    """If the row is a header, the two columns that it names as ours, in the file's order."""
    named = [
        column
        for column, word in enumerate(row)
        if _UTTERANCE_HEADING.fullmatch(word) or _OTHER_HEADING.fullmatch(word)
    ]
    return named if len(named) == 2 else []
