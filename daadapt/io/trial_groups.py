"""The conditions and the speakers of a key's trials, as an evaluation asks for them."""

from collections.abc import Iterable

from daadapt.arrays import Bools, Ints
from daadapt.evaluation.bootstrap import linked_speakers
from daadapt.evaluation.report import Groupings
from daadapt.io.conditions import read_trial_speakers, rows_by_column, rows_by_table
from daadapt.io.ids import ranks
from daadapt.io.trials import Trials


def read_groupings(
    trials: Trials, key: str, headings: Iterable[str], by_enrol: str | None, by_test: str | None
) -> Groupings:
    """By these columns of the key, and by `id condition` tables for either side."""
    groupings = {heading: rows_by_column(trials, heading, key) for heading in headings}
    if by_enrol:
        groupings["enrol"] = rows_by_table(trials.enrol_ids, trials.enrol, by_enrol, key)
    if by_test:
        groupings["test"] = rows_by_table(trials.test_ids, trials.test, by_test, key)
    return groupings


def trial_speakers(
    trials: Trials, is_target: Bools, key: str, utt2spk: str | None
) -> tuple[Ints, Ints]:
    """Each trial's two speakers: by the table, or else as the target trials link the ids."""
    if utt2spk:
        return read_trial_speakers(utt2spk, trials, key)
    ids, first_test = ranks(trials.enrol_ids + trials.test_ids), len(trials.enrol_ids)
    enrol, test = linked_speakers(ids[trials.enrol], ids[first_test + trials.test], is_target)
    if (enrol == test)[~is_target].any():  # the sides reuse names: model 7 is not segment 7
        return linked_speakers(trials.enrol, first_test + trials.test, is_target)
    return enrol, test
