"""Agglomeration in exact greedy order, for costs that a merge may lower as well as raise.

Clusters are numbered by age: the N items, then each union. A pair belongs to its younger cluster,
which lists its cheapest partners and knows a floor under the cost of all the others. No cost
changes while both clusters live, so a list is renewed only when it runs out, and a lower bound is
replaced by the true cost only when it is the least of all.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from daadapt.arrays import Floats, Ints, blocks
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.progress import progress
from daadapt.threads import parallel_map

PARTNERS = 16
ROWS_PER_SCAN = 256
RENEWED_TOGETHER = 64

Upcoming = Callable[[int], list[tuple[int, int]]]  # so many pairs that are likely to merge soon
BoundRow = tuple[Ints, Floats]  # the older clusters and a lower bound for each; inf if it is gone


class Costs(Protocol):
    rounding: float  # costs that differ by less are ties

    def bounds(self, clusters: list[int]) -> Iterable[BoundRow]:
        """For each of these clusters, which ascend. Several threads may call it at once."""

    def cost(self, first: int, second: int, bound: float) -> float:
        """The true cost of a pair that has this bound."""

    def merge(self, first: int, second: int, upcoming: Upcoming) -> BoundRow:
        """Replaces two clusters by their union, which takes the next number."""


def greedy_linkage(costs: Costs, items: Ints) -> Dendrogram:
    """Merge the cheapest pair until one cluster is left; cluster i is the item `items[i]`."""
    queue, names = _Queue(costs), items.tolist()
    with progress("comparing all pairs", len(items) ** 2) as advance:
        scans = list(blocks(len(items), ROWS_PER_SCAN))
        clusters = (list(range(scan.start, scan.stop)) for scan in scans)
        for scan, found in zip(scans, parallel_map(queue.scan, clusters), strict=True):
            for partners in found:
                queue.add(partners)
            advance(scan.stop**2 - scan.start**2)
    merges, scores = np.empty((len(items) - 1, 2), np.intp), np.empty(len(items) - 1)
    with progress("merging", len(merges)) as advance:
        for step in range(len(merges)):
            first, second, cost = queue.pop()
            queue.add(_Partners(costs.merge(first, second, queue.upcoming), PARTNERS))
            merges[step], scores[step] = (names[first], names[second]), -cost
            names.append(names[first])
            advance(1)
    return Dendrogram(merges, scores)


class _Partners:
    """A cluster's cheapest older partners, by true cost where known and else by bound."""

    __slots__ = ("bounds", "floor", "known", "place", "others")

    def __init__(self, row: BoundRow, length: int) -> None:
        others, bounds = row
        best = least(bounds, length + 1)
        self.floor = float(bounds[best[length]]) if len(best) > length else np.inf
        self.others, self.bounds = others[best[:length]], bounds[best[:length]]
        self.place = 0  # the partners before it are gone or known
        self.known: list[tuple[float, int]] = []  # a heap

    def next_bound(self, alive: list[bool]) -> float:
        while self.place < len(self.others):
            if alive[self.others.item(self.place)]:
                return float(self.bounds.item(self.place))
            self.place += 1
        return self.floor

    def least_known(self, alive: list[bool]) -> float:
        while self.known and not alive[self.known[0][1]]:
            heapq.heappop(self.known)
        return self.known[0][0] if self.known else np.inf

    @property
    def has_run_out(self) -> bool:
        return self.place == len(self.others)


def least(values: Floats, count: int) -> Ints:
    """The places of the `count` least values, ascending."""
    if len(values) <= (runs := 4 * count):
        return values.argsort(kind="stable")[:count]
    # The minima of some runs give a limit that few values pass: quicker than a partition.
    minima = values[: len(values) // runs * runs].reshape(runs, -1).min(axis=1)
    minima.sort()
    places = (values <= minima[count - 1]).nonzero()[0]
    return places[values[places].argsort(kind="stable")[:count]]


class _Queue:
    """The clusters, ordered by the least that one of their pairs may cost."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._alive: list[bool] = []
        self._partners: dict[int, _Partners] = {}
        self._heap: list[tuple[float, int]] = []

    def scan(self, clusters: list[int]) -> list[_Partners]:
        return [_Partners(row, PARTNERS) for row in self._costs.bounds(clusters)]

    def add(self, partners: _Partners) -> None:
        cluster = len(self._alive)
        self._alive.append(True)
        self._partners[cluster] = partners
        heapq.heappush(self._heap, (self._key(partners), cluster))

    def pop(self) -> tuple[int, int, float]:
        """Removes the cheapest pair, and returns it with its cost."""
        while True:
            key, cluster = self._heap[0]
            if (partners := self._partners.get(cluster)) is None:
                heapq.heappop(self._heap)
            elif (current := self._key(partners)) > key:
                heapq.heapreplace(self._heap, (current, cluster))
            elif partners.known and partners.known[0][0] == current:
                other = partners.known[0][1]
                for part in (cluster, other):
                    self._alive[part] = False
                    del self._partners[part]
                return other, cluster, current
            elif partners.has_run_out:
                self._renew()
            else:
                other, bound = (a.item(partners.place) for a in (partners.others, partners.bounds))
                heapq.heappush(partners.known, (self._costs.cost(other, cluster, bound), other))
                partners.place += 1

    def upcoming(self, count: int) -> list[tuple[int, int]]:
        pairs, taken = [], set()
        for cluster, partners in self._leaders(4 * count):
            if partners.known and (
                partners.has_run_out or partners.known[0][0] <= partners.next_bound(self._alive)
            ):
                other = partners.known[0][1]
            elif not partners.has_run_out:
                other = partners.others.item(partners.place)
            else:
                continue
            if not {cluster, other} & taken:
                taken |= {cluster, other}
                pairs.append((other, cluster))
        return pairs[:count]

    def _key(self, partners: _Partners) -> float:
        # A true cost wins a tie with a bound, or among duplicates every pair would be evaluated.
        bound = partners.next_bound(self._alive) + self._costs.rounding
        return min(partners.least_known(self._alive), bound)

    def _leaders(self, count: int) -> Iterator[tuple[int, _Partners]]:
        """The first clusters in the queue, in order."""
        leaders: list[tuple[float, int]] = []
        while self._heap and len(leaders) < count:
            key, cluster = heapq.heappop(self._heap)
            if cluster in self._partners:
                if (current := self._key(self._partners[cluster])) > key:
                    heapq.heappush(self._heap, (current, cluster))
                else:
                    leaders.append((key, cluster))
        for entry in leaders:
            heapq.heappush(self._heap, entry)
        return ((cluster, self._partners[cluster]) for _, cluster in leaders)

    def _renew(self) -> None:
        """New lists for the leading clusters whose lists have run out."""
        clusters = sorted(
            c for c, partners in self._leaders(RENEWED_TOGETHER) if partners.has_run_out
        )
        for cluster, (others, bounds) in zip(clusters, self._costs.bounds(clusters), strict=True):
            known = [pair for pair in self._partners[cluster].known if self._alive[pair[1]]]
            bounds[np.searchsorted(others, [other for _, other in known])] = np.inf
            self._partners[cluster] = _Partners((others, bounds), 2 * PARTNERS + 4 * len(known))
            self._partners[cluster].known = sorted(known)
