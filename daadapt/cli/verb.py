"""What every verb shares: Kaldi's option habits, logging, and failing with one message.

A verb checks its options, checks its outputs, reads, calls the library, and writes. It imports the
library inside its function, so that `--help` and a usage error need not wait for numpy.
"""

import errno
import logging
import re
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from daadapt.cli.options import canonical_arguments
from daadapt.errors import DaadaptError
from daadapt.options import Given, OptionError, RivalOptionsError

if TYPE_CHECKING:
    from daadapt.io.streams.specifiers import Source

SHELL_STATUS_OF_SIGNAL = 128
# What terminals and schedulers send. Python itself unwinds on SIGINT.
_FATAL_SIGNALS = [
    signal.Signals[f"SIG{name}"] for name in ("TERM", "HUP", "QUIT", "XCPU", "USR1", "USR2")
]

PAPERS = "Options for the papers' systems"
KALDI = "Options for Kaldi's recipes"
GENERAL = "General options"
_GENERAL_OPTIONS = ("allow_scp_commands", "config", "verbose", "print_args", "help")

allow_commands_option = click.option(
    "--allow-scp-commands",
    type=bool,
    default=False,
    is_eager=True,
    expose_value=False,
    callback=lambda ctx, _, allowed: ctx.meta.update(allow_commands=allowed),
    help="Run the commands that an scp file holds. Only for files that you trust.",
)


class _SourceType(click.ParamType["Source"]):
    """An input that may be an scp file. The verb gets a `Source`, which knows what it may run."""

    name = "input"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Source:
        from daadapt.io.streams.specifiers import parse_source

        return parse_source(value, bool(ctx and ctx.meta.get("allow_commands")))


SOURCE = _SourceType()


class Verb(click.Command):
    """Use as `@click.command(cls=Verb)`. Every `type=bool` option may also stand bare.

    `sections` gives a heading in `--help` to each group of rarer options, by their names.
    """

    def __init__(
        self, *args: Any, sections: Mapping[str, Sequence[str]] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.sections = {**(sections or {}), GENERAL: _GENERAL_OPTIONS}
        self.context_settings.update(show_default=True, token_normalize_func=str.lower)
        self.params += [
            click.Option(
                ["--config"],
                metavar="FILE",
                expose_value=False,
                help="Read options from FILE, one a line; the command line wins.",
            ),
            click.Option(
                ["--verbose"], default=0, help="1 or more logs details; -1 logs only warnings."
            ),
            click.Option(["--print-args"], type=bool, default=False, help="Log the command line."),
        ]

    def options_by_heading(self, ctx: click.Context) -> dict[str, list[click.Option]]:
        options = {one.name: one for one in self.params if isinstance(one, click.Option)}
        if help_option := self.get_help_option(ctx):
            options["help"] = help_option
        rarer = {
            heading: [options.pop(name) for name in names if name in options]
            for heading, names in self.sections.items()
        }
        return {"Options": list(options.values()), **rarer}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, options in self.options_by_heading(ctx).items():
            if rows := [row for option in options if (row := help_row(option, ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)  # for --print-args; "words" is the same in click's form
        try:
            ctx.meta["words"], ctx.meta["from_config"] = canonical_arguments(self.params, args)
            return super().parse_args(ctx, list(ctx.meta["words"]))
        except (DaadaptError, OSError) as error:
            raise failure(error) from error

    def invoke(self, ctx: click.Context) -> Any:
        from daadapt.io.streams.files import appearing_together, protecting_inputs

        _log_to_stderr(ctx.command_path, ctx.params["verbose"])
        if ctx.params["print_args"]:
            import shlex

            click.echo(f"{ctx.command_path} {shlex.join(ctx.meta['typed'])}", err=True)
        try:
            # The verb writes to temporary files, which get their names as this block ends.
            with _exiting_on_signals(), protecting_inputs(), appearing_together():
                status = self._invoke_preferring_typed_options(ctx)
        except OptionError as error:
            raise click.UsageError(f"{error}.", ctx) from error
        except (DaadaptError, OSError, MemoryError) as error:
            raise failure(error) from error
        if status:  # such as the verdict of `check`. It is no error, so the outputs are kept
            ctx.exit(status)

    def _invoke_preferring_typed_options(self, ctx: click.Context) -> Any:
        """Runs the verb. A typed option beats a config file's option that excludes it.

        For example, `--num-clusters` beats a file's `--stop`. A verb finds such rivals before it
        does any work, so it can start again without the file's option.
        """
        from_config = ctx.meta["from_config"]
        while True:
            del ctx.params["verbose"], ctx.params["print_args"]  # no verb's function takes these
            try:
                return super().invoke(ctx)
            except RivalOptionsError as rivals:
                typed_rivals = set(rivals.args) - from_config
                if len(typed_rivals) != 1:
                    raise
                losers = tuple(f"{option}=" for option in from_config.intersection(rivals.args))
                words = [word for word in ctx.meta["words"] if not word.startswith(losers)]
                ctx = click.Context(self, ctx.parent, ctx.info_name, **self.context_settings)
                ctx.meta.update(words=list(words), from_config=from_config)
                super().parse_args(ctx, words)


def help_row(option: click.Option, ctx: click.Context) -> tuple[str, str] | None:
    """click's row, less what goes without saying: a switch is off, and a count is positive."""
    if (row := option.get_help_record(ctx)) is None:
        return None
    usage, text = row[0].removesuffix(" RANGE"), row[1].removesuffix("  [default: False]")
    if option.default is False:
        usage = usage.removesuffix(" BOOLEAN")
    return usage, re.sub(r"  \[x>=[01]\]$|; x>=[01](?=\]$)", "", text)


def given_options() -> Given:
    """The options of the running verb that the user set.

    Turning off a switch that is off by default sets nothing.
    """
    ctx = click.get_current_context()
    return Given(
        (option.name, ctx.params[option.name])
        for option in ctx.command.params
        if isinstance(option, click.Option)
        and option.name in ctx.params
        and ctx.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
        and not (option.default is False and ctx.params[option.name] is False)
    )


def given(*names: str) -> list[str]:
    """Those of these options that the user set."""
    return [name for name in given_options() if name in names]


def reject(*names: str, because: str) -> None:
    """Fails with "--name does not apply {because}" if the user set any of these options."""
    given_options().reject(*names, because=because)


def at_most_one(*names: str) -> None:
    given_options().at_most_one(*names)


def failure(error: Exception) -> click.ClickException:
    message = str(error)
    if isinstance(error, MemoryError):
        message = f"out of memory{message and f' ({message})'}; give the job more, or less input"
    elif isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    elif isinstance(error, OSError) and error.errno in (errno.EBADF, errno.EPIPE):
        message = "standard input or output is closed, so the result is not whole"
    return click.ClickException(message)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Unwinding, unlike the default death, removes temporary files and stops pipes."""

    def leave(number: int, _: object) -> None:
        for other in fatal:  # a second signal must not cut the clean-up short
            signal.signal(other, signal.SIG_IGN)
        sys.exit(SHELL_STATUS_OF_SIGNAL + number)

    # A signal that is ignored, as under nohup, stays so.
    fatal = [number for number in _FATAL_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _log_to_stderr(program: str, verbosity: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter("%(levelname)s (%(program)s) %(message)s", defaults={"program": program})
    )
    warned: set[str] = set()

    def is_news(record: logging.LogRecord) -> bool:
        """Shows a warning once, though each chunk of a stream may give it."""
        if record.levelno < logging.WARNING:
            return True
        is_new = record.getMessage() not in warned
        warned.add(record.getMessage())
        return is_new

    handler.addFilter(is_news)
    logger = logging.getLogger("daadapt")
    logger.handlers = [handler]
    logger.setLevel(
        logging.DEBUG if verbosity > 0 else logging.WARNING if verbosity < 0 else logging.INFO
    )
