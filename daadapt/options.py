"""Checks of options, shared by a verb and its library call. Messages use the verb's spelling.

It imports no numpy, so that `--help` is quick.
"""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, Self

from daadapt.errors import DaadaptError


class OptionError(DaadaptError):
    """An option has a wrong value, or does not go with the others."""


class RivalOptionsError(OptionError):
    """Its arguments are options that exclude each other."""

    def __str__(self) -> str:
        return f"{' and '.join(self.args)} exclude each other; give one"


class Given(dict[str, Any]):
    """The options that the user set, by name. None of them may be ignored."""

    @classmethod
    def of(cls, **values: object) -> Self:
        """None and False mean that an option is not set."""
        return cls({n: v for n, v in values.items() if v is not None and v is not False})

    def has(self, *names: str) -> bool:
        """Whether any of these is set."""
        return not self.keys().isdisjoint(names)

    def reject(self, *names: str, because: str) -> None:
        for name in names:
            if name in self:
                raise OptionError(f"{flag(name)} does not apply {because}")

    def only_with(self, needed: str, *names: str) -> None:
        if needed not in self:
            self.reject(*names, because=f"without {flag(needed)}")

    def at_most_one(self, *names: str) -> None:
        if len(rivals := [flag(name) for name in names if name in self]) > 1:
            raise RivalOptionsError(*rivals)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value is not None and value not in list(choices):
        raise OptionError(f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}")


def check_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf
) -> None:
    if value is not None and not (isinstance(value, Real) and least <= float(value) <= most):
        raise OptionError(f"{flag(name)} must be a number from {least:g} to {most:g}")


def check_whole(name: str, value: object, least: int = 1) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise OptionError(f"{flag(name)} must be a whole number of at least {least}")


def check_rescaling(normalize_length: bool | None, simple: bool | None) -> None:
    """Kaldi's two options for the length of a vector in the PLDA's diagonal space."""
    if normalize_length is False and simple:
        raise OptionError(
            "--simple-length-normalization does not apply with --normalize-length=false"
        )
