"""`cluster-ahc` on precomputed scores: our one matrix, or Kaldi's one for each recording."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from daadapt.arrays import Floats, numbered
from daadapt.cli.jobs.clustering import Recording, rows_by_recording, warn_of_unused
from daadapt.cluster.average.dense import LARGEST_SCORE
from daadapt.cluster.average.precomputed import cluster_matrix
from daadapt.errors import DaadaptError
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_groups
from daadapt.io.matrices import ScoreMatrix, read_matrices
from daadapt.memory import require_memory


@dataclass(frozen=True)
class MatrixInput:
    scores: str
    read_costs: bool
    calibrate: bool

    def recordings(self, reco2utt: str | None) -> Iterator[Recording]:
        groups = None
        for matrix in read_matrices(self.scores):
            if matrix.row_ids is not None:
                scores = self._load(matrix)
                for name, ids, rows in rows_by_recording(reco2utt, matrix.row_ids, self.scores):
                    yield self._recording(name, ids, scores[rows][:, rows])
                return
            if not reco2utt:
                raise DaadaptError(
                    f"{self.scores} holds Kaldi's matrices, which have no utterance ids; name "
                    "their rows with --reco2utt"
                )
            groups = read_groups(reco2utt) if groups is None else groups
            named = matrix.of_recording(groups, reco2utt)
            yield self._recording(named.name, groups.pop(named.name), self._load(named))
        warn_of_unused(list(groups or ()), f"recordings of {reco2utt} are not in {self.scores}")

    def _recording(self, name: str, ids: list[str], scores: Floats) -> Recording:
        return Recording(name, ids, partial(cluster_matrix, scores, calibrate=self.calibrate))

    def _load(self, matrix: ScoreMatrix) -> Floats:
        """The similarities in float32, with the columns in the order of the rows."""
        if matrix.shape[0] != matrix.shape[1]:
            raise DaadaptError(
                f"{self.scores} is {matrix.shape[0]} x {matrix.shape[1]}, but clustering needs "
                "a square matrix; score one set of vectors against itself"
            )
        columns = None
        if matrix.row_ids and matrix.column_ids and matrix.row_ids != matrix.column_ids:
            columns = rows_of(matrix.row_ids, matrix.column_ids, self.scores, "its columns")
        require_memory(
            4 * matrix.shape[0] ** 2,
            f"the matrix {matrix.name}",
            "cluster the vectors with --model",
        )
        scores = np.empty(matrix.shape, np.float32)
        for place, rows in numbered(matrix.blocks()):
            if np.abs(rows).max() > LARGEST_SCORE:
                raise DaadaptError(
                    f"{matrix.name} has scores beyond {LARGEST_SCORE:g}, which cannot be "
                    "averaged; replace them with smaller ones"
                )
            scores[place] = rows if columns is None else rows[:, columns]
        return np.negative(scores, out=scores) if self.read_costs else scores
