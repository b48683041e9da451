"""Reading keyed objects from an archive or through an scp file, whichever the input is."""

import os
import re
from collections.abc import Callable, Iterator

from daadapt.arrays import Floats
from daadapt.io.kaldi.archives import (
    ENTRY_START,
    KEYLESS_START,
    Object,
    Run,
    archive_entries,
    archive_runs,
)
from daadapt.io.kaldi.csv_index import is_csv_index
from daadapt.io.kaldi.scp import ScpReader
from daadapt.io.streams.scanner import Scanner
from daadapt.io.streams.specifiers import Source

# A key, then a command or `file:offset`, with a range or not.
_SCP_LINE = re.compile(
    rb"\s*+\S++[ \t]++([^\0\r\n]+?)(?:(\|)|:[0-9]+(?:\[[0-9:,]*\])?)[ \t]*(?:[\r\n]|\Z)"
)
_NPY_LINE = re.compile(rb"\s*+\S++(?<!\.npy)[ \t]++\S+\.npy[ \t]*(?:[\r\n]|\Z)")


def looks_like_scp(scanner: Scanner) -> bool:
    """Three fields that end in `:number` are a scored trial, unless two of them name a file."""
    if scanner.match(_NPY_LINE) or is_csv_index(scanner):
        return True
    line = scanner.match(_SCP_LINE)
    return bool(line and (line[2] or len(line[1].split()) == 1 or os.path.isfile(line[1])))


def is_archive(scanner: Scanner) -> bool:
    return bool(scanner.match(ENTRY_START) or scanner.match(KEYLESS_START))


def read_entries(
    scanner: Scanner, source: Source, read: Callable[[Scanner], Object]
) -> Iterator[tuple[str, Object | Floats]]:
    """Each key with the object that `read` finds."""
    if not _is_scp(scanner, source):
        yield from archive_entries(scanner, read, source.permissive)
        return
    with ScpReader(scanner, source) as scp:
        yield from scp.entries(read)


def read_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    """Keys with their vectors, unchecked, in runs of one length and precision."""
    if not _is_scp(scanner, source):
        yield from archive_runs(scanner, source.permissive)
        return
    with ScpReader(scanner, source) as scp:
        yield from scp.runs()


def _is_scp(scanner: Scanner, source: Source) -> bool:
    archive = is_archive(scanner)
    if source.kind == "scp" and archive:
        raise scanner.error("this is an archive, not an scp file; write ark: for scp:")
    if source.kind == "ark" and not archive and looks_like_scp(scanner):
        raise scanner.error("this is an scp file, not an archive; write scp: for ark:")
    return not archive and source.kind != "ark"
