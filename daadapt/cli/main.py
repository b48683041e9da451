"""The `daadapt` command: finds the verb's module and runs it."""

from importlib import import_module

import click

from daadapt import __version__

VERBS = (
    "train-plda",
    "adapt",
    "score-matrix",
    "evaluate",
    "cluster-ahc",
    "cluster-ib",
    "calibrate",
    "simulate",
    "convert",
    "info",
)


class _LazyVerbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            return None
        command: click.Command = import_module(f"daadapt.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=_LazyVerbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="daadapt")
def main() -> None:
    """Adapt a PLDA speaker-verification back end to a new domain, without speaker labels.

    Inputs come first and the output last. Data goes to stdout and logs to stderr.
    """
