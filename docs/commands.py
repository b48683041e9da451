"""Prints docs/commands.md, which is the help of every verb."""

import click

from daadapt.cli.main import main

root = click.Context(main, info_name="daadapt", terminal_width=100)
print("# Commands\n\nEach verb's `--help`. `make docs` writes this page.")
for name in main.list_commands(root):
    verb = main.get_command(root, name)
    assert verb is not None
    context = click.Context(verb, root, name, show_default=True)
    print(f"\n## {name}\n\n```text\n{verb.get_help(context)}\n```")
