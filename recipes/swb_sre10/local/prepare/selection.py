"""Choosing utterances by a list or by gender."""

from collections.abc import Sequence

from daadapt.errors import DaadaptError
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_values
from daadapt.io.streams.files import open_input
from daadapt.io.text.lines import read_rows

IS_MALE = {"m": True, "male": True, "f": False, "female": False}


def listed(name: str, available: Sequence[str], available_in: str) -> list[str]:
    """The distinct ids that start the lines of a list, sorted. Each must be available."""
    with open_input(name) as stream:
        ids = {fields[0] for _, fields in read_rows(stream, name)}
    if not ids:
        raise DaadaptError(f"{name} is empty; list one utterance a line")
    rows_of(sorted(ids), available, name, available_in)
    return sorted(ids)


def are_male(speakers: Sequence[str], spk2gender: str) -> list[bool]:
    genders = read_values(spk2gender)
    rows_of(sorted({*speakers}), list(genders), "the speaker labels", spk2gender)
    for speaker, gender in genders.items():
        if gender.lower() not in IS_MALE:
            raise DaadaptError(f"{spk2gender} gives {speaker!r} the gender {gender!r}; use m or f")
    return [IS_MALE[genders[speaker].lower()] for speaker in speakers]
