"""The `info` verb."""

import click

from daadapt.cli.table_options import columns_option
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option

LABELS = {"thresholds": "thresholds, by false-accept rate", "summary": "what adapt found and did"}


@click.command("info", cls=Verb)
@click.argument("files", nargs=-1, required=True, type=SOURCE)
@click.option(
    "--json", "as_json", type=bool, default=False, help="Print a JSON line for each file."
)
@columns_option
@allow_commands_option
def command(files: tuple[str, ...], as_json: bool, columns: tuple[dict[str, str], ...]) -> None:
    """Say what files hold, and check them.

    FILES are vectors, posteriors, models, keys, scores, tables, dendrograms or calibrations, of
    ours or of another toolkit. Their content decides, not their names. For a model it says whether
    the scores are calibrated, and gives the threshold for each false-accept rate. --verbose and
    --json add its internals.

    \b
    Example:
      daadapt info in_domain/vectors.ark plda.h5 eval/trials
    """
    import json
    import logging
    import os

    from daadapt.io.describe import describe, model_overview
    from daadapt.io.streams.specifiers import parse_source

    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.7g}"
        if isinstance(value, list | tuple):
            return ", ".join(map(shown, value)) or "none"
        plain = isinstance(value, str) and value.isprintable()
        return str(value) if plain else json.dumps(value)

    def show(facts: dict[str, object], indent: str) -> None:
        for name, value in facts.items():
            label = indent + LABELS.get(name, shown(name))
            if isinstance(value, dict):
                click.echo(f"{label}:{'' if value else ' none'}")
                show(value, indent + "  ")
            elif name != "summary":
                click.echo(f"{label}: {shown(value)}")
            elif isinstance(value, list) and value and indent == "  ":  # notes have it again
                click.echo(f"\n{indent}  ".join([f"{label}:", *map(shown, value)]))

    for name in files:
        facts = describe(parse_source(name), columns)
        if as_json:
            click.echo(json.dumps({"file": os.fspath(name), **facts}))
        else:
            if "preprocessing" in facts:  # a model
                is_verbose = logging.getLogger(__name__).isEnabledFor(logging.DEBUG)
                facts = model_overview(facts) | (facts if is_verbose else {})
            click.echo(f"{shown(os.fspath(name))}:")
            show(facts, "  ")
