"""Looking ahead in a stream of bytes that may be a pipe, with errors that say where."""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from daadapt.errors import DaadaptError
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.streams.files import open_input, temporary_copy
from daadapt.io.streams.specifiers import Source

HEAD_BYTES = 1 << 14  # enough to recognise any object, its key included
_LARGEST_READ = 1 << 22
_GZIP_START = b"\x1f\x8b\x08"
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1f]")
_SPACE = re.compile(rb"\s*")


class Scanner:
    """A window on a file: `buffer[position:]` has been read but not yet used."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.file, self.name = file, name
        self.key: str | None = None  # the entry being read, for messages
        self.buffer, self.position = b"", 0
        self.size = _regular_size(file)

    def error(self, problem: str) -> DaadaptError:
        place = self.name if self.key is None else f"{self.name}, entry {self.key!r}"
        return DaadaptError(f"{place}: {problem}")

    def fill(self, count: int) -> int:
        """Tries to have `count` unused bytes in the buffer, and returns how many there are."""
        held = len(self.buffer) - self.position
        if held < count:
            pieces = [self.buffer[self.position :]] if held else []  # one piece is not copied
            # In pieces, so that a size which a header only claims is never allocated.
            while held < count and (
                piece := self.file.read(min(max(count - held, HEAD_BYTES), _LARGEST_READ))
            ):
                pieces.append(piece)
                held += len(piece)
            self.buffer, self.position = b"".join(pieces), 0
        return held

    def peek(self, count: int) -> bytes:
        self.fill(count)
        return self.buffer[self.position : self.position + count]

    def take(self, count: int) -> memoryview:
        """Exactly `count` bytes."""
        held = len(self.buffer) - self.position
        if held < count:
            held = self.fill(count) if self.size is None else held + self.size - self.file.tell()
        if held < count or self.fill(count) < count:
            raise self.error(
                f"the data ends early ({count:,} more bytes are due and {max(held, 0):,} are "
                "left); it is truncated or corrupt, so make it again"
            )
        self.position += count
        return memoryview(self.buffer)[self.position - count : self.position]

    def take_through(self, end: bytes, limit: int = MAX_LINE_BYTES) -> bytes:
        """The bytes up to and including the next byte `end`, or else all that are left."""
        data = self.read_through(end, limit + 1)
        if len(data) > limit:
            raise self.error(f"a line or vector is over {limit >> 20} MB long; check the file")
        return data

    def read(self, count: int) -> bytes:
        """With `readline`, this lets the reader of tables use a scanner as a file."""
        return bytes(self.take(min(count, self.fill(count))))

    def readline(self, limit: int) -> bytes:
        return self.read_through(b"\n", limit)

    def read_through(self, end: bytes, limit: int) -> bytes:
        """Like `take_through`, but it stops at the limit."""
        held = 0
        while (index := self.buffer.find(end, self.position + held)) < 0:
            held = len(self.buffer) - self.position
            if held >= limit or self.fill(min(2 * held + 1, limit)) == held:
                return self.read(min(held, limit))
        return self.read(min(index + 1 - self.position, limit))

    def match(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """Matches a short pattern here, without using anything up."""
        self.fill(HEAD_BYTES)
        return pattern.match(self.buffer, self.position)

    def accept(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        """Matches a short pattern here, and moves past it."""
        if match := self.match(pattern):
            self.position = match.end()
        return match

    def at_end(self) -> bool:
        """Skips white space, and says whether that was all."""
        skipped = 0
        while (space := self.accept(_SPACE)) and space[0]:
            if (skipped := skipped + len(space[0])) > MAX_LINE_BYTES:
                raise self.too_blank()
        return not self.fill(1)

    def too_blank(self) -> DaadaptError:
        return self.error(f"over {MAX_LINE_BYTES >> 20} MB in a row are blank; check the file")

    def seek(self, offset: int) -> None:
        """Moves to an offset in the file; at no cost, if that is in the buffer."""
        self.position = offset - (self.file.tell() - len(self.buffer))
        if not 0 <= self.position <= len(self.buffer):
            self.file.seek(offset)
            self.buffer, self.position = b"", 0

    def unexpected(self, wanted: str) -> DaadaptError:
        """The error for finding something other than `wanted` here."""
        head = self.peek(30)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return self.error("this is UTF-16 text; save it as UTF-8")
        found = repr(head)[1:] if head else "the end of the data"
        if _NOT_TEXT.search(head):
            found = "other binary data"
        return self.error(f"expected {wanted} but found {found}; see `daadapt info` for this file")


@contextmanager
def scan(source: Source) -> Iterator[Scanner]:
    with open_input(source) as file:
        scanner = Scanner(file, str(source))
        if scanner.peek(3) == _GZIP_START:
            raise scanner.error("this is gzip data; end its name in .gz, or give 'zcat FILE |'")
        if scanner.peek(3) == codecs.BOM_UTF8:
            scanner.take(3)
        yield scanner


@contextmanager
def seekable_file(scanner: Scanner) -> Iterator[BinaryIO]:
    """A regular file that holds just the unused bytes. A pipe, or the end of a file, is copied."""
    unused = scanner.buffer[scanner.position :]
    if scanner.size is not None and scanner.file.tell() == len(unused):
        yield scanner.file
    else:
        with temporary_copy(scanner.file, unused) as copy:
            yield copy


def _regular_size(file: BinaryIO) -> int | None:
    # A gzip file has a descriptor too, but that of the zipped bytes.
    if not isinstance(getattr(file, "raw", None), io.FileIO):
        return None
    status = os.fstat(file.fileno())
    return status.st_size if stat.S_ISREG(status.st_mode) else None
