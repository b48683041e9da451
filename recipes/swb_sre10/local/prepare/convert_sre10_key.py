"""Converts NIST's SRE10 extended key to Kaldi's trial list for condition 5."""

from collections.abc import Iterator

import click

from daadapt.cli.verb import Verb
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import open_input, open_output
from daadapt.io.text.lines import line_error, read_rows

# The columns are model, segment, side, label, scored, and then a flag for each condition.
SCORED, CONDITION_5 = 4, 9


@click.command(cls=Verb)
@click.argument("key")
@click.argument("trials")
def main(key: str, trials: str) -> None:
    """Write the scored telephone trials of KEY, keys/coreext-coreext.trialkey.csv, to TRIALS."""
    lines = list(condition_5(key))
    if not lines:
        raise DaadaptError(f"{key} has no scored trial of condition 5; give the extended core key")
    with open_output(trials) as file:
        file.write("".join(lines).encode())


def condition_5(key: str) -> Iterator[str]:
    for index, (number, fields) in enumerate(_rows(key)):
        flags = [field.upper() for field in fields[SCORED : CONDITION_5 + 1]]
        if index == 0 and len(fields) > CONDITION_5 and not {"Y", "N"} & {*flags}:
            continue  # the header
        if (
            len(fields) <= CONDITION_5
            or {*flags} - {"Y", "N"}
            or (side := fields[2].upper()) not in ("A", "B")
            or (label := fields[3].lower()) not in ("target", "nontarget")
        ):
            raise line_error(
                key,
                number,
                "expected `model,segment,a|b,target|nontarget` and at least six flags Y|N; "
                "give NIST's coreext-coreext.trialkey.csv, or another kind of key with --trials",
            )
        if flags[0] == flags[-1] == "Y":
            yield f"{fields[0]} {fields[1]}_{side} {label}\n"


def _rows(key: str) -> Iterator[tuple[int, list[str]]]:
    with open_input(key) as stream:
        yield from read_rows(stream, key)


if __name__ == "__main__":
    main()
