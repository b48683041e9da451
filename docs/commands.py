"""Prints docs/commands.md: the help of every verb, less its examples and what is said already.

The rarer options, which `--help` gives under headings of their own, are only named.
"""

import click

from daadapt.cli.main import main
from daadapt.cli.verb import GENERAL, Verb, help_row

EXAMPLES = "\b"  # click's mark before lines that it must not wrap


def section(title: str, text: str) -> str:
    return f"\n## {title}\n\n```text\n{text.rstrip()}\n```"


first_verb: dict[tuple[str, str], str] = {}


def once(row: tuple[str, str], verb_name: str) -> tuple[str, str]:
    first = first_verb.setdefault(row, verb_name)
    cross_reference = f"As in {first}."
    is_worth_it = first != verb_name and len(row[1]) > 3 * len(cross_reference)
    return (row[0], cross_reference) if is_worth_it else row


root = click.Context(main, info_name="daadapt", terminal_width=100)
print("""\
# Commands

This is each verb's `--help`, without its examples. The rarer options are only named here, and
`--help` explains them. An option that shows no value is a switch, and also takes `=true`
and `=false`.""")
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
        elif heading in verb.sections:
            with page.section(heading):
                page.write_text(" ".join(option.opts[0] for option in options))
        elif rows:
            with page.section(heading):
                page.write_dl([once(row, name) for row in rows])
    print(section(name, page.getvalue()))

page = root.make_formatter()
page.write_dl(list(general.items()))
print(section(GENERAL, page.getvalue()))
