"""Score files on their way into a calibration or a fusion, to learn it or to apply it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats
from daadapt.calibration.fusion import Durations
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration
from daadapt.calibration.square import PairScores, ScoreBlocks
from daadapt.errors import DaadaptError, blaming
from daadapt.io.calibrations import as_calibration, read_fusion, read_origin
from daadapt.io.ids import ABSENT, positions, rows_of
from daadapt.io.labels import read_numbers
from daadapt.io.matrices import ScoreMatrix, is_matrix_file, read_matrices
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.roles import Naming
from daadapt.io.trials import Trials, read_scores, scores_for

type Scored = list[ScoreMatrix] | tuple[Trials, Floats]


def read_calibrated(
    calibration_name: Name,
    sources: Sequence[Source],
    duration_tables: Sequence[str] = (),
    columns: Sequence[Naming] = (),
) -> tuple[Scored, Origin | None]:
    """The LLRs, and their origin if it is known. A fusion takes the first source's trials."""
    fusion, name = read_fusion(calibration_name), str(calibration_name)
    with blaming(name):
        fusion.require(len(sources), bool(duration_tables))
    first, *others = sources = [source.kept() for source in sources]
    origins = [read_origin(source) for source in sources]
    if fusion.is_affine:
        calibration = as_calibration(fusion, name, origins[0])
        return _mapped(first, calibration, columns), origins[0] and origins[0].after(calibration)
    trials, first_scores = read_scores(first, columns)
    scores = [first_scores, *(scores_for(trials, source, first, columns) for source in others)]
    durations = read_durations(duration_tables, trials, first)
    with blaming(name):
        return (trials, fusion(scores, durations, origins)), None


def read_pair_scores(source: Source, columns: Sequence[Naming] = ()) -> PairScores:
    """The scores between different utterances. `source` is read again whenever they are."""
    if not columns and is_matrix_file(source):
        return PairScores.of([_as_blocks(matrix) for matrix in read_matrices(source)])
    trials, scores = read_scores(source, columns)
    if not trials.enrol_ids:
        return PairScores([scores], 2 * len(scores))
    is_pair = positions(trials.enrol_ids, trials.test_ids)[trials.enrol] != trials.test
    return PairScores([scores[is_pair]], len({*trials.enrol_ids, *trials.test_ids}))


def _as_blocks(matrix: ScoreMatrix) -> ScoreBlocks:
    height, width = matrix.shape
    if matrix.row_ids and matrix.column_ids:
        own_columns = positions(matrix.row_ids, matrix.column_ids)
    else:  # Kaldi's matrices have no ids; a square one is a recording against itself
        own_columns = np.arange(height) if height == width else np.full(height, ABSENT)
    return ScoreBlocks(matrix.blocks, own_columns, width)


def read_durations(tables: Sequence[str], trials: Trials, trials_name: Name) -> Durations | None:
    """Each trial's two durations, from tables that together hold both sides' ids."""
    if not tables:
        return None
    trials.require_ids(trials_name)
    seconds: dict[str, float] = {}
    for table in tables:
        for utterance, duration in read_numbers(table).items():
            if duration <= 0:
                raise DaadaptError(f"{table}: the duration of {utterance!r} is not positive")
            if seconds.setdefault(utterance, duration) != duration:
                raise DaadaptError(
                    f"{table}: an earlier table gives {utterance!r} another duration"
                )
    values = np.array(list(seconds.values()))
    enrol, test = (
        values[rows_of(ids, list(seconds), str(trials_name), " and ".join(tables))]
        for ids in (trials.enrol_ids, trials.test_ids)
    )
    return enrol[trials.enrol], test[trials.test]


def _mapped(source: Source, calibration: CheckedCalibration, columns: Sequence[Naming]) -> Scored:
    if columns or not is_matrix_file(source):
        trials, scores = read_scores(source, columns)
        return trials, calibration(scores)

    def mapped(matrix: ScoreMatrix) -> ScoreMatrix:
        return replace(matrix, _read=lambda: map(calibration, matrix.blocks()))

    return [mapped(matrix) for matrix in read_matrices(source)]
