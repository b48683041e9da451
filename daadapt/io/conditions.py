"""Grouping trials: by a condition, or by speaker."""

from collections.abc import Sequence

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.io.ids import ranks, rows_of
from daadapt.io.labels import read_labels, read_values
from daadapt.io.trials import Trials

MAX_CONDITIONS = 10_000


def rows_by_column(trials: Trials, heading: str, key_name: str) -> dict[str, Ints]:
    """The trials that have each value in one of the key's extra columns."""
    columns = {name.lower(): column for name, column in trials.conditions.items()}
    if (column := columns.get(heading.lower())) is None:
        raise DaadaptError(
            f"{key_name} has no column {heading!r} of conditions; it has "
            f"{', '.join(trials.conditions) or 'none'}. Name one, or give a table of conditions"
        )
    return _rows_by_value(column.values, column.codes, f"column {heading!r} of {key_name}")


def rows_by_table(ids: Sequence[str], codes: Ints, name: str, key_name: str) -> dict[str, Ints]:
    """The trials with each value of an `id value` table. `codes` index one side's `ids`."""
    table = read_values(name)
    values = list(table.values())
    rows = rows_of(ids, list(table), key_name, name)
    return _rows_by_value([values[row] for row in rows], codes, name)


def read_trial_speakers(name: str, trials: Trials, key_name: str) -> tuple[Ints, Ints]:
    """Each trial's two speakers. An enrolment id may be a speaker of the table itself."""
    trials.require_ids(key_name)
    ids = trials.enrol_ids + trials.test_ids
    speaker_of = read_labels(name, ids)
    speaker_of = {speaker: speaker for speaker in speaker_of.values()} | speaker_of
    speakers = ranks(speaker_of.values())[rows_of(ids, list(speaker_of), key_name, name)]
    return speakers[trials.enrol], speakers[len(trials.enrol_ids) + trials.test]


def _rows_by_value(values: Sequence[str], codes: Ints, source: str) -> dict[str, Ints]:
    """`Male` and `male` are one condition, shown in one of its spellings."""
    spelling = {value.casefold(): value for value in sorted(values)}
    if len(spelling) > MAX_CONDITIONS:
        raise DaadaptError(
            f"{source} has {len(spelling)} values; group them into {MAX_CONDITIONS} at most"
        )
    groups = ranks(value.casefold() for value in values).astype(np.uint16)[codes]
    rows = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return {spelling[key]: part for key, part in zip(sorted(spelling), rows, strict=True)}
