"""Reading what is clustered, recording by recording: rows of vectors, or score matrices."""

import logging
import os
from collections.abc import Iterator, Sequence

import numpy as np

from daadapt.arrays import Floats, Ints, numbered
from daadapt.errors import DaadaptError
from daadapt.io.ids import check_distinct, rows_of, samples
from daadapt.io.labels import read_groups
from daadapt.io.matrices import ScoreMatrix, read_matrices
from daadapt.io.streams.files import Name
from daadapt.io.streams.specifiers import Source, parse_sources
from daadapt.memory import require_memory

log = logging.getLogger(__name__)


def are_vector_files(sources: Sequence[Source]) -> bool:
    """Whether all are files of vectors. A pipe cannot be looked into, and so is not."""
    from daadapt.io.formats import Kind, identify

    try:
        return all(
            one.can_reread and identify(one) is Kind.VECTORS for one in parse_sources(sources)
        )
    except DaadaptError, OSError:
        return False


def read_squares(source: Name, reco2utt: str | None) -> Iterator[tuple[str, list[str], Floats]]:
    """Each recording's name, ids and float32 scores: from our one matrix, or from Kaldi's own."""
    file, groups = os.fspath(source), None
    for matrix in read_matrices(source):
        if matrix.row_ids is not None:
            ids, scores = matrix.row_ids, _square(matrix)
            if not reco2utt:
                yield file, ids, scores
                return
            for name, rows in read_recording_rows(reco2utt, ids, file).items():
                yield name, [ids[row] for row in rows], scores[np.ix_(rows, rows)]
            return
        if not reco2utt:
            raise DaadaptError(
                f"{file} holds Kaldi's matrices, which have no utterance ids; name their rows "
                "with --reco2utt"
            )
        groups = _read_recordings(reco2utt) if groups is None else groups
        named = matrix.of_recording(groups, reco2utt)
        yield named.name, groups.pop(named.name), _square(named)
    _warn_of_unused(list(groups or ()), f"recordings of {reco2utt} are not in {file}")


def _read_recordings(reco2utt: str) -> dict[str, list[str]]:
    groups = read_groups(reco2utt)
    check_distinct([utterance for members in groups.values() for utterance in members], reco2utt)
    return groups


def read_recording_rows(reco2utt: str, ids: list[str], source: str) -> dict[str, Ints]:
    """The places of each recording's utterances among the `ids` of `source`."""
    groups = _read_recordings(reco2utt)
    listed = [utterance for members in groups.values() for utterance in members]
    rows = rows_of(listed, ids, reco2utt, source)
    _warn_of_unused(sorted({*ids} - {*listed}), f"utterances of {source} are not in {reco2utt}")
    ends = np.cumsum([len(members) for members in groups.values()])
    return dict(zip(groups, np.split(rows, ends[:-1]), strict=True))


def _square(matrix: ScoreMatrix) -> Floats:
    """The scores, with the columns in the order of the rows."""
    size, width = matrix.shape
    if size != width:
        raise DaadaptError(
            f"{matrix.name} is {size} x {width}, but clustering needs a square matrix; score one "
            "set of vectors against itself"
        )
    columns: slice | Ints = slice(None)
    if matrix.row_ids and matrix.column_ids and matrix.row_ids != matrix.column_ids:
        columns = rows_of(matrix.row_ids, matrix.column_ids, matrix.name, "its columns")
    require_memory(4 * size**2, f"the matrix {matrix.name}", "cluster the vectors with --model")
    scores = np.empty(matrix.shape, np.float32)
    with np.errstate(over="ignore"):  # the clusterer refuses scores that large
        for place, rows in numbered(matrix.blocks()):
            scores[place] = rows[:, columns]
    return scores


def _warn_of_unused(names: list[str], problem: str) -> None:
    """Only a warning, since Kaldi's recipes split one of the two inputs over jobs."""
    if names:
        log.warning("%d %s, so they get no labels: %s", len(names), problem, samples(names))
