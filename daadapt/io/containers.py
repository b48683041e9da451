"""Reading keyed objects from an archive or through an scp file, whichever the input is."""

import re
from collections.abc import Callable, Iterator

from daadapt.arrays import Floats
from daadapt.io.archives import (
    ENTRY_START,
    KEYLESS_START,
    Object,
    Run,
    archive_entries,
    archive_runs,
)
from daadapt.io.scanner import Scanner
from daadapt.io.scp import ScpReader
from daadapt.io.specifiers import Source

# A key, then `file:offset` (with a range or not) or a command.
SCP_START = re.compile(rb"\s*\S+[ \t]+[^\0\r\n]+(?::[0-9]+(?:\[[0-9:,]*\])?|\|)[ \t]*(?:[\r\n]|$)")


def is_archive(scanner: Scanner) -> bool:
    return bool(scanner.match(ENTRY_START) or scanner.match(KEYLESS_START))


def read_entries(
    scanner: Scanner, source: Source, read: Callable[[Scanner], Object], allow_commands: bool
) -> Iterator[tuple[str, Object | Floats]]:
    """Each key with the object that `read` finds."""
    if not _is_scp(scanner, source):
        yield from archive_entries(scanner, read, source.permissive)
        return
    with ScpReader(scanner, permissive=source.permissive, allow_commands=allow_commands) as scp:
        yield from scp.entries(read)


def read_runs(scanner: Scanner, source: Source, allow_commands: bool) -> Iterator[Run]:
    """Keys with their vectors, unchecked, in runs of one length and precision."""
    if not _is_scp(scanner, source):
        yield from archive_runs(scanner, source.permissive)
        return
    with ScpReader(scanner, permissive=source.permissive, allow_commands=allow_commands) as scp:
        yield from scp.runs()


def _is_scp(scanner: Scanner, source: Source) -> bool:
    archive = is_archive(scanner)
    if source.kind == "scp" and archive:
        raise scanner.error("this is an archive, not an scp file; write ark: for scp:")
    if source.kind == "ark" and not archive and scanner.match(SCP_START):
        raise scanner.error("this is an scp file, not an archive; write scp: for ark:")
    return not archive and source.kind != "ark"
