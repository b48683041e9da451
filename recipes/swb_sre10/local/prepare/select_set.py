"""Copies the labelled vectors that a list or a gender selects."""

import logging
from itertools import compress
from pathlib import Path

import click

from daadapt.cli.verb import SOURCE, Verb, allow_commands_option
from daadapt.errors import DaadaptError
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_labels, write_labels
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from prepare.selection import are_male, listed

log = logging.getLogger("daadapt.recipe")


@click.command(cls=Verb)
@click.argument("vectors", type=SOURCE)
@click.argument("labels")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--list", "utterances", metavar="FILE", help="Keep the ids that start its lines.")
@click.option("--male", metavar="SPK2GENDER", help="Keep the male speakers.")
@allow_commands_option
def main(
    vectors: str,
    labels: str,
    folder: Path,
    utterances: str | None,
    male: str | None,
) -> None:
    """Write FOLDER/vectors.ark and FOLDER/utt2spk, sorted by id."""
    data = read_vectors(vectors)
    speaker_of = read_labels(labels, data.ids)
    ids = listed(utterances, list(speaker_of), labels) if utterances else sorted(speaker_of)
    if not utterances and len(ids) < len(data):
        log.warning("%d vectors have no speaker in %s; left out", len(data) - len(ids), labels)
    if male:
        ids = list(compress(ids, are_male([speaker_of[name] for name in ids], male)))
    rows = rows_of(ids, data.ids, utterances or labels, vectors)
    speakers = [speaker_of[name] for name in ids]
    if not 1 < len({*speakers}) < len(ids):
        raise DaadaptError(
            f"{labels} gives {len(ids)} {'male ' if male else ''}utterances of {len({*speakers})} "
            "speakers, but the papers' experiments need true speaker labels, for two speakers "
            "or more; for unlabelled data, use recipes/adapt/run.sh"
        )
    folder.mkdir(parents=True, exist_ok=True)
    write_vectors(folder / "vectors.ark", [Vectors(ids, data.values[rows])])
    write_labels(str(folder / "utt2spk"), ids, speakers)


if __name__ == "__main__":
    main()
