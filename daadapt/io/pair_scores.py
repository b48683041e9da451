"""Scores between different utterances, read for calibration without labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, numbered
from daadapt.calibration.square import PairScores, SquareScores
from daadapt.io.ids import positions
from daadapt.io.matrices import ScoreMatrix, is_matrix_file, read_matrices
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.roles import Naming
from daadapt.io.trials import read_scores


def read_pair_scores(source: Source, columns: Sequence[Naming] = ()) -> PairScores:
    """`source` is read again whenever the scores are."""
    if columns or not is_matrix_file(source):
        trials, scores = read_scores(source, columns)
        if not trials.enrol_ids:
            return PairScores([scores], 2 * len(scores))
        is_pair: Bools = positions(trials.enrol_ids, trials.test_ids)[trials.enrol] != trials.test
        return PairScores([scores[is_pair]], len({*trials.enrol_ids, *trials.test_ids}))
    matrices = list(read_matrices(source))
    pairs = (block for matrix in matrices for block in _pair_scores(matrix))
    utterances = sum(m.shape[1] + np.count_nonzero(_own_columns(m) < 0) for m in matrices)
    if len(matrices) == 1 and _is_one_set(matrices[0]):
        square = SquareScores(matrices[0].blocks, _own_columns(matrices[0]))
        return PairScores(pairs, len(square), square)
    return PairScores(pairs, int(utterances))


def _pair_scores(matrix: ScoreMatrix) -> Iterator[Floats]:
    """The scores between different utterances; of one set against itself, each pair once."""
    own, is_one_set = _own_columns(matrix), _is_one_set(matrix)
    columns = np.arange(matrix.shape[1])
    for rows, block in numbered(matrix.blocks()):
        diagonal = own[rows, None]
        yield block[columns > diagonal if is_one_set else columns != diagonal]


def _own_columns(matrix: ScoreMatrix) -> Ints:
    """The column of each row's utterance, or -1. Kaldi's square matrices have no ids to tell by."""
    if matrix.row_ids and matrix.column_ids:
        return positions(matrix.row_ids, matrix.column_ids)
    rows, columns = matrix.shape
    return np.arange(rows) if rows == columns else np.full(rows, -1)


def _is_one_set(matrix: ScoreMatrix) -> bool:
    return matrix.shape[0] == matrix.shape[1] and bool((_own_columns(matrix) >= 0).all())
