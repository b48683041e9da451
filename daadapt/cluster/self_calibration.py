"""Calibration without labels: one set's square score matrix, with its clusters as the key."""

import logging

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.preprocessing import with_length
from daadapt.calibration import Calibration, fit_pseudo_speakers
from daadapt.calibration.pseudo_speakers import implied_points
from daadapt.cluster.average.precomputed import cluster_matrix
from daadapt.cluster.gap import SPEAKERLESS_GAP, gap_clusters
from daadapt.errors import DaadaptError

log = logging.getLogger(__name__)

MOST_REFITTED_SCORES = 2**22
MOST_LANDMARKS = 512
GAP_SAMPLE = 2000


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
