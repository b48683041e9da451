"""Measures `adapt` on task folders, each laid out as `daadapt simulate` writes one."""

import logging
from pathlib import Path

import click

from recipes.benchmark import sensitivity, tidy, untidy
from recipes.benchmark.markdown import print_table
from recipes.benchmark.scenarios import STARTS, Task

BY_TASK = {
    "headline": tidy.headline,
    "methods": tidy.methods,
    "calibration": tidy.calibrations,
    "labels": tidy.labels,
    "shortcuts": sensitivity.shortcuts,
}


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--table",
    "tables",
    type=click.Choice([*BY_TASK, "harm", "variants", "channels", "constants"]),
    multiple=True,
    default=["headline"],
)
@click.option(
    "--corpus", "corpora", multiple=True, help="For constants, once a folder: its pool's corpus."
)
def main(folders: list[Path], tables: list[str], corpora: list[str]) -> None:
    if "constants" in tables and (len(corpora) != len(folders) or len(set(corpora)) < 2):
        raise click.UsageError("--table constants needs a --corpus for each folder, not all alike.")
    logging.disable(logging.WARNING)
    tasks = [Task.read(folder) for folder in folders]
    if "channels" in tables and (len(tasks) != 2 or not untidy.are_parallel(*tasks)):
        raise click.UsageError("--table channels needs two folders with the same utterances.")
    for table in tables:
        if table in BY_TASK:
            cells = [{"task": task.name, **dict(BY_TASK[table](task))} for task in tasks]
            print_table(table, list(cells[0]), (list(row.values()) for row in cells))
        elif table == "harm":
            starts = ["a model that fits", *STARTS]
            print_table(table, ["pool", *starts], untidy.harm(tasks, starts))
        elif table == "variants":
            print_table(table, ["pool", *STARTS], untidy.variants(tasks))
        elif table == "channels":
            headings = ["start", "unadapted", "`adapt`", "`--domains`"]
            print_table(table, headings, untidy.two_channels(*tasks))
        else:
            headings = ["constant", "default, others", *dict.fromkeys(corpora)]
            print_table(table, headings, sensitivity.constants(tasks, corpora))


if __name__ == "__main__":
    main()
