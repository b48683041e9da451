"""Checks a wav.scp and splits it into consecutive parts, one for each job."""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import open_input, open_output, split_offset
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.lines import line_error
from daadapt.io.vector_checks import check_distinct
from prepare.selection import listed


@click.command(cls=Verb)
@click.argument("source", metavar="SCP", type=SOURCE)
@click.argument("count", type=click.IntRange(1))
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--list", "utterances", metavar="FILE", help="Keep the ids that start its lines.")
@allow_commands_option
def main(source: Source, count: int, folder: Path, utterances: str | None) -> None:
    """Write FOLDER/1.scp to FOLDER/COUNT.scp, or a part for each recording if they are fewer."""
    scp = Path(source)
    entries = list(_entries(scp))
    check_distinct((name for name, _, _ in entries), scp)
    if not entries:
        raise DaadaptError(f"{scp} is empty; check the step that wrote it")
    if utterances:
        wanted = {*listed(utterances, [name for name, _, _ in entries], str(scp))}
        entries = [entry for entry in entries if entry[0] in wanted]
    lines = [
        f"{name} {_located(place, scp, number, source.allow_commands)}\n"
        for name, place, number in sorted(entries)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    parts = np.array_split(np.array(lines, object), min(count, len(lines)))
    texts = {folder / f"{job}.scp": "".join(part).encode() for job, part in enumerate(parts, 1)}
    for old in {*folder.glob("*.scp")} - {*texts}:
        old.unlink()
    for path, text in texts.items():
        # A part that is the same keeps its time, so the days of work that follow are not redone.
        if not path.is_file() or path.read_bytes() != text:
            with open_output(path) as file:
                file.write(text)


def _entries(scp: Path) -> Iterator[tuple[str, str, int]]:
    """The id, the place and the number of each line."""
    with open_input(scp) as stream:
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(lines, 1):
        match line.split(maxsplit=1):
            case [name, place]:
                yield name, place.strip(), number
            case [_]:
                raise line_error(str(scp), number, "give an id and then a file or a command")


def _located(place: str, scp: Path, number: int, allow_commands: bool) -> str:
    """A command as it is; a file from the working directory, as in Kaldi, or else the scp's."""
    if place.endswith("|"):
        if allow_commands:
            return place
        problem = "this is a command; if you trust the file, give --allow-scp-commands"
        raise line_error(str(scp), number, problem)
    for base in (Path.cwd(), scp.parent.absolute()):
        if (base / split_offset(place)[0]).is_file():
            return str(base / place)
    raise line_error(str(scp), number, f"there is no file {place!r}; mend or remove the line")


if __name__ == "__main__":
    main()
