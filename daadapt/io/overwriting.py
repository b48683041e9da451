"""Checks on an output's name, before any work: slips that would lose a result or a file."""

import os
from collections.abc import Callable, Iterable

from daadapt.errors import DaadaptError
from daadapt.io.specifiers import Source, parse_target
from daadapt.io.streams import Name, is_plain_output, keeping_inputs


def check_outputs(*outputs: Name | None) -> None:
    """Fails if an output's folder cannot be written to, or two outputs are one file."""
    names = [parse_target(output).name for output in outputs if output]
    paths = [os.path.realpath(name) for name in names]
    for name, path in zip(names, paths, strict=True):
        folder = os.path.dirname(path)
        if is_plain_output(name) and not os.access(folder, os.W_OK):
            raise DaadaptError(f"cannot write {name}: the folder {folder} is missing or read-only")
        if paths.count(path) > 1:
            raise DaadaptError(f"{name} is named for two outputs; give each its own file")


def keep_trials(output: str, remedy: str, test_ids: Callable[[], Iterable[str]]) -> None:
    """Fails if `output` already holds a key, or trials that name any of `test_ids`."""
    name = parse_target(output).name
    if os.path.isfile(name) and _holds_trials(Source(name), test_ids):
        raise DaadaptError(f"{name} holds trials, which would be lost; {remedy}")


def _holds_trials(source: Source, test_ids: Callable[[], Iterable[str]]) -> bool:
    from daadapt.io.identify import Kind, identify
    from daadapt.io.trials import read_trials

    try:
        with keeping_inputs():
            kind = identify(source)
            if kind is not Kind.TABLE:
                return kind in (Kind.KEY, Kind.TRIALS)
            listed = read_trials(source).test_ids
    except (DaadaptError, OSError):  # any other file may be replaced
        return False
    return not set(listed).isdisjoint(test_ids())
