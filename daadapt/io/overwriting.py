"""Keeping a list of trials that stands, by a slip, where an output belongs."""

import os
from collections.abc import Collection
from contextlib import suppress

from daadapt.errors import DaadaptError
from daadapt.io.specifiers import Source, parse_target
from daadapt.io.streams import keeping_inputs


def keep_trials(output: str, remedy: str, test_ids: Collection[str] = ()) -> None:
    """Fails if `output` already holds a key, or trials that name any of `test_ids`."""
    name = parse_target(output).name
    if os.path.isfile(name) and _holds_trials(Source(name), test_ids):
        raise DaadaptError(f"{name} holds trials, which would be lost; {remedy}")


def _holds_trials(source: Source, test_ids: Collection[str]) -> bool:
    from daadapt.io.identify import Kind, identify
    from daadapt.io.trials import read_trials

    with keeping_inputs(), suppress(DaadaptError, OSError):  # any other file may be replaced
        kind = identify(source)
        if kind is Kind.TABLE:
            return not set(read_trials(source).test_ids).isdisjoint(test_ids)
        return kind in (Kind.KEY, Kind.TRIALS)
    return False
