"""The `daadapt` command: finds the verb's module and runs it."""

import gc
import os
from importlib import import_module

import click

from daadapt import __version__

VERBS = (
    "train-plda",
    "adapt",
    "score-matrix",
    "transform",
    "evaluate",
    "cluster-ahc",
    "cluster-ib",
    "calibrate",
    "simulate",
    "convert",
    "info",
)


def load_verb(name: str) -> click.Command:
    command: click.Command = import_module(f"daadapt.cli.{name.replace('-', '_')}").command
    return command


class _LazyVerbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_verb(cmd_name) if cmd_name in VERBS else None


@click.group(cls=_LazyVerbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="daadapt")
def main() -> None:
    """Adapt a PLDA speaker-verification back end to a new domain, without speaker labels.

    Inputs come first and the output last. Data goes to stdout and logs to stderr.
    """


def _make_malloc_reuse_memory() -> None:
    """Spares each temporary array of up to 31 MB its page faults.

    glibc maps large blocks afresh, but raises its idea of "large" to the size of a block that has
    been freed, up to 32 MB (mallopt(3), M_MMAP_THRESHOLD).
    """
    block = bytes(31 * 2**20)
    del block


def run() -> None:
    """`main` as a process of its own."""
    # Idle OpenBLAS threads spin for 2 to this power cycles. Its default of 26 takes cores from our
    # own threads, and from other jobs on a shared machine.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(100_000)  # imports and id lists make many objects and no garbage
    _make_malloc_reuse_memory()
    try:
        main()
    finally:
        gc.freeze()  # spares the exit a search through all of them
