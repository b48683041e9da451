"""Matching the ids of trials, spk2utt and num_utts to vectors, to get the two sides to score."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Ints, distinct
from daadapt.backend.model import Model
from daadapt.backend.sides import Side
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_counts, read_groups
from daadapt.io.streams.specifiers import Source
from daadapt.io.trials import Trials
from daadapt.io.vectors import Vectors, read_enrolment_models

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoringFiles:
    enrol: Source
    test: Source
    spk2utt: str | None
    num_utts: str | None
    trials: str | None


@dataclass(frozen=True, eq=False)
class Sides:
    """Only what the trials name. The rows say where each of their ids is on its side."""

    enrol_ids: list[str]
    enrol: Side
    test: Side
    enrol_rows: Ints
    test_rows: Ints


def prepare_sides(
    model: Model,
    files: ScoringFiles,
    read: Callable[[Source], Vectors],
    trials: Trials | None,
    exact: bool,
) -> Sides:
    """Every id is looked up before any work. Without trials, the sides hold everything."""
    enrol, test = read(files.enrol), read(files.test)
    groups = read_groups(files.spk2utt) if files.spk2utt else None
    may_name_models = trials and not groups and not set(enrol.ids).issuperset(trials.enrol_ids)
    if may_name_models and (groups := read_enrolment_models(files.enrol)):
        log.info("enrolling the %d models of the modelset in %s", len(groups), files.enrol)
    groups_in = files.spk2utt or files.enrol
    known, known_in = (list(groups), groups_in) if groups else (enrol.ids, files.enrol)
    ids = trials.enrol_ids if trials else known
    listed_in = str(files.trials)
    test_rows = rows_of(
        trials.test_ids if trials else test.ids, test.ids, listed_in, str(files.test)
    )
    rows = rows_of(ids, known, listed_in, str(known_in))
    if enrol is test and not groups and not files.num_utts:
        # One set serves both sides, so each vector is transformed once.
        used = distinct(np.concatenate([rows, test_rows]))
        side = Side.of(model, test.values, rows=used)
        return Sides(ids, side, side, used.searchsorted(rows), used.searchsorted(test_rows))

    counts = None
    if files.num_utts:
        table = read_counts(files.num_utts)
        places = rows_of(ids, list(table), str(known_in), files.num_utts)
        counts = np.array(list(table.values()))[places]
    if groups:
        utterances = [utterance for speaker in ids for utterance in groups[speaker]]
        members = enrol.values[rows_of(utterances, enrol.ids, str(known_in), str(files.enrol))]
        speakers = np.repeat(np.arange(len(ids)), [len(groups[speaker]) for speaker in ids])
        side = Side.enrolled(model, members, speakers, counts, exact)
    else:
        side = Side.of(model, enrol.values, counts, rows)
    tested = Side.of(model, test.values, rows=test_rows)
    return Sides(ids, side, tested, np.arange(len(side)), np.arange(len(tested)))
