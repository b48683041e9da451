"""Our small JSON files: one object, with a format version."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name, open_input, open_output

FORMAT_VERSION = 1
MOST_BYTES = 2**26


@contextmanager
def read_json(name: Name, kind: str, remedy: str) -> Iterator[dict[str, Any]]:
    """The file's fields. If the block finds one missing or of a wrong type, the file is blamed."""
    with open_input(name) as file:
        text = file.read(MOST_BYTES)
    try:
        fields = json.loads(text)
        if not isinstance(fields, dict):
            raise TypeError("no object")
        if fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
            raise DaadaptError(
                f"{name} is not in version {FORMAT_VERSION} of its format, and may come from a "
                f"newer daadapt; upgrade, or {remedy}"
            )
        yield fields
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        problem = f"no field {error}" if isinstance(error, KeyError) else error
        raise DaadaptError(f"{name} is not a JSON {kind} ({problem}); {remedy}") from error


def write_json(name: Name, fields: Mapping[str, Any]) -> None:
    with open_output(name) as file:
        file.write(encode_json(fields))


def encode_json(fields: Mapping[str, Any]) -> bytes:
    versioned = {"format_version": FORMAT_VERSION, **fields}
    return json.dumps(versioned, indent=2, default=lambda number: number.tolist()).encode() + b"\n"
