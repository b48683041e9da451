"""Checks a wav.scp and splits it into consecutive parts, one for each job."""

from pathlib import Path

import click
import numpy as np
from audio_lists import located, scp_entries

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option
from daadapt.io.streams.files import open_output, split_offset
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.lines import line_error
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
    entries = scp_entries(scp)
    if utterances:
        wanted = {*listed(utterances, [name for name, _, _ in entries], str(scp))}
        entries = [entry for entry in entries if entry[0] in wanted]
    lines = [
        f"{name} {_existing(place, scp, number, source.allow_commands)}\n"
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


def _existing(place: str, scp: Path, number: int, allow_commands: bool) -> str:
    found = located(place, scp, number, allow_commands)
    if not (found.endswith("|") or Path(split_offset(found)[0]).is_file()):
        raise line_error(str(scp), number, f"there is no file {place!r}; mend or remove the line")
    return found


if __name__ == "__main__":
    main()
