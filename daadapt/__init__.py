"""Unsupervised domain adaptation of speaker-verification back ends."""

from typing import TYPE_CHECKING

from daadapt.errors import DaadaptError

if TYPE_CHECKING:
    from daadapt.api import Backend

__all__ = ["Backend", "DaadaptError"]
__version__ = "0.3.0"


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `daadapt --help` does not wait for numpy.
    if name == "Backend":
        from daadapt.api import Backend

        return Backend
    raise AttributeError(f"module 'daadapt' has no attribute {name!r}")
