"""Exact average linkage (score averaging), in memory linear in the number of vectors.

The mean of s(x, y) = u(x) . u(y) + q(x) + q(y) over two clusters is the same expression in their
mean u and q, so no matrix of scores is needed. A merge never raises anyone's best score, so two
clusters that are each other's best can merge at any time, and the result is the greedy one.
"""

import logging
from collections.abc import Iterable, Iterator

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.backend.factors import Factors
from daadapt.cluster.average.dense import LARGEST_SCORE, chain_merges
from daadapt.cluster.average.graph import ROWS_PER_THREAD, ClusterGraph
from daadapt.cluster.average.neighbours import Neighbours, search_pairs
from daadapt.cluster.average.shortening import shortened
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.errors import DaadaptError
from daadapt.order import value_order
from daadapt.progress import progress

log = logging.getLogger(__name__)

# These affect only the speed, never the merges.
DENSE_CLUSTERS = 1500  # so many are clustered from their matrix, in float64
LEADING_CLUSTERS = 1000  # those whose matrix is tried when rounds stall
SLOW_ROUND = 100  # after a round with fewer merges, the costlier searches below are tried
PAID_OFF = 0.85  # all pairs are searched again only after the clusters have fallen to this share
REFRESH_SHARE = 1 / 8  # of all clusters, the most that are refreshed at once


def average_linkage(factors: Factors, shares: Iterable[Neighbours] | None = None) -> Dendrogram:
    """Merge the two clusters with the highest mean score, until one is left.

    `shares`, the results of `search_share` for every job, spare it the search of all pairs.
    """
    order = _checked_order(factors)
    if len(factors) <= DENSE_CLUSTERS:
        merges, scores = chain_merges(_matrix(factors[order]), np.ones(len(factors)))
        return Dendrogram.from_unordered(order[merges], scores)
    points, offset = _points(factors, order)
    neighbours = search_pairs(shortened(points)) if shares is None else _joined(shares, len(points))
    graph = ClusterGraph(points, neighbours)
    del neighbours
    all_merges, all_scores = zip(*_merge_all(graph), strict=True)
    return Dendrogram.from_unordered(
        order[np.concatenate(all_merges)], np.concatenate(all_scores, dtype=np.float64) + offset
    )


def search_share(factors: Factors, job: int, num_jobs: int) -> Neighbours:
    """One job's share of `average_linkage`'s search of all pairs. Jobs count from 0."""
    points, _ = _points(factors, _checked_order(factors))
    return search_pairs(shortened(points), job, num_jobs)


def _checked_order(factors: Factors) -> Ints:
    sizes = np.einsum("ij,ij->i", factors.u, factors.u) + np.abs(factors.q)
    if not (is_usable := sizes < LARGEST_SCORE).all():
        raise DaadaptError(
            f"vector number {is_usable.argmin() + 1} has scores too large to average; check that "
            "the model was trained on vectors of this scale"
        )
    return value_order(factors.u, factors.q)


def _points(factors: Factors, order: Ints) -> tuple[Floats, float]:
    """Float32 rows [u, q, 1] in this order, and the constant that their scores lack.

    What all vectors share is taken out first, or it would use up float32's digits:
    with u = c + v, the score is v . v' + (q + c . v) + (q' + c . v') + c . c.
    """
    sample = factors[order[:ROWS_PER_THREAD]]
    centre = sample.u.mean(axis=0, dtype=np.float64)
    typical_q = float(np.median(sample.q + (sample.u - centre) @ centre))
    points = np.ones((len(factors), len(centre) + 2), np.float32)
    for block in blocks(len(factors), ROWS_PER_THREAD):
        rows = factors[order[block]]
        points[block, :-2] = centred = rows.u - centre
        points[block, -2] = np.einsum("ij,j->i", centred, centre) + rows.q - typical_q
    return points, float(centre @ centre) + 2 * typical_q


def _joined(shares: Iterable[Neighbours], num_points: int) -> Neighbours:
    neighbours = Neighbours.empty(np.arange(num_points))
    for share in shares:
        for block in blocks(len(share.rows), ROWS_PER_THREAD):
            neighbours.add(share.rows[block], share.entries[block])
    return neighbours


def _merge_all(graph: ClusterGraph) -> Iterator[tuple[Ints, Floats]]:
    """Batches of merges and their scores, each found in the cheapest way that still works."""
    with progress("merging", len(graph)) as advance:

        def apply(merges: Ints, scores: Floats) -> tuple[Ints, Floats]:
            named = graph.names[merges]
            graph.merge(merges)
            advance(len(merges))
            return named, scores

        size_at_full_search = np.inf
        while len(graph) > DENSE_CLUSTERS:
            merges, scores = graph.mutual_pairs()
            log.debug("%d clusters, %d edges, %d pairs", len(graph), len(graph.scores), len(merges))
            yield apply(merges, scores)
            if len(merges) >= SLOW_ROUND or len(graph) <= DENSE_CLUSTERS:
                continue
            merges, scores = _leading_merges(graph)
            log.debug("%d merges among the leading clusters", len(merges))
            yield apply(merges, scores)
            if len(merges) >= LEADING_CLUSTERS / 4:
                continue
            unknown = graph.unknown()
            if len(unknown) > len(graph) / 2 and len(graph) < PAID_OFF * size_at_full_search:
                log.debug("searching all pairs of %d clusters", len(graph))
                graph.refresh_all()
                size_at_full_search = len(graph)
            else:
                rows = unknown[: max(LEADING_CLUSTERS, int(REFRESH_SHARE * len(graph)))]
                log.debug("refreshing %d of %d clusters", len(rows), len(graph))
                graph.refresh(rows)
    merges, scores = chain_merges(_matrix(_factors(graph.means)), graph.sizes)
    yield graph.names[merges], scores


def _leading_merges(graph: ClusterGraph) -> tuple[Ints, Floats]:
    """The merges among the clusters that may score highest, as far as the others cannot matter.

    Where one cluster swallows others one by one, a round finds one pair and this finds hundreds.
    """
    best = graph.best_scores()
    rows = np.argsort(-np.maximum(best, graph.bounds), kind="stable")[:LEADING_CLUSTERS]
    # If the first one's best is known, that merge is due, whatever ties and rounding may do.
    is_due = best[rows[0]] >= graph.bounds[rows[0]]
    if is_due:
        rows = np.union1d(rows, graph.best_neighbour(rows[0]))
    matrix, outside = _matrix(_factors(graph.means[rows])), graph.outside_bounds(rows)
    if is_due:
        np.fill_diagonal(matrix, matrix[0, 1])
        outside = np.minimum(outside, matrix.max())
    merges, scores = chain_merges(matrix, graph.sizes[rows], outside)
    return rows[merges], scores


def _factors(points: Floats) -> Factors:
    return Factors(points[:, :-2], points[:, -2])


def _matrix(factors: Factors) -> Floats:
    """All scores in float64, exactly symmetric, which `Factors.scores` is not."""
    u, q = np.ascontiguousarray(factors.u, np.float64), factors.q.astype(np.float64)
    scores: Floats = u @ u.T
    for block in blocks(len(q), 32):
        scores[block] += q[block, None] + q
    return scores
