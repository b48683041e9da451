"""Exact Ward linkage, in memory linear in the number of points.

Merging clusters of sizes m and n adds |difference of means|^2 / (1/m + 1/n) to the sum of squares.
A union is never nearer to a third cluster than both its parts were. So all pairs that are each
other's nearest can merge at once, and a cluster's nearest stays so until one of the two merges.
"""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks, sum_by_label, working_dtype
from daadapt.cluster.dendrogram import Dendrogram, cluster_names
from daadapt.order import value_order
from daadapt.progress import progress
from daadapt.threads import parallel_map

ROWS_PER_SEARCH = 256
COSTS_IN_CACHE = 2**15
SEARCHED_SHARE = 0.3


def ward_linkage(points: Floats) -> Dendrogram:
    """Merge the two clusters that add least to the sum of squares; a score is minus that rise."""
    names = value_order(points)
    means: Floats = points[names].astype(working_dtype(len(points)))
    means -= means.mean(axis=0, dtype=np.float64)
    rounding = 16 * float(np.finfo(means.dtype).eps * np.vecdot(means, means).mean())
    sizes: Floats = np.ones(len(means))
    costs: Floats = np.zeros(len(means))
    nearest: Ints = np.zeros(len(means), np.intp)
    stale = np.ones(len(means), bool)
    all_merges: list[Ints] = [np.empty((0, 2), np.intp)]
    all_costs: list[Floats] = [np.empty(0)]
    with progress("merging", len(means)) as advance:
        while len(means) > 1:
            # An outdated cost is still a lower bound, so a high one can be renewed later.
            rows = np.flatnonzero(stale & (costs <= _low_quantile(costs)))
            if len(rows):
                nearest[rows], costs[rows] = _nearest(means, sizes, rows, rounding)
                stale[rows] = False
            merges = _due_merges(nearest, costs, stale, rounding)
            all_merges.append(names[merges])
            all_costs.append(_costs(means, sizes, *merges.T))
            advance(len(merges))

            changed = np.bincount(merges.ravel(), minlength=len(means)) > 0
            left = _merge(means, sizes, merges, changed)
            stale = (stale | changed | changed[nearest])[left]
            nearest = (np.cumsum(left) - 1)[nearest[left]]
            names, means, sizes, costs = names[left], means[left], sizes[left], costs[left]
    return Dendrogram.from_unordered(np.concatenate(all_merges), -np.concatenate(all_costs))


def unexplained_shares(ward: Dendrogram) -> Floats:
    """The share of the variance that lies within clusters, for 1, 2, ... N clusters."""
    sums = np.append(0, np.cumsum(-ward.scores))[::-1]
    shares: Floats = sums / max(sums[0], np.finfo(float).tiny)
    return shares


def _low_quantile(costs: Floats) -> float:
    place = int(SEARCHED_SHARE * (len(costs) - 1))
    return float(np.partition(costs, place)[place])


def _merge(means: Floats, sizes: Floats, merges: Ints, parts: Bools) -> Bools:
    """Puts each union in the place of the part that it goes by, and says which places are left."""
    unions = cluster_names(len(means), merges)
    terms = means[parts] * sizes[parts, None].astype(means.dtype)
    kept, _, sums = sum_by_label(terms, unions[parts])
    sizes[kept] = np.bincount(unions, sizes)[kept]
    means[kept] = sums / sizes[kept, None]
    left: Bools = unions == np.arange(len(means))
    return left


def _nearest(means: Floats, sizes: Floats, rows: Ints, rounding: float) -> tuple[Ints, Floats]:
    """These clusters' nearest, and the costs. Of several duplicates, it is the first."""
    halves = 0.5 * np.vecdot(means, means)
    shares = (0.5 / sizes).astype(means.dtype)

    def search(block: slice) -> tuple[Ints, Floats]:
        own = rows[block]
        products = means[own] @ means.T
        nearest, least = np.empty(len(own), np.intp), np.empty(len(own))
        for part in blocks(len(own), COSTS_IN_CACHE // len(means)):
            costs, these = products[part], own[part]
            places = np.arange(len(these))
            np.subtract(halves, costs, out=costs)
            costs += halves[these, None]
            costs /= shares + shares[these, None]
            costs[places, these] = np.inf
            best = costs.argmin(axis=1)
            least[part] = costs[places, best]
            if len(tied := np.flatnonzero(least[part] <= rounding)):
                best[tied] = (costs[tied] <= rounding).argmax(axis=1)
            nearest[part] = best
        return nearest, least

    nearest, least = zip(*parallel_map(search, blocks(len(rows), ROWS_PER_SEARCH)), strict=True)
    return np.concatenate(nearest), np.concatenate(least)


def _due_merges(nearest: Ints, costs: Floats, stale: Bools, rounding: float) -> Ints:
    """(kept, absorbed) rows: all duplicates at once, or else the pairs that choose each other."""
    rows = np.arange(len(nearest))
    known = (nearest < rows) & ~stale & ~stale[nearest]
    due = known & (costs <= rounding)
    if not due.any():
        due = known & (nearest[nearest] == rows)
    if not due.any():  # ties and rounding can leave only longer cycles; the cheapest is always due
        due = (rows == costs.argmin()) & ~stale
    absorbed = np.flatnonzero(due)[::-1]
    return np.column_stack([nearest[absorbed], absorbed])


def _costs(means: Floats, sizes: Floats, first: Ints, second: Ints) -> Floats:
    differences = means[first] - means[second]
    costs: Floats = np.vecdot(differences, differences) / (1 / sizes[first] + 1 / sizes[second])
    return costs
