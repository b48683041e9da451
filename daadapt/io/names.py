"""The files of `identify`: the enrolled speakers, and the names that test vectors get."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_labels
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.lines import write_table
from daadapt.io.vectors import read_vectors

if TYPE_CHECKING:
    from daadapt.service.gallery import Identification

log = logging.getLogger(__name__)

UNKNOWN = "unknown"


def read_gallery(source: Source, spk2utt: Name | None, dim: int) -> tuple[Floats, list[str]]:
    """The vectors to enrol, and the speaker of each. Without a map, that is its own id."""
    data = read_vectors(source, dim=dim)
    vectors, speakers = data.values, data.ids
    if spk2utt:
        speaker_of = read_labels(spk2utt, data.ids)
        vectors = vectors[rows_of(list(speaker_of), data.ids, str(spk2utt), str(source))]
        speakers = list(speaker_of.values())
    if UNKNOWN in speakers:
        raise DaadaptError(
            f"{spk2utt or source} has a speaker named {UNKNOWN!r}, which is what a test vector "
            "with no match is called; rename that speaker, or leave them out"
        )
    return vectors, speakers


def write_names(
    name: Name, chunks: Iterable[tuple[list[str], Identification]], with_candidates: bool
) -> None:
    """Writes `test name score` lines, and after each any pairs of a candidate and its score."""

    def line_blocks() -> Iterator[bytes]:
        total = named = 0
        for ids, found in chunks:
            rows = zip(ids, found.names, found.scores.tolist(), strict=True)
            lines = [f"{test} {speaker or UNKNOWN} {score:.6f}" for test, speaker, score in rows]
            for rank in range(found.candidates.shape[1] if with_candidates else 0):
                pairs = found.candidates[:, rank], found.candidate_scores[:, rank].tolist()
                lines = [
                    f"{line} {speaker} {score:.6f}" if speaker else line
                    for line, speaker, score in zip(lines, *pairs, strict=True)
                ]
            total, named = total + len(ids), named + sum(map(bool, found.names))
            yield "\n".join([*lines, ""]).encode()
        log.info("named %d of the %d test vectors", named, total)

    write_table(name, line_blocks())
