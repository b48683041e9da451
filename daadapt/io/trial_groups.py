"""The conditions, partitions and speakers of a key's trials, as an evaluation asks for them."""

from collections.abc import Iterable, Sequence

import numpy as np

from daadapt.arrays import Bools, Ints
from daadapt.errors import DaadaptError
from daadapt.evaluation.bootstrap import linked_speakers
from daadapt.evaluation.report import Groupings
from daadapt.evaluation.settings import PRIMARY_COSTS
from daadapt.evaluation.weighting import MAIN, Partitions, crossed
from daadapt.io.conditions import read_trial_speakers, rows_by_column, rows_by_table
from daadapt.io.ids import ranks
from daadapt.io.trials import Trials

_YES = ("y", "yes", "true", "1", "same")


def read_groupings(
    trials: Trials, key: str, headings: Iterable[str], by_enrol: str | None, by_test: str | None
) -> Groupings:
    """By these columns of the key, and by `id condition` tables for either side."""
    groupings = {heading: rows_by_column(trials, heading, key) for heading in headings}
    if by_enrol or by_test:
        trials.require_ids(key)
    if by_enrol:
        groupings["enrol"] = rows_by_table(trials.enrol_ids, trials.enrol, by_enrol, key)
    if by_test:
        groupings["test"] = rows_by_table(trials.test_ids, trials.test, by_test, key)
    return groupings


def read_partitions(
    trials: Trials, is_target: Bools, key: str, headings: Sequence[str], primaries: Sequence[str]
) -> Partitions:
    """The partitions by these columns of the key, and those of each of NIST's primary costs."""
    present = {heading.lower() for heading in trials.conditions}

    def numbered(heading: str) -> Ints:
        numbers = np.empty(len(is_target), np.intp)
        for number, rows in enumerate(rows_by_column(trials, heading, key).values()):
            numbers[rows] = number
        return numbers

    def having(heading: str, wanted: Sequence[str]) -> Bools:
        found = np.zeros(len(is_target), bool)
        for value, rows in rows_by_column(trials, heading, key).items():
            found[rows] = value.lower() in wanted
        return found

    everyone = np.ones(len(is_target), bool)
    partitions = {MAIN: crossed([*map(numbered, headings)], everyone)} if headings else {}
    for name in primaries:
        cost, counted = PRIMARY_COSTS[name], everyone
        needed = [*cost.equalised, *(["data_source"] if cost.data_source else [])]
        if missing := [heading for heading in needed if heading not in present]:
            raise DaadaptError(
                f"NIST's cost {name} needs the key's columns {', '.join(needed)}, but {key} lacks "
                f"{', '.join(missing)}. Add them, or give --cost cprimary, which weights the "
                "trials by the columns of --equalise only"
            )
        if cost.data_source:
            counted = having("data_source", [cost.data_source])
        if "phone_num_match" in cost.equalised:  # NIST drops impostors on the target's telephone
            counted = counted & (is_target | ~having("phone_num_match", _YES))
        if cost.has_own_weights:
            partitions[name] = crossed([*map(numbered, cost.equalised)], counted)
    return partitions


def trial_speakers(
    trials: Trials, is_target: Bools, key: str, utt2spk: str | None
) -> tuple[Ints, Ints]:
    """Each trial's two speakers: by the table, or else as the target trials link the ids."""
    trials.require_ids(key)
    if utt2spk:
        return read_trial_speakers(utt2spk, trials, key)
    ids, first_test = ranks(trials.enrol_ids + trials.test_ids), len(trials.enrol_ids)
    enrol, test = linked_speakers(ids[trials.enrol], ids[first_test + trials.test], is_target)
    if (enrol == test)[~is_target].any():  # the sides reuse names: model 7 is not segment 7
        return linked_speakers(trials.enrol, first_test + trials.test, is_target)
    return enrol, test
