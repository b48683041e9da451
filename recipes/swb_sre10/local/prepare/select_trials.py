"""Copies a key, or its male trials, with the vectors that it needs."""

from pathlib import Path

import click
import numpy as np

from daadapt.arrays import Bools, Floats, sum_by_label
from daadapt.cli.verb import SOURCE, Verb, allow_commands_option
from daadapt.errors import DaadaptError
from daadapt.io.ids import ABSENT, positions, rows_of
from daadapt.io.labels import read_labels
from daadapt.io.trials import read_key, write_trial_list
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from prepare.selection import are_male


@click.command(cls=Verb)
@click.argument("key")
@click.argument("enrol", type=SOURCE)
@click.argument("test", type=SOURCE)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--enrol-labels", metavar="LABELS", help="The enrolment utterances' speakers.")
@click.option("--male", metavar="SPK2GENDER", help="Keep the trials whose enrolled side is male.")
@allow_commands_option
def main(
    key: str,
    enrol: str,
    test: str,
    folder: Path,
    enrol_labels: str | None,
    male: str | None,
) -> None:
    """Write FOLDER/trials, FOLDER/enrol.ark and FOLDER/test.ark."""
    trials, is_target = read_key(key)
    enrolled = read_vectors(enrol)
    tested = read_vectors(test, dim=enrolled.values.shape[1])
    speaker_of = read_labels(enrol_labels, enrolled.ids) if enrol_labels else {}
    names = trials.enrol_ids
    # Kaldi's SRE10 trials name a model, which is the speaker of its one utterance.
    if not {*names} <= {*enrolled.ids} and not {*names}.isdisjoint(speaker_of.values()):
        speakers, models = names, _speaker_means(names, enrolled, speaker_of, key, enrol)
    else:
        speakers = [speaker_of.get(name, name) for name in names]
        models = enrolled.values[rows_of(names, enrolled.ids, key, enrol)]
    probes = tested.values[rows_of(trials.test_ids, tested.ids, key, test)]

    kept: Bools = np.ones(len(trials), bool)
    if male:
        kept = np.array(are_male(speakers, male))[trials.enrol]
    if len(np.unique(is_target[kept])) < 2:
        raise DaadaptError(f"{key} needs both target and non-target {'male ' * bool(male)}trials")

    folder.mkdir(parents=True, exist_ok=True)
    for file_name, ids, values, indices in (
        ("enrol.ark", names, models, trials.enrol[kept]),
        ("test.ark", trials.test_ids, probes, trials.test[kept]),
    ):
        used = np.unique(indices)
        write_vectors(folder / file_name, [Vectors([ids[row] for row in used], values[used])])
    write_trial_list(folder / "trials", trials.pairs(kept), is_target[kept])


def _speaker_means(
    speakers: list[str], data: Vectors, speaker_of: dict[str, str], key: str, source: str
) -> Floats:
    labels = [speaker_of.get(name, "") for name in data.ids]
    rows_of(speakers, sorted({*labels} - {""}), key, f"the speakers of {source}")
    indices = positions(labels, speakers)
    _, counts, sums = sum_by_label(data.values[indices != ABSENT], indices[indices != ABSENT])
    means: Floats = (sums / counts[:, None]).astype(data.values.dtype)
    return means


if __name__ == "__main__":
    main()
