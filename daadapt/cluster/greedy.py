"""Agglomeration in exact greedy order, for costs that a merge may lower as well as raise.

Clusters are numbered by age: those given, then each union. A pair belongs to its younger cluster,
which lists its cheapest partners and knows a floor under the cost of all the others. No cost
changes while both clusters live, so a list is renewed only when it runs out, and a lower bound is
replaced by the true cost only when it is the least of all.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.progress import progress
from daadapt.threads import parallel_map

ROWS_PER_SEARCH = 256
RENEWED_TOGETHER = 64
MOST_EVALUATED_TOGETHER = 32

type BoundRow = tuple[Ints, Floats]  # older clusters, ascending; a bound each, inf if gone
type Upcoming = Callable[[int], list[tuple[int, int]]]  # pairs that are likely to merge soon
type Merge = tuple[int, int, float]  # kept, absorbed, cost


class Costs(Protocol):
    rounding: float  # costs that differ by less are ties
    list_length: int

    def bounds(self, clusters: Ints) -> Iterable[BoundRow]:
        """Lower bounds on each of these clusters' costs. Several threads may call it at once."""

    def costs(self, cluster: int, others: Ints, bounds: Floats) -> Floats:
        """The true costs of the pairs that have these bounds."""

    def merge(self, older: int, younger: int, upcoming: Upcoming) -> BoundRow:
        """Replaces two clusters by their union, which takes the next number."""


def greedy_merges(costs: Costs, names: Ints) -> Iterator[Merge]:
    """The merges of the cheapest pair, until one cluster is left. Cluster i goes by `names[i]`."""
    queue, known_as = _Queue(costs, len(names)), names.tolist()
    with progress("comparing all pairs", len(names) ** 2) as advance:
        batches = (np.arange(len(names))[rows] for rows in blocks(len(names), ROWS_PER_SEARCH))
        for found in parallel_map(queue.search, batches):
            for partners in found:
                cluster = queue.add(partners)
                advance((cluster + 1) ** 2 - cluster**2)
    with progress("merging", len(names)) as advance:
        for _ in range(len(names) - 1):
            older, younger, cost = queue.pop()
            queue.add(_Partners(costs.merge(older, younger, queue.upcoming), costs.list_length))
            known_as.append(known_as[older])
            advance(1)
            yield known_as[older], known_as[younger], cost


def dendrogram_of(merges: Iterable[Merge]) -> Dendrogram:
    """The dendrogram whose scores are minus the costs."""
    table = np.array(list(merges)).reshape(-1, 3)
    return Dendrogram(table[:, :2].astype(np.intp), -table[:, 2])


def least(values: Floats, count: int) -> Ints:
    """The places of the `count` least finite values, ascending."""
    limit = np.finfo(values.dtype).max
    if len(values) > 16 * (runs := 4 * count):
        # The minima of some runs give a limit that few values pass: quicker than a partition.
        minima = values[: len(values) // runs * runs].reshape(-1, runs).min(axis=0)
        limit = min(limit, np.sort(minima)[count - 1])
    elif len(values) > count:
        limit = min(limit, np.partition(values, count - 1)[count - 1])
    places = (values <= limit).nonzero()[0]
    return places[values[places].argsort()[:count]]


class _Partners:
    """A cluster's cheapest older partners: true costs up to `known`, then ascending bounds.

    The last value is the floor, and stands beside partner -1.
    """

    __slots__ = ("known", "others", "values")

    def __init__(self, row: BoundRow, length: int) -> None:
        others, bounds = row
        best = least(bounds, length + 1)
        self.known = 0
        self.others = np.full(min(len(best), length) + 1, -1, np.int32)
        self.others[:-1] = others[best[:length]]
        self.values = np.full(len(self.others), np.inf)
        self.values[: len(best)] = bounds[best]

    @property
    def has_run_out(self) -> bool:
        return self.known == len(self.others) - 1

    def best(self, alive: Bools) -> int:
        """The place of the least true cost, or else 0. It and the first bound are then live."""
        place = int(self.values[: self.known].argmin()) if self.known else 0
        if alive.item(self.others.item(place)) and alive.item(self.others.item(self.known)):
            return place
        self.drop_dead(alive)
        return self.best(alive)

    def drop_dead(self, alive: Bools) -> None:
        live = alive.take(self.others)
        self.known = int(np.count_nonzero(live[: self.known]))
        self.others, self.values = self.others[live], self.values[live]


class _Queue:
    """The clusters, ordered by the least that one of their pairs may cost."""

    def __init__(self, costs: Costs, count: int) -> None:
        self._costs = costs
        self._lists: list[_Partners] = []
        self._heap: list[tuple[float, int]] = []
        self._alive = np.ones(2 * count, bool)  # the last place, for partner -1, stays so
        # For work in batches: each cluster's likely cost, and the floors that have been reached.
        self._guessed_costs, self._reached_floors = np.full((2, 2 * count), np.inf, np.float32)

    def search(self, clusters: Ints) -> list[_Partners]:
        return [_Partners(row, self._costs.list_length) for row in self._costs.bounds(clusters)]

    def add(self, partners: _Partners) -> int:
        cluster = len(self._lists)
        self._lists.append(partners)
        heapq.heappush(self._heap, (self._review(cluster)[0], cluster))
        return cluster

    def pop(self) -> tuple[int, int, float]:
        """Removes the cheapest pair, and returns it with its cost."""
        while True:
            key, cluster = self._heap[0]
            if not self._alive[cluster]:
                heapq.heappop(self._heap)
                continue
            current, other = self._review(cluster)
            if current > key:
                heapq.heapreplace(self._heap, (current, cluster))
            elif other is not None:
                for part in (other, cluster):
                    self._alive[part] = False
                    self._guessed_costs[part] = self._reached_floors[part] = np.inf
                    self._lists[part] = _GONE
                return other, cluster, current
            elif self._lists[cluster].has_run_out:
                self._renew(cluster)
            else:
                self._evaluate(cluster)

    def upcoming(self, count: int) -> list[tuple[int, int]]:
        """Disjoint pairs of the leading clusters and their best partners, cheapest first."""
        clusters = least(self._guessed_costs[: len(self._lists)], 3 * count)
        horizon = self._guessed_costs[clusters].max(initial=-np.inf)
        leaders = []
        for cluster in clusters.tolist():
            cost, other = self._review(cluster)
            while other is None and cost <= horizon and not self._lists[cluster].has_run_out:
                self._evaluate(cluster)
                cost, other = self._review(cluster)
            if other is not None and cost <= horizon:
                leaders.append((cost, other, cluster))
        pairs, taken = [], set[int]()
        for _, older, younger in sorted(leaders):
            if taken.isdisjoint(pair := (older, younger)):
                pairs.append(pair)
                taken.update(pair)
        return pairs[:count]

    def _review(self, cluster: int) -> tuple[float, int | None]:
        """The least that a cluster's pairs may cost, and the partner if that is a true cost."""
        partners = self._lists[cluster]
        best = partners.best(self._alive)
        known, values, others = partners.known, partners.values, partners.others
        # A true cost wins a tie with a bound, or among duplicates every pair would be evaluated.
        bound = values.item(known) + self._costs.rounding
        is_certain = known > 0 and values.item(best) <= bound
        self._reached_floors[cluster] = bound if partners.has_run_out and not is_certain else np.inf
        self._guessed_costs[cluster] = values.item(best)
        return (values.item(best), others.item(best)) if is_certain else (bound, None)

    def _evaluate(self, cluster: int) -> None:
        """Replaces a cluster's next bounds by true costs, in batches that grow with each call."""
        partners = self._lists[cluster]
        known, values = partners.known, partners.values
        count = int(values[known:-1].searchsorted(values[:known].min(initial=np.inf)))
        partners.known += max(1, min(count, 1 + known // 2, MOST_EVALUATED_TOGETHER))
        live = known + self._alive.take(partners.others[known : partners.known]).nonzero()[0]
        values[live] = self._costs.costs(cluster, partners.others[live], values[live])

    def _renew(self, leader: int) -> None:
        """Longer lists for the first clusters whose lists have run out."""
        clusters = np.union1d(least(self._reached_floors, RENEWED_TOGETHER), [leader])
        for cluster, (others, bounds) in zip(clusters, self._costs.bounds(clusters), strict=True):
            old = self._lists[cluster]
            old.drop_dead(self._alive)
            bounds[others.searchsorted(old.others[: old.known])] = np.inf
            new = _Partners((others, bounds), 2 * (self._costs.list_length + old.known))
            old.others = np.concatenate([old.others[: old.known], new.others])
            old.values = np.concatenate([old.values[: old.known], new.values])
            self._review(int(cluster))


_GONE = _Partners((np.empty(0, np.intp), np.empty(0)), 0)
