"""Kaldi's table specifiers: `ark:file`, `scp,p:file`, `ark,t:-`, `ark,scp:archive,index`."""

import glob
import os
import re
import weakref
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import BinaryIO, Self

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import (
    Input,
    Name,
    is_command,
    open_input,
    open_output,
    split_offset,
    temporary_copy,
)

# Kaldi's flags. All but `t` and `p` are hints about order and buffering, which change nothing here.
_READ_FLAGS = ("b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg")
_WRITE_FLAGS = ("b", "t", "f", "nf", "p")
_KINDS = ("ark", "scp")
_NPY = re.compile("npy:(.+?)(?:,([^,]+))?", re.DOTALL)
_WILDCARD = re.compile(r"[*?]|\[.+\]")
_NUMBER = re.compile("([0-9]+)")

type Sources = Name | Sequence[Name]


@dataclass(frozen=True)
class Source(Input):
    """What to read. `kind` is "ark", "scp", or None for a plain name, which its content decides."""

    kind: str | None = None
    permissive: bool = False
    allow_commands: bool = False  # whether the commands inside an scp file may run
    id_list: str | None = None  # names the rows of an .npy matrix
    first_row: int = 0  # rows without ids are numbered from this
    is_read_whole: bool = False  # so a reader need not give a little at a time

    @property
    def is_pattern(self) -> bool:
        """Whether the name has wildcards, and no file has that very name."""
        name = self.name
        if self.copy or is_command(name) or not _WILDCARD.search(name):
            return False
        return not (os.path.lexists(name) or os.path.lexists(split_offset(name)[0]))

    @property
    def can_reread(self) -> bool:
        if self.copy or self.is_pattern:
            return True
        return self.name != "-" and (os.path.isfile(self.name) or os.path.isdir(self.name))

    def kept(self) -> Self:
        """A source that can be read again and again: a pipe is copied to a temporary file."""
        if self.can_reread:
            return self
        with open_input(self) as file:
            copy = temporary_copy(file)
        source = replace(self, copy=copy)
        weakref.finalize(source, copy.close)
        return source


@dataclass(frozen=True)
class Target:
    """What to write. `plain` means no prefix was given; `index` names an scp file to write too."""

    name: str
    plain: bool = True
    hdf5: bool = False
    text: bool = False
    index: str | None = None

    def __fspath__(self) -> str:
        return self.name

    @property
    def suffix(self) -> str:
        """What a plain name ends in, such as "npz", less any .gz."""
        name = self.name.lower().removesuffix(".gz")
        return os.path.splitext(name)[1][1:] if self.plain and not name.startswith("|") else ""

    @property
    def form(self) -> str | None:
        """The form of vectors, other than Kaldi's and HDF5, that the name asks for."""
        return self.suffix if self.suffix in ("npy", "npz", "csv", "tsv") else None

    @property
    def archive(self) -> bool:
        """Whether the name asks for an archive, where a text list would also be possible."""
        return not self.plain or self.name.lower().endswith((".ark", ".ark.gz"))


def parse_source(specifier: Name, allow_commands: bool = False) -> Source:
    """A `Source` is returned as it is."""
    if isinstance(specifier, Source):
        return specifier
    if match := _NPY.fullmatch(os.fspath(specifier)):
        return Source(match[1], id_list=match[2])
    if os.fspath(specifier).startswith(("csv:", "tsv:")):  # as Hyperion's recipes name an index
        return Source(os.fspath(specifier)[4:], allow_commands=allow_commands)
    words, name = _split(specifier, _READ_FLAGS)
    kinds = [word for word in words if word in _KINDS]
    if len(kinds) > 1:
        raise DaadaptError(f"cannot read '{specifier}': give one of ark: and scp:")
    permissive = _last_of(words, "p", "np") == "p"
    return Source(name, kinds[0] if kinds else None, permissive, allow_commands)


def parse_sources(specifiers: Sources) -> list[Source]:
    """One source or several, with each pattern replaced by its matches in natural order."""
    listed = [specifiers] if isinstance(specifiers, str | os.PathLike) else specifiers
    sources = []
    for source in map(parse_source, listed):
        if not source.is_pattern:
            sources.append(source)
        elif names := glob.glob(source.name, recursive=True):
            sources += [replace(source, name=name) for name in sorted(names, key=natural_order)]
        else:
            raise DaadaptError(f"no file matches {source}")
    if not sources:
        raise DaadaptError("no input is named")
    return sources


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts xvector.2.ark before xvector.10.ark."""
    parts = _NUMBER.split(name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts), name


def sources_name(specifiers: Sources) -> str:
    """What to call one source or several in a message."""
    if isinstance(specifiers, str | os.PathLike):
        return str(parse_source(specifiers))
    names = [str(parse_source(specifier)) for specifier in specifiers]
    return " ".join(names if len(names) < 4 else [names[0], "...", names[-1]])


def parse_target(specifier: Name) -> Target:
    if isinstance(specifier, Target):
        return specifier
    if _NPY.fullmatch(os.fspath(specifier)):
        raise DaadaptError(f"cannot write '{specifier}': name FILE.npy, whose ids go to FILE.ids")
    words, name = _split(specifier, _WRITE_FLAGS)
    kinds = [word for word in words if word in _KINDS]
    text = _last_of(words, "t", "b") == "t"
    if not kinds:
        ends_in = name.lower().removesuffix(".gz").endswith
        return Target(name, hdf5=ends_in((".h5", ".hdf5")), text=ends_in(".txt"))
    if kinds == ["ark"]:
        return Target(name, plain=False, text=text)
    if kinds == ["scp"]:
        raise DaadaptError(
            f"cannot write '{specifier}': a file for each entry is not offered; for an archive "
            f"with this index, give ark,scp:FILE.ark,{name}"
        )
    archive, _, index = name.partition(",")
    if kinds != ["ark", "scp"] or not archive or not index:
        raise DaadaptError(f"cannot write '{specifier}': give ark:FILE or ark,scp:FILE,INDEX")
    return Target(archive, plain=False, text=text, index=index)


def open_table(specifier: Name) -> AbstractContextManager[BinaryIO]:
    """`open_input` for a table that may also be named as Kaldi does: `ark:utt2spk`."""
    source = parse_source(specifier)
    if source.kind == "scp":
        raise DaadaptError(f"'{specifier}' must be a table, not an index: write ark: for scp:")
    return open_input(source)


def create_table(specifier: Name) -> AbstractContextManager[BinaryIO]:
    """`open_output` for a table that may also be named as Kaldi does: `ark,t:labels`."""
    return open_output(table_target(specifier).name)


def table_target(specifier: Name) -> Target:
    """The name of a text table."""
    target = parse_target(specifier)
    if target.index:
        raise DaadaptError(f"cannot write an index to the table '{specifier}': give ark,t:FILE")
    if target.hdf5:
        raise DaadaptError(f"this output is a text table, not HDF5; give {specifier} another name")
    return target


def plain_target(specifier: Name) -> Target:
    """The name of a single object, such as a model. Kaldi too refuses `ark:` there."""
    target = parse_target(specifier)
    if not target.plain:
        raise DaadaptError(f"this output is not an archive; write {target.name} for '{specifier}'")
    return target


def _split(specifier: Name, flags: tuple[str, ...]) -> tuple[list[str], str]:
    """The words before the colon and the name after it. A plain name has no words."""
    specifier = os.fspath(specifier)
    match = re.fullmatch(r"([a-z]+(?:, *[a-z]+)*):(.*)", specifier, re.DOTALL)
    words = re.findall("[a-z]+", match[1]) if match else []
    if not match or not any(word in _KINDS for word in words):
        return [], specifier
    for word in words:
        if word not in _KINDS + flags:
            raise DaadaptError(
                f"unknown flag '{word}' in '{specifier}'; the flags here are {', '.join(flags)}"
            )
    return words, match[2]


def _last_of(words: list[str], *choices: str) -> str | None:
    return next((word for word in reversed(words) if word in choices), None)
