"""The `info` verb."""

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option


@click.command("info", cls=Verb)
@click.argument("files", nargs=-1, required=True, type=SOURCE)
@click.option(
    "--json", "as_json", type=bool, default=False, help="Print a JSON line for each file."
)
@allow_commands_option
def command(files: tuple[str, ...], as_json: bool) -> None:
    """Say what files hold, and check them.

    FILES are vectors, posteriors, models, keys, scores, tables, dendrograms or calibrations, of
    ours, Kaldi, SIDEKIT, Hyperion, VBx or WeSpeaker. Their content decides, not their names.

    \b
    Example:
      daadapt info in_domain/vectors.ark plda.h5 eval/trials
    """
    import json
    import os

    from daadapt.io.describe import describe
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
            if isinstance(value, dict):
                click.echo(f"{indent}{shown(name)}:{'' if value else ' none'}")
                show(value, indent + "  ")
            else:
                click.echo(f"{indent}{shown(name)}: {shown(value)}")

    for name in files:
        facts = describe(parse_source(name))
        if as_json:
            click.echo(json.dumps({"file": os.fspath(name), **facts}))
        else:
            show({os.fspath(name): facts}, "")
