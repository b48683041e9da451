"""Joins the jobs' i-vectors and zeroth-order statistics into a data folder."""

import logging
from collections.abc import Iterator
from pathlib import Path

import click

from daadapt.cli.verb import Verb
from daadapt.io.ids import samples
from daadapt.io.labels import read_labels, write_labels
from daadapt.io.vectors import Vectors, read_chunks, write_vectors

log = logging.getLogger("daadapt.recipe")


@click.command(cls=Verb)
@click.argument("labels")
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("parts", nargs=-1, required=True, type=click.Path(path_type=Path))
def main(labels: str, folder: Path, parts: tuple[Path, ...]) -> None:
    """Write vectors.ark, zeroth.ark and utt2spk to FOLDER.

    Each of PARTS is a folder with one job's ivectors.ark and occupancies.ark.
    """
    ids: list[str] = []

    def ivectors() -> Iterator[Vectors]:
        for part in parts:
            for chunk in read_chunks(part / "ivectors.ark"):
                ids.extend(chunk.ids)
                yield chunk

    def mean_posteriors() -> Iterator[Vectors]:  # Dey et al. 2016, equation 7
        for part in parts:
            for chunk in read_chunks(part / "occupancies.ark"):
                yield Vectors(chunk.ids, chunk.values / chunk.values.sum(axis=1, keepdims=True))

    write_vectors(folder / "vectors.ark", ivectors())
    write_vectors(folder / "zeroth.ark", mean_posteriors())
    speaker_of = read_labels(labels, ids)
    if lost := sorted(speaker_of.keys() - {*ids}):
        log.warning(
            "%d utterances of %s are unlisted or hold no speech: %s",
            len(lost),
            labels,
            samples(lost),
        )
    labelled = [name for name in ids if name in speaker_of]
    write_labels(str(folder / "utt2spk"), labelled, [speaker_of[name] for name in labelled])


if __name__ == "__main__":
    main()
