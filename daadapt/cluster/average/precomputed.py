"""Average linkage, and its stopping rules, on a square matrix of any scores."""

from functools import cache

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.backend.affine import Calibration
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import check_square
from daadapt.calibration.square import Recovery, implied_points
from daadapt.cluster.average.dense import LARGEST_SCORE, chain_merges
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.silhouette import Silhouette, curve_from_cosines, peak
from daadapt.cluster.speaker_count import auto_count
from daadapt.cluster.stopping import Clustering, calibrated_count
from daadapt.errors import DaadaptError
from daadapt.order import value_order

TILE = 256
COSINE_ROUNDING = 1e-3


def cluster_matrix(
    scores: Floats,
    *,
    calibrate: bool = False,
    costs: bool = False,
    origin: Origin | None = None,
    calibration: Calibration | None = None,
) -> Clustering:
    """Clusters by the upper triangle, as Kaldi does, and overwrites `scores`.

    The calibration rule must see the scores before that, so it is there only if asked for. A
    `calibration` that was learned on other scores is refused.
    """
    check_square(calibration, origin, scores)
    if costs:
        np.negative(scores, out=scores)
    _mirror_upper_triangle(scores)
    highest, lowest = scores.max(axis=1), scores.min(axis=1)
    if max(highest.max(), -lowest.min()) > LARGEST_SCORE:
        raise DaadaptError(
            f"scores beyond {LARGEST_SCORE:g} cannot be averaged; replace them with smaller ones"
        )
    means = scores.mean(axis=1, dtype=np.float64)
    order = value_order(means, highest, lowest)
    sample = order[: Silhouette.sample_size]
    cosines = _implied_cosines(scores, means, sample)
    landmarks = scores[order[: Recovery.landmarks]][:, order]
    raw_cosines = None
    is_cosine = np.allclose(scores.diagonal(), 1, atol=COSINE_ROUNDING)
    if len(scores) == len(landmarks) and is_cosine and highest.max() < 1 + COSINE_ROUNDING:
        raw_cosines = scores.copy()

    @cache
    def link() -> Dendrogram:
        return Dendrogram.from_unordered(*chain_merges(scores, np.ones(len(scores)), order=order))

    def auto() -> int:
        if len(scores) < 3 or not np.ptp(landmarks):
            return 1
        points = implied_points(landmarks)[np.argsort(order)]
        return auto_count(link(), None, points, _points(raw_cosines))

    rules = {
        "auto": auto,
        "silhouette": lambda: peak(curve_from_cosines(link(), sample, lambda rows: cosines[rows])),
    }
    if calibrate:
        histogram = Histogram.of(row[index + 1 :] for index, row in enumerate(scores))
        rules["calibration"] = lambda: calibrated_count(link, histogram)
    return Clustering(len(scores), link, rules, origin=origin)


def _points(products: Floats | None) -> Floats | None:
    """Points that have these products, as nearly as any can."""
    if products is None:
        return None
    variances, axes = np.linalg.eigh(products.astype(np.float64))
    points: Floats = axes * np.sqrt(variances.clip(0))
    return points


def _mirror_upper_triangle(scores: Floats) -> None:
    for rows in blocks(len(scores), TILE):
        for columns in blocks(rows.start, TILE):
            scores[rows, columns] = scores[columns, rows].T
        corner = scores[rows, rows]
        np.copyto(corner, corner.T, where=np.tri(len(corner), dtype=bool))


def _implied_cosines(scores: Floats, means: Floats, sample: Ints) -> Floats:
    """The cosines of the sample with all items, in the u-space that the scores imply.

    Taking the row and column means from u . u' + q + q' leaves the products of the centred u.
    A row's largest product stands for its squared length, since the diagonal may hold no scores.
    """
    offsets = (means - means.mean() / 2).astype(scores.dtype)

    def products(rows: slice | Ints) -> Floats:
        centred: Floats = scores[rows] - offsets
        centred -= offsets[rows, None]
        return centred

    squares = np.concatenate([products(rows).max(axis=1) for rows in blocks(len(scores), TILE)])
    lengths = np.sqrt(np.where(squares > 0, squares, 1))
    cosines = products(sample)
    cosines /= lengths
    cosines /= lengths[sample, None]
    cosines[np.arange(len(sample)), sample] = 1
    return cosines
