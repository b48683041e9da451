"""Matching the ids of spk2utt, reco2utt and num_utts to vectors."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_counts, read_groups
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import Source
from daadapt.io.vectors import Vectors, read_enrolment_models

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Enrolment:
    """The arguments of `Backend.enrol`, and the id of each row that it gives."""

    ids: list[str]
    vectors: Floats
    speakers: Ints | None
    counts: Ints | None


def vectors_by_group(
    data: Vectors, source: object, groups: Mapping[str, list[str]], table: object
) -> tuple[Floats, Ints]:
    """The members' vectors, group after group, and the number of each one's group.

    `source` and `table` name the two files in a message.
    """
    members = [member for group in groups.values() for member in group]
    numbers = np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()])
    return data.values[rows_of(members, data.ids, str(table), str(source))], numbers


def read_enrolment(
    data: Vectors,
    source: Source,
    *,
    spk2utt: Name | None,
    num_utts: Name | None,
    trial_ids: list[str] | None,
    trials_name: Name | None,
) -> Enrolment | None:
    """The speakers and counts with which to enrol `data`, or None if each vector stands alone.

    With `trial_ids`, the enrolment ids of a trial list, only those are enrolled.
    """
    groups = read_groups(spk2utt) if spk2utt else None
    # Trials that name no vectors may name the speakers that a SIDEKIT file lists beside them.
    may_name_speakers = trial_ids and not groups and not set(data.ids).issuperset(trial_ids)
    if may_name_speakers and (groups := read_enrolment_models(source)):
        log.info("enrolling the %d models of the modelset in %s", len(groups), source)
    if not groups and not num_utts:
        return None

    known, known_in = list(groups or data.ids), str(spk2utt or source)
    ids = trial_ids or known
    rows = rows_of(ids, known, str(trials_name), known_in)
    counts = None
    if num_utts:
        table = read_counts(num_utts)
        counts = np.array(list(table.values()))[rows_of(ids, list(table), known_in, str(num_utts))]
    if not groups:
        return Enrolment(ids, data.values[rows], None, counts)
    vectors, speakers = vectors_by_group(
        data, source, {name: groups[name] for name in ids}, known_in
    )
    return Enrolment(ids, vectors, speakers, counts)
