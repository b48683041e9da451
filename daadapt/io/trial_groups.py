"""Matching the ids of trials to tables about them: their speakers, recordings and conditions."""

import logging

import numpy as np

from daadapt.arrays import Bools, Ints
from daadapt.errors import DaadaptError, blaming
from daadapt.evaluation.trials import linked_speakers, pairs_to_count, rows_by_value
from daadapt.io.hdf5.trials import is_hdf5_file
from daadapt.io.ids import positions, ranks, rows_of, samples
from daadapt.io.labels import groups_for, read_labels, read_values
from daadapt.io.matrices import read_matrices
from daadapt.io.streams.files import Name
from daadapt.io.text.trial_lists import list_value
from daadapt.io.trials import Trials

log = logging.getLogger(__name__)


def is_key(name: Name) -> bool:
    """Whether a table labels trials, rather than naming the speakers of utterances."""
    return is_hdf5_file(name) or list_value(name) is not None


def read_labelled_pairs(
    matrix: Name, labels: Name, utt2reco: Name | None
) -> tuple[Trials, tuple[Ints, Ints]]:
    """The trials among the labelled ids of a score matrix, and each trial's two speakers."""
    axes = next(read_matrices(matrix)).axes
    with blaming(f"{labels} has no column of target labels, so it must name speakers"):
        speaker_of = _read_speakers(labels, [*axes[0], *axes[1]])
        enrol_ids, test_ids = ([one for one in axis if one in speaker_of] for axis in axes)
        if not enrol_ids or not test_ids:
            rows_of(axes[bool(enrol_ids)], list(speaker_of), str(matrix), str(labels))
        # A list of trials without labels has two columns too.
        if {*speaker_of.values()} <= {*axes[0]} & {*axes[1]}:
            raise DaadaptError(
                f"its speakers are all utterances of {matrix}; give a key, or the true utt2spk"
            )
    ids = sorted({*enrol_ids, *test_ids})
    if unlabelled := len({*axes[0], *axes[1]}) - len(ids):
        log.info("%d ids of %s have no speaker in %s and are left out", unlabelled, matrix, labels)

    recordings = np.arange(len(ids))  # each utterance is its own, unless the table says otherwise
    if utt2reco:
        listed = groups_for(utt2reco, ids)[0]
        if unlisted := [one for one, group in zip(ids, listed, strict=True) if group < 0]:
            log.warning("%s has no recording for %s", utt2reco, samples(unlisted))
        recordings = np.where(listed < 0, recordings, len(ids) + listed)
    enrol, test = positions(enrol_ids, ids), positions(test_ids, ids)
    rows, columns = pairs_to_count(enrol, test, recordings)
    speakers = ranks(speaker_of[one] for one in ids)
    pairs = speakers[enrol][rows], speakers[test][columns]
    if (pairs[0] == pairs[1]).all() or (pairs[0] != pairs[1]).all():
        raise DaadaptError(
            f"{labels} must give the matrix two speakers, and one of them two utterances"
            + " from different recordings" * bool(utt2reco)
        )
    return Trials(enrol_ids, test_ids, rows, columns), pairs


def trial_speakers(
    trials: Trials, is_target: Bools, key: str, utt2spk: str | None
) -> tuple[Ints, Ints]:
    """Each trial's two speakers: by the table, or else as the target trials link the ids."""
    trials.require_ids(key)
    ids, tests = trials.enrol_ids + trials.test_ids, len(trials.enrol_ids) + trials.test
    if not utt2spk:
        numbers = ranks(ids)
        return linked_speakers(numbers[trials.enrol], numbers[tests], is_target)
    speaker_of = _read_speakers(utt2spk, ids)
    speakers = ranks(speaker_of.values())[rows_of(ids, list(speaker_of), key, utt2spk)]
    return speakers[trials.enrol], speakers[tests]


def read_side_conditions(
    trials: Trials, key: str, by_enrol: str | None, by_test: str | None
) -> dict[str, dict[str, Ints]]:
    """For each side that has an `id condition` table, the trials of each condition."""
    groupings = {}
    for side, name, ids, codes in (
        ("enrol", by_enrol, trials.enrol_ids, trials.enrol),
        ("test", by_test, trials.test_ids, trials.test),
    ):
        if name:
            trials.require_ids(key)
            table = read_values(name)
            rows_of(ids, list(table), key, name)
            groupings[side] = rows_by_value([table[one] for one in ids], codes, name)
    return groupings


def _read_speakers(name: Name, ids: list[str]) -> dict[str, str]:
    """Each id's speaker. An id may be a speaker's own name, as that of an enrolment is."""
    speaker_of = read_labels(name, ids)
    return {speaker: speaker for speaker in speaker_of.values()} | speaker_of
