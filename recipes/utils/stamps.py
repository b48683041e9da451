"""What a job's result depends on: the files that its command names, and the code that it runs."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from functools import cache
from glob import glob
from importlib.util import find_spec
from pathlib import Path

_IMPORT = re.compile(
    r"^[ \t]*(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE
)
_USES_DAADAPT = re.compile(r"(?:^|[\s;|&(]|bin/)daadapt(?:\s|\.\w|$)")


def file_times(command: Sequence[str], others: Iterable[str]) -> dict[str, list[int]]:
    """The size and time of the program, of the files that it is given, and of `others`."""
    program = _program(command)
    files = [program]
    for word in command[1:]:
        files += named_files(word, is_verb=program.name == "daadapt")
    for path in map(Path, others):
        files += sorted(path.rglob("*")) if path.is_dir() else named_files(str(path))
    found = {str(file): file.stat() for file in files if file.is_file()}
    return {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}


def named_files(word: str, is_verb: bool = False) -> list[Path]:
    """The files that a word names: bare, as `--name=ark:FILE`, in a pipe, or through an scp.

    daadapt's verbs also read a pattern's matches, and a folder's .npy files.
    """
    match = re.fullmatch(r"(?:--[\w-]+=)?((?:\w+,)*(?:ark|scp)(?:,\w+)*:)?(.*)", word, re.DOTALL)
    prefix, name = match.groups("") if match else ("", "")
    if name.endswith("|"):
        return [file for part in name.replace("|", " ").split() for file in named_files(part)]
    if is_verb and os.path.isdir(name):
        return sorted(Path(name).rglob("*.npy"))
    if not os.path.isfile(name):
        found = glob(name, recursive=True) if is_verb else []
        return [file for one in sorted(found) for file in named_files(prefix + one)]
    if "scp" not in prefix and not name.endswith(".scp"):
        return [Path(name)]
    entry = re.compile(r"^\S+[ \t]+(.*?)(?::\d+)?(?:\[.*\])?[ \t]*$", re.MULTILINE)
    archives = set(entry.findall(Path(name).read_text(errors="surrogateescape")))
    return [Path(name), *map(Path, sorted(filter(os.path.isfile, archives)))]


def code_digest(command: Sequence[str]) -> str:
    """Of the command's scripts, the modules beside them that they import, and daadapt if used.

    So a change to daadapt does not repeat days of Kaldi's work.
    """
    words = [str(_program(command)), *command[1:]]
    scripts = [Path(w) for w in words if w.endswith((".py", ".sh")) and os.path.isfile(w)]
    folders = [script.parent for script in scripts]
    for script in scripts:  # grows as imports are found
        modules = [f / f"{name}.py" for name in _imported(_source(script)) for f in folders]
        scripts += [m for m in dict.fromkeys(modules) if m not in scripts and m.is_file()]
    sources = [_source(script) for script in scripts]
    if any(map(_USES_DAADAPT.search, [*command, *sources])):
        sources.append(_package_digest())
    return _digest(sources)


def _program(command: Sequence[str]) -> Path:
    return Path(shutil.which(command[0]) or command[0])


def _imported(source: str) -> list[str]:
    """Every name that an import may take for a module, as a path."""
    names = []
    for package, members, module in _IMPORT.findall(source):
        names += [package or module, *(f"{package}.{one}" for one in re.findall(r"\w+", members))]
    return [name.strip(".").replace(".", "/") for name in names]


@cache
def _source(path: Path) -> str:
    return path.read_text("utf-8", "replace")


@cache
def _package_digest() -> str:
    package = find_spec("daadapt")
    if not package or not package.origin:
        return ""
    return _digest(map(_source, sorted(Path(package.origin).parent.rglob("*.py"))))


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()
