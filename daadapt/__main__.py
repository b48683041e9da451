"""Runs the command line as `python -m daadapt`."""

from daadapt.cli.main import run

run()
