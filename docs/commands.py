"""Prints docs/commands.md: the help of every verb, with the options that many share listed once."""

import click

from daadapt.cli.main import main
from daadapt.cli.verb import Verb, help_row

SHARED = ("--columns", "--allow-scp-commands", "--config", "--verbose", "--print-args", "--help")


def section(title: str, text: str) -> str:
    return f"\n## {title}\n\n```text\n{text.rstrip()}\n```"


root = click.Context(main, info_name="daadapt", terminal_width=100)
print("# Commands\n\nEach verb's `--help`, less the [shared options](#shared-options).")
print("An option that shows no value is a switch; it also takes `=true` and `=false`.")
shared: dict[str, tuple[str, str]] = {}
for name in main.list_commands(root):
    verb = main.get_command(root, name)
    assert isinstance(verb, Verb)
    context = click.Context(verb, root, name, show_default=True)
    page = context.make_formatter()
    verb.format_usage(context, page)
    verb.format_help_text(context, page)
    for heading, options in verb.options_by_heading(context).items():
        records = {one.opts[0]: row for one in options if (row := help_row(one, context))}
        shared |= {flag: records.pop(flag) for flag in SHARED if flag in records}
        if records:
            with page.section(heading):
                page.write_dl(list(records.values()))
    print(section(name, page.getvalue()))

page = root.make_formatter()
page.write_dl([shared[name] for name in SHARED])
print(section("Shared options", page.getvalue()))
print("\n`--columns` is for the verbs that read trials, keys or scores.")
print("`simulate` reads no vectors, and so has no `--allow-scp-commands`.")
