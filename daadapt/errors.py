"""The error that bad input causes."""

from collections.abc import Iterator
from contextlib import contextmanager


class DaadaptError(Exception):
    """A fault that the user can mend. The message names the culprit and the remedy."""


@contextmanager
def blaming(context: str) -> Iterator[None]:
    """Put `context` before the message of an error inside: the mathematics knows no file names."""
    try:
        yield
    except DaadaptError as error:
        raise DaadaptError(f"{context}: {error}") from error
