"""Calibration without labels: one set's square score matrix, with its clusters as the key."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from daadapt.arrays import Floats, Ints, numbered
from daadapt.backend.preprocessing import with_length
from daadapt.calibration import (
    Calibration,
    DegenerateFitError,
    Histogram,
    MixtureFit,
    fit_pseudo_speakers,
    fit_tied_gaussians,
)
from daadapt.calibration.mixture import MOST_TARGET_SHARE
from daadapt.calibration.pseudo_speakers import implied_points
from daadapt.cluster.average.precomputed import cluster_matrix
from daadapt.cluster.gap import SPEAKERLESS_GAP, gap_clusters
from daadapt.errors import DaadaptError
from daadapt.order import value_order

log = logging.getLogger(__name__)

MOST_REFITTED_SCORES = 2**22
MOST_LANDMARKS = 512
GAP_SAMPLE = 2000
MOST_CLUSTERED = 12_000  # utterances; their matrix takes 0.6 GB
LEAST_SAMPLED_SHARE = 0.25  # a sparser sample leaves too few utterances of each speaker
REMEDY = (
    "give --key, or calibrate on the square matrix that score-matrix writes for one set of "
    "in-domain vectors against itself"
)

Learned: TypeAlias = tuple[Calibration, dict[str, Any]]  # with notes for the file


@dataclass(frozen=True)
class SquareScores:
    """One set's scores against itself: blocks of rows, and the column of each row's utterance."""

    blocks: Callable[[], Iterable[Floats]]
    own_columns: Ints


def calibrate_without_labels(
    pairs: Iterable[Floats], square: SquareScores | None, method: str, prior: float
) -> Learned:
    """`pairs` are blocks of scores between different utterances."""
    if method != "pseudo-speakers":
        can_cluster = square is not None and method == "auto"
        histogram = Histogram.of(pairs)
        try:
            fit = fit_tied_gaussians(histogram)
        except DegenerateFitError as error:
            if not can_cluster:
                remedy = "use --method pseudo-speakers" if square else REMEDY
                raise DaadaptError(f"degenerate fit: {error}; {remedy}") from error
            log.info("%s; using pseudo-speakers instead", error)
        else:
            if fit.is_gaussian or not can_cluster:
                return _from_mixture(fit)
    if square is None:
        raise DaadaptError(f"this is not one matrix of a set against itself; {REMEDY}")
    return _from_pseudo_speakers(square, prior)


def _from_mixture(fit: MixtureFit) -> Learned:
    share = f"{100 * fit.target_share:.3g}%"
    log.info("%s of the scores are targets, %.2f deviations above the rest", share, fit.separation)
    if fit.target_share > MOST_TARGET_SHARE:
        log.warning("the map is right only if about %s of these pairs are targets", share)
    notes = {"target_share": fit.target_share, "separation": fit.separation}
    return fit.calibration, {"method": "tied-gaussians", **notes}


def _from_pseudo_speakers(matrix: SquareScores, prior: float) -> Learned:
    if len(matrix.own_columns) * LEAST_SAMPLED_SHARE > MOST_CLUSTERED:
        raise DaadaptError(
            f"it has {len(matrix.own_columns)} utterances, and pseudo-speakers take at most "
            f"{MOST_CLUSTERED / LEAST_SAMPLED_SHARE:.0f}; score a few thousand, with all the "
            "utterances of some clusters from cluster-ahc"
        )
    order = value_order(np.concatenate([b.mean(axis=1, dtype=float) for b in matrix.blocks()]))
    kept = np.sort(order[:MOST_CLUSTERED])
    scores, columns = np.empty((len(kept), len(kept)), np.float32), matrix.own_columns[kept]
    for rows, block in numbered(matrix.blocks()):
        inside = slice(*np.searchsorted(kept, [rows.start, rows.stop]))
        scores[inside] = block[kept[inside] - rows.start].take(columns, axis=1)
    shuffled = np.searchsorted(kept, order[:MOST_CLUSTERED])
    calibration, count = calibrate_by_clustering(scores, shuffled, prior)
    return calibration, {"method": "pseudo-speakers", "prior": prior, "clusters": count}


def calibrate_by_clustering(scores: Floats, order: Ints, prior: float) -> tuple[Calibration, int]:
    """The map and the number of clusters. `scores` is overwritten; `order` shuffles its rows."""
    rows = order[: MOST_REFITTED_SCORES // len(scores)]
    sample = scores[rows]
    clustering = cluster_matrix(scores)
    count = clustering.rules["silhouette"]()
    log.info("clustered %d utterances into %d pseudo-speakers", len(scores), count)
    calibration = fit_pseudo_speakers(sample, rows, clustering.dendrogram.cut(count), prior)
    points = implied_points(sample[:MOST_LANDMARKS], rows[:MOST_LANDMARKS])
    _require_recurring_speakers(points[order])
    return calibration, count


def _require_recurring_speakers(points: Floats) -> None:
    """The points are in a random order. A sample usually settles it, and is quicker."""
    for count in sorted({min(GAP_SAMPLE, len(points)), len(points)}):
        _, gap = gap_clusters(with_length(points[:count]), np.random.default_rng(0))
        if gap >= SPEAKERLESS_GAP:
            return
    raise DaadaptError(
        f"no speaker seems to recur among these {len(points)} utterances, so there are no targets "
        "to learn from; score a set with several utterances a speaker, or give --key"
    )
