"""Kaldi's ways of giving options, rewritten as the plain `--name=value` that click parses."""

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click

from daadapt.errors import DaadaptError

# For an option without `=`: its value, unless the next word fits the pattern and is the value.
_BARE_SWITCH = ("true", re.compile("true|false", re.IGNORECASE))
_BARE_VERBOSE = ("1", re.compile(r"-?\d+"))


class Number(click.FloatRange):
    """A float in a range. click's own lets NaN through, since no comparison with it holds."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


def canonical_arguments(
    parameters: Iterable[click.Parameter], words: list[str]
) -> tuple[list[str], set[str]]:
    """The command line for click, and the names of the options that only a config file sets.

    Each option becomes `--name=value`, in its first spelling. The options of each `--config` file
    are added unless they are typed too, and an option with an empty value is left out.
    """
    options = {
        spelling: parameter
        for parameter in parameters
        if isinstance(parameter, click.Option)
        for spelling in parameter.opts
    }
    typed, others = _split_options(options, words)
    from_files = [
        setting
        for option, path in typed
        if option.name == "config" and path
        for setting in _read_config(options, path)
    ]
    overridden = {option for option, _ in typed}
    from_files = [(option, value) for option, value in from_files if option not in overridden]
    values: dict[str, list[str]] = {}
    for option, value in from_files + typed:
        name = option.opts[0]
        values[name] = [*values.get(name, []), value] if value else []  # `--name=` is "not set"
    settings = [f"{name}={value}" for name in values for value in values[name]]
    return settings + others, {option.opts[0] for option, _ in from_files}


def _split_options(
    options: Mapping[str, click.Option], words: Iterable[str]
) -> tuple[list[tuple[click.Option, str]], list[str]]:
    """The known options with their values, and all the other words."""
    settings, others, queue = [], [], deque(words)
    while queue and queue[0] != "--":
        word = queue.popleft()
        name, equals, value = word.partition("=")
        option = options.get(name.lower().replace("_", "-"))
        if option is None:
            others.append(word)
            continue
        if not equals:
            value = _following_value(option, queue)
        settings.append((option, value))
    return settings, [*others, *queue]


def _following_value(option: click.Option, queue: deque[str]) -> str:
    if option.type is click.BOOL or option.name == "verbose":
        bare, values = _BARE_SWITCH if option.type is click.BOOL else _BARE_VERBOSE
        return queue.popleft() if queue and values.fullmatch(queue[0]) else bare
    if not queue:
        raise DaadaptError(f"{option.opts[0]} needs a value")
    return queue.popleft()


def _read_config(
    options: Mapping[str, click.Option], path: str
) -> Iterator[tuple[click.Option, str]]:
    from daadapt.io.option_files import option_lines

    for number, name, text in option_lines(path):
        word = name if text is None else f"{name}={text}"
        try:
            settings, unknown = _split_options(options, [word])
            if unknown or settings[0][0].name == "config":
                raise DaadaptError(
                    f"{name!r} is not an option that this verb reads from a file; "
                    "write one --name=value a line, and see --help"
                )
            option, value = settings[0]
            if value:
                option.type.convert(value, option, None)
        except (DaadaptError, click.BadParameter) as error:
            raise DaadaptError(f"{path}, line {number}: {error}") from error
        yield option, value
