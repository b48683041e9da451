"""Which audio a data folder holds: by Kaldi's wav.scp and segments, or by its files."""

import glob
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from daadapt.errors import DaadaptError
from daadapt.io.ids import check_distinct
from daadapt.io.streams.files import open_input, split_offset
from daadapt.io.text.lines import line_error

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph")


class Segment(NamedTuple):
    utterance: str
    start: float = 0.0
    end: float = math.inf


class Recording(NamedTuple):
    name: str
    place: str  # an absolute path, or a command that ends in |
    segments: list[Segment]


def recordings_in(folder: Path, allow_commands: bool) -> list[Recording]:
    """Sorted by name. Without a `segments` file, each recording is one utterance."""
    if (scp := folder / "wav.scp").exists():
        places = {
            name: located(place, scp, number, allow_commands)
            for name, place, number in scp_entries(scp)
        }
    else:
        places = _audio_files(folder)
    if (path := folder / "segments").exists():
        segments = _segments(path, places)
    else:
        segments = {name: [Segment(name)] for name in places}
    return [Recording(name, places[name], segments[name]) for name in sorted(segments)]


def scp_entries(scp: Path) -> list[tuple[str, str, int]]:
    """The id, the place and the number of each line."""
    entries = []
    for number, line in _lines(scp):
        match line.split(maxsplit=1):
            case [name, place]:
                entries.append((name, place, number))
            case _:
                raise line_error(str(scp), number, "give an id, a space, and a file or a command")
    check_distinct((name for name, _, _ in entries), scp)
    return entries


def located(place: str, scp: Path, number: int, allow_commands: bool) -> str:
    """A command as it is; a file from the working directory, as in Kaldi, or else the scp's."""
    if place.endswith("|"):
        if allow_commands:
            return place
        problem = "this is a command; if you trust the file, give --allow-scp-commands"
        raise line_error(str(scp), number, problem)
    is_here = Path(split_offset(place)[0]).is_file()
    return str((Path.cwd() if is_here else scp.parent.absolute()) / place)


def _audio_files(folder: Path) -> dict[str, str]:
    """An id is a file's path in the folder, without its suffix and with _ for white space."""
    found = map(Path, glob.glob("**/*", root_dir=folder, recursive=True))
    files = [file for file in found if file.suffix.lower() in AUDIO_SUFFIXES]
    if not files:
        raise DaadaptError(f"{folder} has no wav.scp, and no {', '.join(AUDIO_SUFFIXES)} files")
    names = ["_".join(str(file.with_suffix("")).split()) for file in files]
    check_distinct(names, folder)
    return {name: str(folder.absolute() / file) for name, file in zip(names, files, strict=True)}


def _segments(path: Path, places: dict[str, str]) -> dict[str, list[Segment]]:
    segments: dict[str, list[Segment]] = {}
    for number, line in _lines(path):
        try:
            utterance, recording, *times = line.split()
            start, end = map(float, times)
        except ValueError as error:
            problem = "give `utterance recording start end`, with the times in seconds"
            raise line_error(str(path), number, problem) from error
        if recording not in places:
            raise line_error(str(path), number, f"the folder has no recording {recording!r}")
        if not (0 <= start < math.inf and (start <= end or end == -1)):
            raise line_error(str(path), number, f"a segment cannot run from {start} to {end} s")
        segment = Segment(utterance, start, math.inf if end == -1 else end)  # as in Kaldi
        segments.setdefault(recording, []).append(segment)
    check_distinct((one.utterance for group in segments.values() for one in group), path)
    return segments


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers. There must be one."""
    with open_input(path) as stream:
        data = stream.read()
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DaadaptError(f"{path} is not UTF-8 text; save it as that") from error
    if not text.strip():
        raise DaadaptError(f"{path} is empty; check the step that wrote it")
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            yield number, line.strip()
