"""Prints docs/commands.md: the help of every verb, less its examples and what is said already."""

import click

from daadapt.cli.main import main
from daadapt.cli.verb import GENERAL, Verb, help_row

EXAMPLES = "\b"  # click's mark before lines that it must not wrap


def section(title: str, text: str) -> str:
    return f"\n## {title}\n\n```text\n{text.rstrip()}\n```"


first_verb: dict[tuple[str, str], str] = {}


def once(row: tuple[str, str], verb_name: str) -> tuple[str, str]:
    first = first_verb.setdefault(row, verb_name)
    return row if first == verb_name else (row[0], f"As in {first}.")


root = click.Context(main, info_name="daadapt", terminal_width=100)
print(
    "# Commands\n\nThis is each verb's `--help`, which also has examples. An option that shows no"
)
print("value is a switch, and also takes `=true` and `=false`.")
general: dict[str, str] = {}
for name in main.list_commands(root):
    verb = main.get_command(root, name)
    assert isinstance(verb, Verb)
    context = click.Context(verb, root, name, show_default=True)
    verb.help = (verb.help or "").partition(EXAMPLES)[0]
    page = context.make_formatter()
    verb.format_usage(context, page)
    verb.format_help_text(context, page)
    for heading, options in verb.options_by_heading(context).items():
        rows = [row for option in options if (row := help_row(option, context))]
        if heading == GENERAL:
            general.update(rows)
        elif rows:
            with page.section(heading):
                page.write_dl([once(row, name) for row in rows])
    print(section(name, page.getvalue()))

page = root.make_formatter()
page.write_dl(list(general.items()))
print(section(GENERAL, page.getvalue()))
print("\n`simulate` reads no vectors, and so has no `--allow-scp-commands`.")
