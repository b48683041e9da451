"""Tables about utterances and speakers: utt2spk, spk2utt, counts and other values."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.io.hdf5.files import Hdf5Reader, open_if_hdf5
from daadapt.io.ids import ABSENT, positions, ranks, rows_of
from daadapt.io.limits import MAX_ID_BYTES
from daadapt.io.streams.files import Name
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import open_table, parse_source
from daadapt.io.text.heads import Head, read_head
from daadapt.io.text.lines import Row, line_error, write_table
from daadapt.io.text.words import finite_number, has_decimal_commas, headed

log = logging.getLogger(__name__)

_BINARY_COUNT = re.compile(rb"\s*(\S{1,%d}) \0B\x04(.{4})" % MAX_ID_BYTES, re.DOTALL)
_LINES_PER_WRITE = 1 << 16


@dataclass(frozen=True)
class _Pairs:
    """Each field after the first of its line, paired with that first field."""

    name: str
    heads: list[str]
    tails: list[str]
    lines: Ints
    layout: bool | None = None  # whether the heads are utterances, if the file says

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
        if self.layout is not None:
            return self.layout
        if (np.diff(self.lines) == 0).any():
            return False
        return None if len(heads) == len(tails) and heads != tails else len(heads) >= len(tails)

    def values(self, what: str) -> dict[str, str]:
        """Each id's one value."""
        if self.layout is False:
            return self.speakers(heads_are_utterances=False)
        self.require_two_columns(f"id {what}")
        values: dict[str, str] = {}
        for pair, (key, value) in enumerate(zip(self.heads, self.tails, strict=True)):
            if values.setdefault(key, value) != value:
                raise self.error(pair, f"{key!r} already has the {what} {values[key]}; keep one")
        return values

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


def read_labels(name: Name, utterances: Collection[str] | None = None) -> dict[str, str]:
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


def labels_for(name: Name, ids: Sequence[str]) -> Ints:
    """Each id's speaker index, or -1 if it has no label. A label for no id is an error."""
    speaker_of = read_labels(name, ids)
    labels = np.full(len(ids), ABSENT)
    labels[rows_of(list(speaker_of), ids, str(name), "the vectors")] = ranks(speaker_of.values())
    return labels


def read_two_labellings(name: str, other_name: str) -> tuple[Ints, Ints]:
    """Two files' speaker indices for every id of either, with -1 where a file lacks the id."""
    pairs, other_pairs = _read_pairs(name), _read_pairs(other_name)
    # Whichever file shows its own layout settles the other's.
    layout = pairs.heads_are_utterances(None)
    if layout is None:
        other_layout = other_pairs.heads_are_utterances(None)
        known = other_pairs.tails if other_layout is False else other_pairs.heads
        layout = pairs.heads_are_utterances(known)
    speaker_of = pairs.speakers(layout is not False)
    other = other_pairs.speakers(other_pairs.heads_are_utterances(speaker_of) is not False)
    if speaker_of.keys().isdisjoint(other):
        rows_of(list(speaker_of), list(other), name, other_name)
    ids = list(speaker_of | other)
    first, second = (
        np.append(ranks(table.values()), ABSENT)[positions(ids, list(table))]
        for table in (speaker_of, other)
    )
    return first, second


def read_groups(name: Name) -> dict[str, list[str]]:
    """The members of each group in a spk2utt or reco2utt. A group may go on over several lines."""
    pairs = _read_pairs(name)
    groups: dict[str, dict[str, None]] = {}
    sides = (pairs.tails, pairs.heads) if pairs.layout else (pairs.heads, pairs.tails)
    for pair, (group, member) in enumerate(zip(*sides, strict=True)):
        members = groups.setdefault(group, {})
        if member in members:
            raise pairs.error(pair, f"{group!r} lists {member!r} twice; remove one")
        members[member] = None
    return {group: list(members) for group, members in groups.items()}


def read_values(name: Name) -> dict[str, str]:
    """A table of `id value` lines, such as utt2lang or spk2gender. The id always comes first."""
    return _read_pairs(name, ("group", "speaker")).values("value")


def groups_for(name: Name, ids: Sequence[str], any_case: bool = False) -> tuple[Ints, list[str]]:
    """Each id's index among the groups of an `id group` table, or -1, and the groups' names.

    Lines for other ids are passed over, since utt2reco often covers more than the vectors.
    """
    table = read_values(name)
    listed = [one for one in ids if one in table]
    if not listed:
        rows_of(list(table), ids, str(name), "the vectors")
    if len(listed) < len(table):
        log.info(
            "%d of the %d ids in %s have no vector", len(table) - len(listed), len(table), name
        )
    values = [table[one].lower() if any_case else table[one] for one in listed]
    groups = np.full(len(ids), ABSENT)
    groups[positions(listed, ids)] = ranks(values)
    return groups, sorted(set(values))


def read_numbers(name: Name) -> dict[str, float]:
    """A table of `id number` lines, such as utt2dur. The numbers are finite."""
    pairs = _read_pairs(name, ["number"])
    numbers, decimal_comma = {}, has_decimal_commas(pairs.tails)
    for key, text in pairs.values("number").items():
        if (number := finite_number(text, decimal_comma)) is None:
            problem = f"{text!r} is not a finite number such as 4.25"
            raise pairs.error(pairs.heads.index(key), problem)
        numbers[key] = number
    return numbers


def read_counts(name: Name) -> dict[str, int]:
    """A table of positive integers, such as num_utts.ark or reco2num_spk, as text or binary."""
    source = parse_source(name).kept()
    with scan(source) as scanner:
        binary = _binary_counts(scanner)
    pairs = binary or _read_pairs(source, ["number"])
    counts: dict[str, int] = {}
    for key, text in pairs.values("count").items():
        if not (whole := re.fullmatch(r"\+?0*([1-9][0-9]{0,9})(\.0{0,2})?", text)):
            problem = f"the count of {key!r} must be 1 or more, not {text!r}"
            raise pairs.error(pairs.heads.index(key), problem)
        counts[key] = int(whole[1])
    return counts


def write_labels(name: Name, ids: Sequence[str], labels: Sequence[object] | Ints) -> None:
    """Writes utt2spk text, in the order of `ids`."""

    def lines(block: slice) -> bytes:
        pairs = zip(ids[block], labels[block], strict=True)
        return "".join(f"{utterance} {label}\n" for utterance, label in pairs).encode()

    write_table(name, map(lines, blocks(len(ids), _LINES_PER_WRITE)))


def write_values(name: Name, ids: Sequence[str], values: Floats) -> None:
    """Writes `id number` lines with seven significant digits, in the order of `ids`."""
    write_labels(name, ids, [f"{value:.7g}" for value in values.tolist()])


def _binary_counts(scanner: Scanner) -> _Pairs | None:
    ids, counts = [], []
    while entry := scanner.accept(_BINARY_COUNT):
        ids.append(entry[1].decode(errors="replace"))
        counts.append(str(int.from_bytes(entry[2], "little", signed=True)))
    if ids and not scanner.at_end():
        raise scanner.error("the data ends in the middle of an entry; write it again")
    return _Pairs(scanner.name, ids, counts, np.arange(len(ids)) + 1) if ids else None


def _read_pairs(name: Name, roles: Sequence[str] = ("speaker",)) -> _Pairs:
    with open_if_hdf5(name) as reader:
        if reader:
            return _read_id_map(reader)
    with open_table(name) as stream:
        head, body = read_head(stream, str(name))
        return _pairs_of(head, chain.from_iterable(text.rows() for text in body), roles)


def _read_id_map(reader: Hdf5Reader) -> _Pairs:
    """SIDEKIT's IdMap."""
    if not reader.has("leftids", "rightids"):
        raise reader.error("this HDF5 file holds no labels; check the order of the arguments")
    speakers, utterances = reader.ids("leftids"), reader.ids("rightids")
    if not speakers or len(speakers) != len(utterances):
        raise reader.error("'leftids' and 'rightids' must be equally long, and not empty")
    return _Pairs(reader.name, speakers, utterances, np.arange(len(speakers)) + 1, layout=False)


def _pairs_of(head: Head, rows: Iterable[Row], roles: Sequence[str]) -> _Pairs:
    """Under a header, the ids are paired with the column that has the first of these roles."""
    heads: list[str] = []
    tails: list[str] = []
    lines: list[int] = []
    named = _named_columns(head, roles)
    is_wide = bool(named) and len(head.header) > 2
    for line, row in rows:
        if is_wide:
            head.check_width(line, row)
            row = [row[column] for column in sorted(named)]
        fields = [field for field in row if field]
        if len(fields) < 2:
            raise line_error(
                head.name, line, "only one field; give the id a value, or start a title with `# `"
            )
        heads += fields[:1] * (len(fields) - 1)
        tails += fields[1:]
        lines += [line] * (len(fields) - 1)
    return _Pairs(head.name, heads, tails, np.array(lines), named[0] < named[1] if named else None)


def _named_columns(head: Head, roles: Sequence[str]) -> list[int]:
    """The columns of the ids and of what is said about them, if the header shows them."""
    for ids in (*headed("utterance", head.header), *headed("speaker", head.header)):
        for role in roles:
            if values := headed(role, head.header, set(range(head.width)) - {ids}):
                return [ids, values[0]]
    if sum(map(bool, head.header)) > 2:
        raise DaadaptError(
            f"{head.name}: cannot tell which two of the columns `{' '.join(head.header)[:200]}` "
            f"to read; head them `utterance` and `{'value' if roles[0] == 'number' else roles[0]}`"
        )
    return []
