"""Kaldi's extended file names (`-`, pipes, offsets), and outputs that appear whole or not."""

import errno
import gzip
import io
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, cast

from daadapt.errors import DaadaptError

Name = str | os.PathLike[str]

TEMPORARY_PREFIX = ".tmp-"

_OPEN_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")
# A stage that dies of SIGPIPE was cut short on purpose by a later one, such as `head`.
_CUT_SHORT = (-signal.SIGPIPE, 128 + signal.SIGPIPE)
_SECONDS_TO_EXIT = 0.3

# For each open `protecting_inputs` block, the device and inode of every file that it has read.
_inputs: list[set[tuple[int, int]]] = []
# Inside an `appearing_together` block, each finished output's name and its temporary file.
_finished: ContextVar[dict[str, Path] | None] = ContextVar("finished outputs", default=None)


@dataclass(frozen=True)
class Input:
    """A name, and the `copy` to read in its place once a pipe of that name has been used up."""

    name: str
    copy: BinaryIO | None = field(default=None, kw_only=True)

    def __str__(self) -> str:
        return "standard input" if self.name in ("", "-") else self.name

    def __fspath__(self) -> str:
        return self.name


def is_command(name: Name) -> bool:
    """Whether this input name is `command |`."""
    return os.fspath(name).rstrip().endswith("|")


def is_plain_file(name: Name) -> bool:
    """Whether this input name is a regular file that is read as it is, so that it can seek."""
    name = os.fspath(name)
    return name != "-" and not is_command(name) and not _is_zipped(name) and os.path.isfile(name)


def is_file_output(name: Name) -> bool:
    """Whether this output name will be a regular file."""
    name = os.fspath(name)
    return name not in ("", "-") and name[0] != "|" and not _is_special(name)


def is_plain_output(name: Name) -> bool:
    """Whether this output name will be a regular file that holds the bytes as written."""
    return is_file_output(name) and not _is_zipped(os.fspath(name))


def names_folder(name: str) -> bool:
    """Whether this output name is a folder, or asks for one."""
    return not name.startswith("|") and (os.path.isdir(name) or name.endswith("/"))


def check_writable(name: str) -> None:
    if name in ("-", "/dev/stdout") and sys.__stdout__ is None:
        raise DaadaptError("standard output is closed; name a file to write")
    if names_folder(name):
        raise DaadaptError(f"{name} is a folder; name a file to write")
    if not is_file_output(name):
        return
    if not os.access(folder := os.path.dirname(os.path.realpath(name)), os.W_OK):
        raise DaadaptError(f"cannot write {name}: the folder {folder} is missing or read-only")
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise DaadaptError(f"{name} is read-only; remove it, or name another output")


def split_offset(name: str) -> tuple[str, int]:
    """`file:offset` in its two parts; the offset is 0 if there is none."""
    path, colon, offset = name.rpartition(":")
    return (path, int(offset)) if colon and re.fullmatch("[0-9]{1,18}", offset) else (name, 0)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """No output of this block may replace a file that it has read.

    A file that an inner block reads is protected only there.
    """
    _inputs.append(set())
    try:
        yield
    finally:
        _inputs.pop()


def note_input(path: str) -> None:
    """For a reader that opens files by itself."""
    if _inputs:
        _inputs[-1].add(_identity(path))


@contextmanager
def open_input(name: Name) -> Iterator[BinaryIO]:
    """Reads a file, `file:offset`, `-` or `command |`. A `.gz` file is unzipped."""
    copy, name = name.copy if isinstance(name, Input) else None, os.fspath(name)
    if copy:
        copy.seek(0)
        yield copy
    elif name in ("", "-"):
        yield sys.stdin.buffer
    elif is_command(name):
        with _shell(name.rstrip()[:-1], stdout=subprocess.PIPE) as process:
            pipe = cast(BinaryIO, process.stdout)
            yield pipe
            while pipe.read(1 << 16):  # the command's status counts only once it has finished
                pass
    else:
        path, offset = (name, 0) if os.path.exists(name) else split_offset(name)
        with open_file(path) as file:
            note_input(path)
            if offset:
                file.seek(offset)
            yield file


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """Reads a path that is never taken for a command. A `.gz` file is unzipped."""
    try:
        with gzip.open(path) if _is_zipped(path) else open(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DaadaptError(f"{path} is not a whole gzip file ({error}); remake it") from error


@contextmanager
def open_output(name: Name) -> Iterator[BinaryIO]:
    """Writes a file (whole or not at all), a device, `-` or `| command`. `.gz` is zipped."""
    name = os.fspath(name)
    if name in ("", "-"):
        with _standard_output() as file:
            yield file
    elif name.startswith("|"):
        try:
            with _shell(name[1:], stdin=subprocess.PIPE) as process:
                pipe = cast(BinaryIO, process.stdin)
                yield pipe
                pipe.close()
        except BrokenPipeError as error:
            raise DaadaptError(f"the command '{name}' did not read all of its input") from error
    else:
        with ExitStack() as stack:
            # Appending, so that /dev/stdout does not empty the file that it is redirected to.
            path = stack.enter_context(_staged(name))
            file = stack.enter_context(open(path, "ab", buffering=1 << 18))
            if _is_zipped(name):
                zipped = gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
                yield cast(BinaryIO, stack.enter_context(zipped))
            else:
                yield file


@contextmanager
def appearing_together(alone: bool = False) -> Iterator[None]:
    """The files written in this block take their names when it ends, and only if it succeeds.

    An inner block is part of the outer one, unless it stands `alone`.
    """
    if _finished.get() is not None and not alone:
        yield
        return
    finished: dict[str, Path] = {}
    outer = _finished.set(finished)
    try:
        yield
        for name in finished:
            _refuse_input(name)  # again, since an input may be opened after the output
        for name, temporary in finished.items():
            temporary.replace(os.path.realpath(name))
    finally:
        _finished.reset(outer)
        for temporary in finished.values():
            temporary.unlink(missing_ok=True)


def written_size(name: Name) -> int:
    """The size of an output, which may still be waiting for its name."""
    return os.path.getsize((_finished.get() or {}).get(os.fspath(name), name))


@contextmanager
def _staged(name: str) -> Iterator[Path]:
    """An empty temporary file that will take the place of `name` if the block succeeds.

    A symbolic link is written through and an old file's mode is kept. A device or FIFO cannot be
    replaced, so it is yielded itself.
    """
    check_writable(name)
    target = Path(os.path.realpath(name))
    temporary = target.with_name(f"{TEMPORARY_PREFIX}{os.urandom(4).hex()}-{target.name[-50:]}")
    try:
        if _is_special(name):
            yield Path(name)
            return
        _refuse_input(name)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        with appearing_together(), ExitStack() as on_failure:
            on_failure.callback(temporary.unlink, missing_ok=True)
            temporary.touch(0o666 if mode is None else 0o600, exist_ok=False)
            yield temporary
            if mode is not None:
                temporary.chmod(mode)
            finished = cast(dict[str, Path], _finished.get())
            if name in finished:
                raise DaadaptError(f"{name} is named for two outputs; give each its own file")
            finished[name] = temporary
            on_failure.pop_all()
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise DaadaptError(f"cannot write {name}: {os.strerror(error.errno)}") from error
        raise


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    """Always buffered. Under PYTHONUNBUFFERED it is a raw file, whose writes may stop short."""
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        with open(sys.stdout.fileno(), "wb", closefd=False) as buffered:
            yield buffered
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


@contextmanager
def using_temporary_folder() -> Iterator[None]:
    """Says which disk is full, since a nameless file's error cannot."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise DaadaptError(
            f"cannot keep a copy of the input in {tempfile.gettempdir()}: {error.strerror}; set "
            "TMPDIR to a folder with room for it"
        ) from error


def temporary_copy(file: BinaryIO, head: bytes = b"") -> BinaryIO:
    """A nameless temporary file that holds `head` and the rest of `file`."""
    with using_temporary_folder(), ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        copy.write(head)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        on_failure.pop_all()
    return copy


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _refuse_input(path: str) -> None:
    if _inputs and os.path.exists(path) and _identity(path) in _inputs[-1]:
        raise DaadaptError(f"{path} is also an input, which would be lost; name another output")


def _is_zipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def _is_special(path: str) -> bool:
    return bool(_OPEN_DESCRIPTOR.fullmatch(path)) or (
        os.path.exists(path) and not os.path.isfile(path)
    )


@contextmanager
def _shell(command: str, **pipes: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command line during the block; the failure of any of its stages is an error."""
    process = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], **pipes)
    try:
        yield process
        process.wait()
    except DaadaptError, BrokenPipeError:
        # Data that ends early is only the symptom, if the command has failed.
        with suppress(subprocess.TimeoutExpired):
            _check_status(command, process.wait(_SECONDS_TO_EXIT))
        raise
    finally:
        process.terminate()
        with suppress(BrokenPipeError):
            cast(BinaryIO, process.stdin or process.stdout).close()
        process.wait()
    _check_status(command, process.returncode)


def _check_status(command: str, status: int) -> None:
    if status and status not in _CUT_SHORT:
        raise DaadaptError(
            f"the command '{command.strip()}' failed with status {status}; see its messages above"
        )
