"""Tables that pair an id with others or with a value, such as utt2spk, spk2utt and utt2dur."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.io.text.heads import Head
from daadapt.io.text.lines import Row, line_error
from daadapt.io.text.words import headed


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


def pairs_of(head: Head, rows: Iterable[Row], roles: Sequence[str]) -> Pairs:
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
    return Pairs(head.name, heads, tails, np.array(lines), named[0] < named[1] if named else None)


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
