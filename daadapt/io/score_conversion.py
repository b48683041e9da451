"""Moving scores between lists, our matrix, and Kaldi's matrix for each recording."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from daadapt.arrays import Floats, numbered
from daadapt.errors import DaadaptError
from daadapt.io.ids import positions, rows_of
from daadapt.io.kaldi.archives import write_entries
from daadapt.io.kaldi.objects import encode_file
from daadapt.io.labels import read_groups
from daadapt.io.matrices import ScoreMatrix
from daadapt.io.streams.specifiers import Source, Target, create_table
from daadapt.io.text.trial_lists import Trials, score_lines


def with_ids(
    matrices: list[ScoreMatrix], source: Source, reco2utt: str | None
) -> list[ScoreMatrix]:
    """Kaldi's matrices with their recordings' utterances as ids; ours as it is."""
    if matrices[0].row_ids:
        return matrices
    if not reco2utt:
        raise DaadaptError(f"{source} holds Kaldi's matrices, which have no ids; give --reco2utt")
    groups = read_groups(reco2utt)
    return [matrix.of_recording(groups, reco2utt) for matrix in matrices]


def write_recordings(target: Target, matrix: ScoreMatrix, reco2utt: str) -> None:
    """Each recording's utterances against themselves, as `agglomerative-cluster` takes them."""
    groups = read_groups(reco2utt)
    utterances = [utterance for members in groups.values() for utterance in members]
    ends = np.cumsum([len(members) for members in groups.values()])[:-1]
    rows, columns = (
        np.split(rows_of(utterances, ids, reco2utt, matrix.name), ends) for ids in matrix.axes
    )
    squares = [np.empty((len(members), len(members)), np.float32) for members in rows]
    for place, block in numbered(matrix.blocks()):
        for square, its_rows, its_columns in zip(squares, rows, columns, strict=True):
            inside = (its_rows >= place.start) & (its_rows < place.stop)
            square[inside] = block[np.ix_(its_rows[inside] - place.start, its_columns)]
    encoded = (encode_file(square, text=target.text) for square in squares)
    write_entries(target, (([key], [data]) for key, data in zip(groups, encoded, strict=True)))


def write_as_list(target: Target, matrices: Iterable[ScoreMatrix]) -> None:
    """Lines `enrol test score`, row by row, holding one block at a time."""
    with create_table(target) as file:
        for trials, scores in _listed_blocks(matrices):
            file.writelines(score_lines(trials, scores))


def as_list(matrices: Sequence[ScoreMatrix]) -> tuple[Trials, Floats]:
    enrol_ids, test_ids = (
        list(dict.fromkeys(name for matrix in matrices for name in matrix.axes[side]))
        for side in (0, 1)
    )
    parts = [
        (
            positions(trials.enrol_ids, enrol_ids)[trials.enrol],
            positions(trials.test_ids, test_ids)[trials.test],
            scores,
        )
        for trials, scores in _listed_blocks(matrices)
    ]
    enrol, test, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Trials(enrol_ids, test_ids, enrol, test), scores


def _listed_blocks(matrices: Iterable[ScoreMatrix]) -> Iterator[tuple[Trials, Floats]]:
    for matrix in matrices:
        row_ids, column_ids = matrix.axes
        for rows, block in numbered(matrix.blocks()):
            yield Trials.all_pairs(row_ids[rows], column_ids), block.ravel()
