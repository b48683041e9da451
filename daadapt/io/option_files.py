"""Files of options, one `--name=value` a line, as Kaldi's --config reads them."""

import re
from collections.abc import Iterator
from dataclasses import fields

from daadapt.cluster.settings import Ahc, Bottleneck, method_from
from daadapt.errors import DaadaptError, blaming

_STOP_OPTIONS = {"num_clusters", "threshold", "stop"}


def option_lines(path: str) -> Iterator[tuple[int, str, str | None]]:
    """Each line's number, option and value, which is None if the option stands bare."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = list(file)
    except UnicodeDecodeError as error:
        raise DaadaptError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            name, *rest = re.split(r"\s*=\s*|\s+", text, maxsplit=1)
            yield number, name, re.sub(r"""^(["'])(.*)\1$""", r"\2", rest[0]) if rest else None


def read_method[MethodType: (Ahc, Bottleneck)](path: str, kind: type[MethodType]) -> MethodType:
    """The `Ahc` or `Bottleneck` that a file for cluster-ahc or cluster-ib pins, less its stop."""
    known = {field.name for field in fields(kind)} | _STOP_OPTIONS
    options = {}
    for number, option, value in option_lines(path):
        name = option.lower().removeprefix("--").replace("-", "_")
        if name not in known or value is None:
            raise DaadaptError(
                f"{path}, line {number}: give --name=value, with one of {', '.join(sorted(known))}"
            )
        options[name] = value.lower()
    with blaming(path):
        return method_from(kind, options)
