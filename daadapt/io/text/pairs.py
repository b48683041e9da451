"""Tables that pair an id with others or with a value, such as utt2spk, spk2utt and utt2dur."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.io.text.lines import Row, line_error
from daadapt.io.text.words import plain_heading

# Headings, from the surest down, in lower case without punctuation.
_UTTERANCE_HEADINGS = [
    r"(utt(erance)?|seg(ment)?)s?(ids?)?",
    r"ids?|key",
    r"(file(name)?|path|wav|audio)(id)?",
]
SPEAKER_HEADINGS = [r"(spk|speaker|subject|model|cluster|label|client|reco(rding)?)s?(id)?"]
GROUP_HEADINGS = [
    r"(group|domain|condition|channel|session|uniq|lang(uage)?|gender|sex|value)(id)?",
    *SPEAKER_HEADINGS,
]
NUMBER_HEADINGS = [r"count|num\w+|dur(ation)?s?|length|seconds|snr|prob(ability)?|confidence|value"]


@dataclass(frozen=True)
class Pairs:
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


def pairs_of(rows: Iterable[Row], name: str, headings: list[str]) -> Pairs:
    heads: list[str] = []
    tails: list[str] = []
    lines: list[int] = []
    header: list[str] = []
    named: list[int] = []
    for line, row in rows:
        if not header:
            header, named = row, _named_columns(row, headings)
        if named and row == header:
            continue
        if named and not heads and len(row) == len(header) + 1 and row[0] == "1":
            header, named = ["", *header], [column + 1 for column in named]  # R's row numbers
        if named and len(header) > 2:
            if len(row) != len(header):
                raise line_error(name, line, f"give the {len(header)} fields of the header")
            row = [row[column] for column in sorted(named)]
        fields = [field for field in row if field]
        if len(fields) < 2:
            raise line_error(
                name, line, "only one field; give the id a value, or start a title with `# `"
            )
        heads += fields[:1] * (len(fields) - 1)
        tails += fields[1:]
        lines += [line] * (len(fields) - 1)
    if not heads:
        raise DaadaptError(f"{name} is empty; check the step that wrote it")
    return Pairs(name, heads, tails, np.array(lines), named[0] < named[1] if named else None)


def _named_columns(row: list[str], headings: list[str]) -> list[int]:
    """If the row is a header, the columns of the ids and of what is said about them."""
    words = [plain_heading(word) for word in row]

    def matching(patterns: list[str]) -> list[int]:
        return [
            i for pattern in patterns for i, word in enumerate(words) if re.fullmatch(pattern, word)
        ]

    for ids in matching(_UTTERANCE_HEADINGS + SPEAKER_HEADINGS):
        for values in matching(
            headings + GROUP_HEADINGS + NUMBER_HEADINGS if len(row) == 2 else headings
        ):
            if ids != values:
                return [ids, values]
    return []
