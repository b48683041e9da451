"""Redrawing each vector's speaker from its posterior under a PLDA model.

Hard clusters are tighter than real speakers, since each vector went to whichever was nearest.
Clusters drawn from the posterior are as loose as real ones, so within_cov is not biased down.
A vector joins a cluster with odds size x LR^(1 / temperature), itself left out of the cluster.
Clusters may vanish, but none is born.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, sum_by_label
from daadapt.cluster.search import Effort, best_matches
from daadapt.threads import parallel_map

# Vectors move a share at a time: if all moved at once, pairs would swap places for ever.
BATCHES = 4
LOG_ODDS_WORTH_A_DRAW = -12  # against the likeliest cluster
LOG_ODDS_WORTH_A_DOUBT = -30  # more, for `posteriors` at a high temperature
# Times the mean size. Without a limit, noisy vectors gather in a few giant clusters.
LARGEST_PRIOR = 2
NOISE_VALUES = 2**16


class Sweeps:
    """Vectors in the diagonal space, their clusters, and a shortlist of clusters for each."""

    def __init__(
        self, z: Floats, psi: Floats, labels: Ints, temperature: float, effort: Effort
    ) -> None:
        self._z, self._psi, self._temperature = z, psi.astype(z.dtype), temperature
        # A cluster goes by its first member, which a small change of the input leaves as it is.
        _, self._names, self._own = np.unique(labels, return_index=True, return_inverse=True)
        _, self._sizes, self._sums = sum_by_label(z, self._own, dtype=z.dtype)
        self._known_terms: _Terms | None = None

        self._lists = self._own[:, None].astype(np.int32)
        searched = np.arange(len(z))
        if len(self._names) > effort.targets:  # spare those that are sure of a sizeable cluster
            lead = self._log_odds(searched)[:, 0] - self._alone_log_odds()
            self._known_terms = None  # their memory is needed
            is_sure = lead > np.log(len(z)) + effort.sure_log_odds
            searched = searched[~is_sure | (self._sizes[self._own] < effort.sure_size)]
        rivals = np.full((len(z), effort.list_length), -1, np.int32)
        rivals[searched] = self._search(searched, effort)
        rivals[rivals == self._lists] = -1
        self._lists = np.hstack([self._lists, rivals])
        self._nearest = rivals[:, : effort.remembered].copy()

    @property
    def rivals(self) -> Ints:
        """For each vector, a row of each of its likeliest other clusters, or else its own row."""
        rows = np.arange(len(self._own), dtype=np.int32)
        members = np.full(len(self._names) + 1, -1, np.int32)  # the last place serves no cluster
        members[self._own] = rows
        found = members[self._nearest]
        return np.where(found < 0, rows[:, None], found)

    @property
    def labels(self) -> Ints:
        """Each vector's cluster, as the row of the member that it started with."""
        return self._names[self._own].astype(np.int32)

    def sweep(self, movable: Ints, random: np.random.Generator, greedy: bool = False) -> None:
        """Redraws these rows or, if `greedy`, puts each in its likeliest cluster.

        A draw is the best of log odds plus Gumbel noise. The noise belongs to the vector and the
        cluster's name, so a small change in the odds changes few draws.
        """
        noise = random.gumbel(size=NOISE_VALUES).astype(np.float32) * (not greedy)
        by_vector, by_name = random.integers(NOISE_VALUES, size=(2, len(self._z)), dtype=np.int32)
        batch_of = random.integers(BATCHES, size=len(self._z))
        least_log_odds = LOG_ODDS_WORTH_A_DOUBT if greedy else LOG_ODDS_WORTH_A_DRAW
        undecided = movable[(self._lists[movable] >= 0).sum(axis=1) > 1]
        for batch in range(BATCHES):
            rows = undecided[batch_of[undecided] == batch]
            odds, lists = self._log_odds(rows), self._lists[rows]
            # A list is cut down once, to the clusters that are worth a draw.
            unlikely = odds < odds.max(axis=1, keepdims=True) + least_log_odds
            odds += noise[by_vector[rows, None] ^ by_name[self._names][lists]]
            chosen = lists[np.arange(len(rows)), odds.argmax(axis=1)]
            self._lists[rows] = np.where(unlikely & (lists != chosen[:, None]), -1, lists)
            self._move(rows, chosen)

    def assign(self, labels: Ints) -> None:
        """Moves vectors to these clusters, named as by `labels`."""
        numbers = np.empty(len(labels), np.int32)
        numbers[self._names] = np.arange(len(self._names))
        chosen = numbers[labels]
        unlisted = ~(self._lists == chosen[:, None]).any(axis=1)
        self._lists[unlisted, -1] = chosen[unlisted]
        self._move(np.arange(len(labels)), chosen)

    def posteriors(self, temperature: float) -> Floats:
        """The probability of each vector's cluster, against its list and a speaker of its own."""
        self._temperature, self._known_terms = temperature, None
        odds = self._log_odds(np.arange(len(self._z))).astype(np.float64)
        is_own = self._lists == self._own[:, None]
        alone = self._alone_log_odds()
        alone[self._sizes[self._own] == 1] = -np.inf  # which is then its own cluster
        total = np.logaddexp(np.logaddexp.reduce(odds, axis=1), alone)
        posteriors: Floats = np.exp(odds[is_own] - total)
        return posteriors

    def _alone_log_odds(self) -> Floats:
        squares = np.einsum("ij,ij,j->i", self._z, self._z, 1 / (1 + self._psi))
        odds: Floats = -0.5 * (squares + np.log1p(self._psi).sum()) / self._temperature
        return odds

    def _search(self, rows: Ints, effort: Effort) -> Ints:
        """The likeliest clusters for these rows, taking their squares to be the usual ones."""
        z, sizes, psi, sums = self._z, self._sizes, self._psi, self._sums
        if len(sizes) > effort.targets:
            kept = effort.leading(psi)
            z, psi, sums = z[:, kept], psi[kept], sums[:, kept]
        terms, outside = _Terms.of(sums, sizes, psi, self._temperature), slice(len(sizes))
        usual = terms.quadratic @ np.square(z[:ROWS_PER_BLOCK]).mean(axis=0)
        offsets = terms.constant[outside] + usual[terms.kinds[outside]]
        return best_matches(z, terms.linear[outside], effort.list_length, effort, offsets, rows)

    def _move(self, rows: Ints, chosen: Ints) -> None:
        moves = chosen != self._own[rows]
        rows, chosen = rows[moves], chosen[moves]
        self._known_terms = None
        for clusters, sign in (self._own[rows], -1), (chosen, 1):
            changed, counts, sums = sum_by_label(self._z[rows], clusters)
            self._sizes[changed] += sign * counts
            self._sums[changed] += sign * sums
        self._own[rows] = chosen

    def _terms(self) -> _Terms:
        if self._known_terms is None:
            self._known_terms = _Terms.of(self._sums, self._sizes, self._psi, self._temperature)
        return self._known_terms

    def _log_odds(self, rows: Ints) -> Floats:
        """Of each place in these rows' lists."""
        terms = self._terms()
        odds = np.full((len(rows), self._lists.shape[1]), -np.inf, self._z.dtype)

        def fill(block: slice) -> None:
            z, lists = self._z[rows[block]], self._lists[rows[block]]
            entries = lists + len(self._names) * (lists == self._own[rows[block], None])
            quadratic = np.square(z) @ terms.quadratic.T
            for place in range(lists.shape[1]):
                listed = np.flatnonzero(lists[:, place] >= 0)
                entry = entries[listed, place]
                own, linear = z[listed], terms.linear[entry]
                odds[block][listed, place] = (
                    np.vecdot(own, linear)
                    + terms.constant[entry]
                    + quadratic[listed, terms.kinds[entry]]
                )

        list(parallel_map(fill, blocks(len(rows), ROWS_PER_BLOCK)))
        return odds


@dataclass(frozen=True, eq=False)
class _Terms:
    """Log odds as linear . z + constant + quadratic[kind] . z^2.

    There is an entry for each cluster as an outsider sees it, and then one as a member does. Given
    n others, z ~ N(v x their sum, 1 + v) with v = psi / (n psi + 1). For a member their sum is the
    cluster's less z, so z - v x their sum = (1 + v) z - v x the cluster's sum.
    """

    linear: Floats
    constant: Floats
    quadratic: Floats
    kinds: Ints

    @classmethod
    def of(cls, sums: Floats, sizes: Ints, psi: Floats, temperature: float) -> Self:
        distinct, kinds = np.unique(sizes, return_inverse=True)
        others = np.concatenate([distinct, np.maximum(distinct - 1, 0)]).astype(psi.dtype)
        is_member = np.arange(len(others)) >= len(distinct)
        v = psi / (others[:, None] * psi + 1)
        stretch = np.where(is_member[:, None], 1 + v, 1)
        precision = 1 / ((1 + v) * temperature)
        # A lone member counts as one; nobody joins an empty cluster.
        offsets = (
            np.log(np.clip(others, 1, LARGEST_PRIOR * sizes[sizes > 0].mean()))
            - 0.5 * np.log1p(v).sum(axis=1) / temperature
        )
        offsets[(others == 0) & ~is_member] = -np.inf
        kinds = np.concatenate([kinds, kinds + len(distinct)])
        linear = np.empty((len(kinds), len(psi)), psi.dtype)
        constant = offsets[kinds]
        to_linear, to_mean = stretch * v * precision, v / stretch

        def fill(task: tuple[slice, int]) -> None:
            clusters, start = task
            own = slice(start + clusters.start, start + clusters.stop)
            np.multiply(sums[clusters], to_linear[kinds[own]], out=linear[own])
            means = sums[clusters] * to_mean[kinds[own]]
            constant[own] -= 0.5 * np.vecdot(linear[own], means)

        parts = blocks(len(sums), ROWS_PER_BLOCK)
        list(parallel_map(fill, [(part, start) for part in parts for start in (0, len(sums))]))
        return cls(linear, constant, -0.5 * np.square(stretch) * precision, kinds)
