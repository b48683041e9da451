"""Our small JSON files: one object, with the version of its own kind's format."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name, open_input, open_output

MOST_BYTES = 2**26


@contextmanager
def read_json(name: Name, kind: str, remedy: str, version: int = 1) -> Iterator[dict[str, Any]]:
    """The fields of a file of `version` or earlier.

    If the block finds one missing or of a wrong type, the file is blamed.
    """
    with open_input(name) as file:
        text = file.read(MOST_BYTES)
    try:
        fields = json.loads(text)
        if not isinstance(fields, dict):
            raise TypeError("no object")
        if (found := fields.get("format_version", 1)) not in range(1, version + 1):
            raise DaadaptError(
                f"{name} is in version {found} of its format, and may come from a newer daadapt; "
                f"upgrade, or {remedy}"
            )
        yield fields
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        problem = f"no field {error}" if isinstance(error, KeyError) else error
        raise DaadaptError(f"{name} is not a JSON {kind} ({problem}); {remedy}") from error


def write_json(name: Name, fields: Mapping[str, Any], version: int = 1) -> None:
    with open_output(name) as file:
        file.write(encode_json(fields, version))


def encode_json(fields: Mapping[str, Any], version: int = 1) -> bytes:
    versioned = {"format_version": version, **fields}
    return json.dumps(versioned, indent=2, default=lambda number: number.tolist()).encode() + b"\n"
