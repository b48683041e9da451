"""The clusters of an average linkage under way, and the few pairs of them that are watched."""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, blocks, sum_by_label
from daadapt.cluster.average.neighbours import NEIGHBOURS, Neighbours, search_pairs, search_rows
from daadapt.cluster.average.shortening import shortened
from daadapt.cluster.dendrogram import cluster_names
from daadapt.threads import parallel_map

ROUNDING = 4 * float(np.finfo(np.float32).eps)  # of a score, relative to the size of its terms
ROWS_PER_THREAD = 4096
ROWS_IN_CACHE = 256
CLUSTERS_PER_NEIGHBOUR = 2000
MOST_NEIGHBOURS = 32

Edges = tuple[Ints, Ints, Floats]  # the lower end, the higher end and the score


class ClusterGraph:
    """Clusters as the means of their points [u, q, 1], whose product is their mean score.

    Edges join some pairs and hold their scores. A cluster scores at most its bound with any
    cluster that no edge joins it to. That stays true through merges if a union takes its parts'
    edges and the mean of their bounds, since a mean is at most its largest term.
    """

    def __init__(self, points: Floats, neighbours: Neighbours) -> None:
        """Takes over `points`, and overwrites them. `neighbours` is a search of all their pairs."""
        self.means = points
        self.names = np.arange(len(points))  # the point that each cluster goes by
        self.sizes = np.ones(len(points))
        self.bounds = np.empty(len(points), np.float32)
        self.slack = _slack(points)
        self.first: Ints
        self.second: Ints
        self.scores: Floats
        self._watch_all(neighbours)

    def __len__(self) -> int:
        return len(self.means)

    def best_scores(self) -> Floats:
        """The score of each cluster's best edge. It is the best of all if it reaches the bound."""
        best = np.full(len(self), -np.inf, np.float32)
        np.maximum.at(best, self.first, self.scores)
        np.maximum.at(best, self.second, self.scores)
        return best

    def unknown(self) -> Ints:
        """The clusters whose best neighbour may have no edge, highest bound first."""
        rows = np.flatnonzero(self.best_scores() < self.bounds)
        return rows[np.argsort(-self.bounds[rows], kind="stable")]

    def best_neighbour(self, cluster: int) -> int:
        """The other end of a cluster's best edge."""
        edges = np.flatnonzero((self.first == cluster) | (self.second == cluster))
        edges = edges[self.scores[edges] == self.scores[edges].max()]
        return int((self.first[edges] + self.second[edges] - cluster).min())

    def outside_bounds(self, rows: Ints) -> Floats:
        """The most that each of these clusters may score with any cluster but these."""
        inside = np.zeros(len(self), bool)
        inside[rows] = True
        most: Floats = np.minimum(self.bounds, self.bounds.max(where=~inside, initial=-np.inf))
        leaving = np.flatnonzero(inside.take(self.first) != inside.take(self.second))
        for ends in (self.first[leaving], self.second[leaving]):
            np.maximum.at(most, ends, self.scores[leaving] - self.slack[ends])
        return most[rows].astype(np.float64)

    def mutual_pairs(self) -> tuple[Ints, Floats]:
        """Disjoint pairs of clusters that are certainly each other's best, and their scores."""
        needed = np.maximum(self.best_scores(), self.bounds)
        edges = np.flatnonzero(self.scores >= needed.take(self.first))
        edges = edges[self.scores[edges] >= needed.take(self.second[edges])]
        first, second = self.first[edges], self.second[edges]
        # Ties go to the least XOR: both ends agree on it, and it pairs off many equals at once.
        choices = np.full(len(self), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(choices, first, first ^ second)
        np.minimum.at(choices, second, first ^ second)
        chosen = (choices[first] == first ^ second) & (choices[second] == first ^ second)
        kept, edge = np.unique(first[chosen], return_index=True)  # an edge may be held twice
        return np.column_stack([kept, second[chosen][edge]]), needed[kept]

    def refresh(self, rows: Ints) -> None:
        """Find these clusters' best neighbours afresh, which makes their bounds tight."""
        edges = [(self.first, self.second, self.scores)]
        for found in search_rows(self.means, rows, self._list_length()):
            kept = found.entries > -np.inf
            own, others = self._bound(found, kept)
            edges.append((np.minimum(own, others), np.maximum(own, others), found.scores[kept]))
        self._set_edges(edges)

    def refresh_all(self) -> None:
        """`refresh` for every cluster, at under half the cost, but with bounds not quite tight."""
        self._watch_all(search_pairs(shortened(self.means), length=self._list_length()))

    def merge(self, merges: Ints) -> None:
        """Apply (kept, absorbed) merges. The surviving clusters keep their order and move up."""
        if not len(merges):
            return
        unions = cluster_names(len(self), merges)
        changed = np.zeros(len(self), bool)
        changed[merges] = True
        self._average(np.flatnonzero(changed), unions)

        survives = unions == np.arange(len(self))
        survivors = np.flatnonzero(survives)
        for block in blocks(len(survivors), ROWS_IN_CACHE):
            self.means[block] = self.means[survivors[block]]
        self.means = self.means[: len(survivors)]
        self.names, self.sizes = self.names[survivors], self.sizes[survivors]
        self.bounds, self.slack = self.bounds[survivors], self.slack[survivors]

        stale = changed.take(self.first) | changed.take(self.second)
        places: Ints = (np.cumsum(survives, dtype=np.int32) - 1)[unions]
        first, second = places.take(self.first), places.take(self.second)
        fresh = np.flatnonzero(~stale)
        untouched = first.take(fresh), second.take(fresh), self.scores.take(fresh)
        rescored = self._needed_edges(*_distinct_pairs(first[stale], second[stale]))
        self._set_edges([untouched, rescored])

    def _list_length(self) -> int:
        """Longer lists cost linear time and put off the next search, which costs quadratic time."""
        return int(np.clip(len(self) // CLUSTERS_PER_NEIGHBOUR, NEIGHBOURS, MOST_NEIGHBOURS))

    def _average(self, parts: Ints, unions: Ints) -> None:
        """Put each union's mean, size and bound in the place of the part that it goes by."""
        parts = parts[np.argsort(unions[parts], kind="stable")]
        cuts = np.searchsorted(unions[parts], unions[parts[ROWS_PER_THREAD::ROWS_PER_THREAD]])
        for rows in np.split(parts, cuts):
            terms = np.column_stack([self.means[rows], self.bounds[rows]]) * self.sizes[rows, None]
            kept, _, sums = sum_by_label(terms, unions[rows])
            self.sizes[kept] = sums[:, -2]  # the column of ones
            sums /= self.sizes[kept, None]
            self.means[kept], self.bounds[kept] = sums[:, :-1], sums[:, -1]
            self.slack[kept] = _slack(sums[:, :-1])

    def _pair_scores(self, first: Ints, second: Ints) -> Floats:
        scores = np.empty(len(first), np.float32)

        def fill(share: slice) -> None:
            for block in blocks(share.stop - share.start, ROWS_IN_CACHE):
                left = self.means.take(first[share][block], axis=0)
                right = self.means.take(second[share][block], axis=0)
                scores[share][block] = np.vecdot(left[:, :-2], right[:, :-2]) + (
                    left[:, -2] + right[:, -2]
                )

        list(parallel_map(fill, blocks(len(first), ROWS_PER_THREAD)))
        return scores

    def _watch_all(self, found: Neighbours) -> None:
        """Start afresh from a search of all pairs, whose scores may be too high, never too low."""
        ceilings = found.scores
        # Which of several tied points entered a list depends on how the search was split up.
        first, second = _distinct_pairs(*self._bound(found, ceilings > ceilings[:, :1]))
        self._set_edges([self._needed_edges(first, second)])

    def _bound(self, found: Neighbours, kept: Bools) -> tuple[Ints, Ints]:
        """Take bounds from lists that have seen every cluster. Returns the `kept` pairs."""
        # The slack keeps a tie with the bound a tie, however the score is rounded later.
        self.bounds[found.rows] = found.entries[:, 0].astype(np.float32) - self.slack[found.rows]
        return found.rows.astype(np.int32).repeat(kept.sum(axis=1)), found.indices[kept]

    def _needed_edges(self, first: Ints, second: Ints) -> Edges:
        """These pairs with their scores, less those that both ends' bounds already cover."""
        scores = self._pair_scores(first, second)
        needed = scores >= np.minimum(self.bounds.take(first), self.bounds.take(second))
        return first[needed], second[needed], scores[needed]

    def _set_edges(self, parts: list[Edges]) -> None:
        self.first, self.second, self.scores = map(np.concatenate, zip(*parts, strict=True))


def _slack(points: Floats) -> Floats:
    """How far float32 rounding may move each point's best scores."""
    u, q = points[:, :-2], points[:, -2]
    slack: Floats = ROUNDING * (np.einsum("ij,ij->i", u, u) + 2 * np.abs(q))
    return slack


def _distinct_pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Each pair of two different clusters once, the lower one first."""
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    keys = np.sort(keys[first != second])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)
