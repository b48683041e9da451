"""The options that the sweeps share."""

from pathlib import Path
from typing import Any

import click

from daadapt.cli.options import Number

PATH = click.Path(path_type=Path)


class Numbers(click.ParamType[list[float]]):
    """Numbers in one word, with spaces or commas between them."""

    name = "numbers"

    def __init__(self, each: click.ParamType[float]) -> None:
        self._each = each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return [self._each.convert(word, param, ctx) for word in value.replace(",", " ").split()]


alphas_option = click.option(
    "--alphas", type=Numbers(Number(0, 1)), default="", help="To try, besides 0.5 and 1."
)
experiment_option = click.option("--experiment", required=True, help="The report's name for it.")
job_option = click.option("--job", type=click.IntRange(1), default=1, help="Counting from 1.")
num_jobs_option = click.option("--num-jobs", type=click.IntRange(1), default=1)
