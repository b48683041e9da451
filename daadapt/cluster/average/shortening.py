"""Shorter points whose scores are never below the true ones, to make a search of all pairs cheaper.

Split u into a head on its principal axes and a tail. By Cauchy-Schwarz,
u . u' <= head . head' + |tail| |tail'|, so the tail's length can stand in for the tail. Speaker
variance falls off fast, so a long tail may have little length. The choice of the head affects
only the speed: the pairs that a search finds are scored again in full.
"""

import logging

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, blocks
from daadapt.cluster.average.neighbours import NEIGHBOURS, search_rows
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

LEAST_POINTS = 10_000  # with fewer, finding the axes costs more than it saves
LONGEST_HEAD = 0.92  # as a share of the dimensions; likewise
SAMPLE_SIZE = 4096
PROBES = 64
EXCESS = 0.25  # the mean excess of a score, in units of `_score_scale`


def shortened(points: Floats) -> Floats:
    """Rows [head, |tail|, q, 1] for rows [u, q, 1], or the same rows where that would not pay."""
    if len(points) < LEAST_POINTS:
        return points
    sample = points[:: max(len(points) // SAMPLE_SIZE, 1), :-2].astype(np.float64)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    tail = np.count_nonzero(np.cumsum(variances) <= EXCESS * _score_scale(points))
    head = np.ascontiguousarray(axes[:, tail:])
    if head.shape[1] + 1 > LONGEST_HEAD * len(axes):
        return points
    log.debug("searching with %d of %d dimensions", head.shape[1] + 1, len(axes))
    short = np.empty((len(points), head.shape[1] + 3), np.float32)

    def fill(block: slice) -> None:
        u = points[block, :-2].astype(np.float64)
        short[block, :-3] = heads = u @ head
        short[block, -3] = np.sqrt(np.maximum(np.vecdot(u, u) - np.vecdot(heads, heads), 0))
        short[block, -2:] = points[block, -2:]

    list(parallel_map(fill, blocks(len(points), ROWS_PER_BLOCK)))
    return short


def _score_scale(points: Floats) -> float:
    """The fall in score over which a point's number of neighbours grows e-fold.

    In an exponential tail, j times the gap below the j-th best score has that mean for every j.
    """
    probes = np.linspace(0, len(points) - 1, PROBES, dtype=np.intp)
    scores = np.vstack([found.scores for found in search_rows(points, probes, NEIGHBOURS)])
    gaps = np.diff(scores) * np.arange(NEIGHBOURS - 1, 0, -1)
    return float(np.median(gaps) / np.log(2))
