"""Moving scores between lists, our matrix, and Kaldi's matrix for each recording."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from daadapt.arrays import Floats, numbered
from daadapt.errors import DaadaptError
from daadapt.io.calibrated_scores import read_calibrated
from daadapt.io.calibrations import read_origin
from daadapt.io.foreign.layouts import LAYOUTS, write_score_matrix
from daadapt.io.ids import positions, rows_of
from daadapt.io.labels import read_groups
from daadapt.io.matrices import (
    ScoreMatrix,
    is_matrix_file,
    read_matrices,
    write_matrix,
    write_recording_matrices,
)
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.specifiers import Source, Target, create_table
from daadapt.io.text.roles import Naming
from daadapt.io.text.trial_lists import Trials, score_lines
from daadapt.io.trials import read_scores, write_scores


def convert_scores(
    sources: Sequence[Source],
    target: Target,
    layout: str | None = None,
    reco2utt: str | None = None,
    calibration: str | None = None,
    durations: Sequence[str] = (),
    columns: Sequence[Naming] = (),
) -> None:
    """Several sources need a `calibration` that fuses them.

    `reco2utt` gives ids to Kaldi's matrices, or cuts ours into such matrices.
    """
    check_outputs((target, Output.SCORES))
    first = sources[0]
    if calibration:
        scored, origin = read_calibrated(calibration, sources, durations, columns)
    else:
        is_matrix = is_matrix_file(first) and not columns
        scored = list(read_matrices(first)) if is_matrix else read_scores(first, columns)
        origin = read_origin(first)
    is_matrix_wanted = target.hdf5 or target.archive
    if isinstance(scored, list):
        if not scored[0].row_ids:
            scored = _with_ids(scored, first, reco2utt)
        elif reco2utt:
            return _write_recordings(target, scored[0], reco2utt)
        if not is_matrix_wanted:
            return _write_as_list(target, scored)
        if len(scored) == 1 and layout not in LAYOUTS:
            return write_matrix(target, *scored[0].axes, scored[0].blocks(), origin)
        scored = _as_list(scored)
    elif reco2utt:
        raise DaadaptError("--reco2utt does not apply to a list of scores; make it a matrix first")
    if is_matrix_wanted:
        scored[0].require_ids(first)
        return write_score_matrix(target, *scored, layout, origin)
    return write_scores(target, *scored)


def _with_ids(
    matrices: list[ScoreMatrix], source: Source, reco2utt: str | None
) -> list[ScoreMatrix]:
    if not reco2utt:
        raise DaadaptError(f"{source} holds Kaldi's matrices, which have no ids; give --reco2utt")
    groups = read_groups(reco2utt)
    return [matrix.of_recording(groups, reco2utt) for matrix in matrices]


def _write_recordings(target: Target, matrix: ScoreMatrix, reco2utt: str) -> None:
    """Each recording's utterances against themselves, as `agglomerative-cluster` takes them."""
    if not target.archive:
        raise DaadaptError("--reco2utt cuts a matrix with ids into an archive; write ark:FILE")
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
    write_recording_matrices(target, groups, squares)


def _write_as_list(target: Target, matrices: Iterable[ScoreMatrix]) -> None:
    """Lines `enrol test score`, row by row, holding one block at a time."""
    with create_table(target) as file:
        for trials, scores in _listed_blocks(matrices):
            file.writelines(score_lines(trials, scores))


def _as_list(matrices: Sequence[ScoreMatrix]) -> tuple[Trials, Floats]:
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
