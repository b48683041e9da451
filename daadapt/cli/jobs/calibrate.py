"""The work of `calibrate`: reading scores of either form, and choosing the method."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, numbered
from daadapt.calibration import (
    Calibration,
    DegenerateFitError,
    Histogram,
    MixtureFit,
    fit_logistic,
    fit_tied_gaussians,
)
from daadapt.calibration.mixture import MOST_TARGET_SHARE
from daadapt.cluster.self_calibration import calibrate_by_clustering
from daadapt.errors import DaadaptError, blaming
from daadapt.io.ids import positions
from daadapt.io.matrices import ScoreMatrix, is_matrix_file, read_matrices
from daadapt.io.streams.specifiers import Source
from daadapt.io.trials import read_scored_key, read_scores
from daadapt.order import value_order

log = logging.getLogger(__name__)

Learned: TypeAlias = tuple[Calibration, dict[str, Any]]  # with notes for the file

MOST_CLUSTERED = 12_000  # utterances; their matrix takes 0.6 GB
LEAST_SAMPLED_SHARE = 0.25  # a sparser sample leaves too few utterances of each speaker
REMEDY = (
    "give --key, or calibrate on the square matrix that score-matrix writes for one set of "
    "in-domain vectors against itself"
)


def learn_with_key(source: Source, key_name: str, prior: float) -> Learned:
    _, scores, is_target = read_scored_key(source, key_name)
    with blaming(str(source)):
        calibration = fit_logistic(scores, is_target, prior)
    if scores[is_target].min() >= scores[~is_target].max():
        log.warning("the two classes do not overlap, so only the number of trials limits the scale")
    return calibration, {"method": "logistic", "prior": prior}


def learn_without_labels(source: Source, method: str, prior: float) -> Learned:
    """`source` must be one that can be read again."""
    square = None
    pairs: Iterable[Floats]
    if is_matrix_file(source):
        matrices = list(read_matrices(source))
        pairs = (block for matrix in matrices for block in _pair_scores(matrix))
        if len(matrices) == 1 and _is_one_set(matrices[0]):
            square = matrices[0]
    else:
        pairs = [_listed_scores(source)]

    if method != "pseudo-speakers":
        can_cluster = square is not None and method == "auto"
        histogram = Histogram.of(pairs)
        try:
            fit = fit_tied_gaussians(histogram)
        except DegenerateFitError as error:
            if not can_cluster:
                remedy = "use --method pseudo-speakers" if square else REMEDY
                raise DaadaptError(f"{source}: degenerate fit: {error}; {remedy}") from error
            log.info("%s; using pseudo-speakers instead", error)
        else:
            if fit.is_gaussian or not can_cluster:
                return _from_mixture(fit)
    if square is None:
        raise DaadaptError(f"{source} is not one matrix of a set against itself; {REMEDY}")
    return _from_pseudo_speakers(square, prior)


def _from_mixture(fit: MixtureFit) -> Learned:
    share = f"{100 * fit.target_share:.3g}%"
    log.info("%s of the scores are targets, %.2f deviations above the rest", share, fit.separation)
    if fit.target_share > MOST_TARGET_SHARE:
        log.warning("the map is right only if about %s of these pairs are targets", share)
    notes = {"target_share": fit.target_share, "separation": fit.separation}
    return fit.calibration, {"method": "tied-gaussians", **notes}


def _from_pseudo_speakers(matrix: ScoreMatrix, prior: float) -> Learned:
    if matrix.shape[0] * LEAST_SAMPLED_SHARE > MOST_CLUSTERED:
        raise DaadaptError(
            f"{matrix.name} has {matrix.shape[0]} utterances, and pseudo-speakers take at most "
            f"{MOST_CLUSTERED / LEAST_SAMPLED_SHARE:.0f}; score a few thousand, with all the "
            "utterances of some clusters from cluster-ahc"
        )
    order = value_order(np.concatenate([b.mean(axis=1, dtype=float) for b in matrix.blocks()]))
    kept = np.sort(order[:MOST_CLUSTERED])
    scores, columns = np.empty((len(kept), len(kept)), np.float32), _own_columns(matrix)[kept]
    for rows, block in numbered(matrix.blocks()):
        inside = slice(*np.searchsorted(kept, [rows.start, rows.stop]))
        scores[inside] = block[kept[inside] - rows.start].take(columns, axis=1)
    with blaming(matrix.name):
        shuffled = np.searchsorted(kept, order[:MOST_CLUSTERED])
        calibration, count = calibrate_by_clustering(scores, shuffled, prior)
    return calibration, {"method": "pseudo-speakers", "prior": prior, "clusters": count}


def _listed_scores(source: Source) -> Floats:
    trials, scores = read_scores(source)
    is_pair: Bools = positions(trials.enrol_ids, trials.test_ids)[trials.enrol] != trials.test
    return scores[is_pair]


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
