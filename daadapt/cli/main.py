"""The `daadapt` command: finds the verb's module and runs it."""

import gc
import io
import os
import sys
from importlib import import_module

import click

from daadapt import __version__
from daadapt.cli.verb import failure

# With the summaries here, --help loads no verb.
VERBS = {
    "train-plda": "Train a PLDA back end on labelled vectors.",
    "adapt": "Adapt a model, or `cosine`, to unlabelled vectors.",
    "score-matrix": "Score trials, or every pair, with a model or with `cosine`.",
    "identify": "Name the enrolled speaker of each test vector, or `unknown`.",
    "check": "Say whether a model's thresholds hold on unlabelled vectors.",
    "transform": "Write vectors whose dot product is the model's score.",
    "evaluate": "Measure scores against a key, or clusters against speakers.",
    "cluster-ahc": "Cluster vectors by agglomerative linkage.",
    "cluster-ib": "Cluster vectors by the information bottleneck.",
    "calibrate": "Learn the map from scores to log-likelihood ratios.",
    "simulate": "Write a simulated corpus with a domain gap.",
    "convert": "Convert vectors, scores, keys or a model to another format.",
    "info": "Say what files hold, and check them.",
}


def load_verb(name: str) -> click.Command:
    command: click.Command = import_module(f"daadapt.cli.{name.replace('-', '_')}").command
    return command


class _LazyVerbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_verb(cmd_name) if cmd_name in VERBS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(VERBS.items()))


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


def _hold_closed_streams() -> None:
    """Makes the use of a closed stdin or stdout an error, where Python would pass over it.

    Taking their descriptors also keeps the files that are opened later from getting them.
    """
    for name, access, mode in (
        ("stdin", os.O_WRONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))


def run() -> None:
    """`main` as a process of its own."""
    # Idle OpenBLAS threads spin for 2 to this power cycles. Its default of 26 takes cores from our
    # own threads, and from other jobs on a shared machine.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    gc.set_threshold(100_000)  # imports and id lists make many objects and no garbage
    _make_malloc_reuse_memory()
    _hold_closed_streams()
    if isinstance(sys.stdout.buffer, io.RawIOBase):  # PYTHONUNBUFFERED: its writes may stop short
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", closefd=False)
    try:
        main()
    except OSError as error:  # from --help or --version
        sys.exit(f"Error: {failure(error).message}")
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # which has been reported, and would be again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        gc.freeze()  # spares the exit a search through all of them
