"""I-vector averaging (Garcia-Romero et al. 2014, section 3.1.1), in exact greedy order.

A cluster is scored as one vector: the mean of its length-normalised members, scaled back to their
length. That can raise its scores, so merges cannot be reordered as in average linkage.

A union's u is a linear combination of its parts' u and that of the origin. Its products with all
clusters follow from theirs, which can be made in batches before it is known which will merge.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, working_dtype
from daadapt.backend.factors import Factors, Formula, diagonal_coordinates
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.greedy import BoundRow, Upcoming, dendrogram_of, greedy_merges, least
from daadapt.cluster.products import Columns, room_for
from daadapt.order import value_order

KEPT_ROWS = 1024
PAIRS_AHEAD = 48
NEIGHBOURS_AHEAD = 6


def vector_average_linkage(model: Model | None, vectors: Floats) -> Dendrogram:
    """Merge the two clusters whose averages score highest: by the model's LLR, or by cosine."""
    model = model or Model.cosine()
    order = value_order(vectors)
    dtype = working_dtype(len(vectors))
    members = np.empty((len(vectors), model.plda.dim or vectors.shape[1]), dtype)
    for block in blocks(len(vectors), ROWS_PER_BLOCK):
        rows = model.preprocess(vectors[order[block]])
        members[block] = with_length(rows) if model.is_cosine else rows
    return dendrogram_of(greedy_merges(_Averages(model, members), order))


class _Averages:
    """Costs for `greedy_merges`: minus the scores, which are their own bounds."""

    list_length = 16

    def __init__(self, model: Model, members: Floats) -> None:
        self._model, self._formula, self._dtype = model, Formula.of(model), members.dtype
        self._sums = dict(enumerate(members))
        self._lengths = np.sqrt(np.vecdot(members, members)).tolist()  # summed over the members
        self._sizes = [1] * len(members)
        self._origin = self._factors(np.zeros((1, members.shape[1]))).u[0]
        u = np.zeros((room_for(len(members)), len(self._origin)), self._dtype)
        terms = np.empty((2, len(members)))
        for block in blocks(len(members), ROWS_PER_BLOCK):
            factors = self._factors(members[block])
            u[block], terms[:, block] = factors.u, (-factors.q, factors.u @ self._origin)
        self._columns = Columns(u, terms, KEPT_ROWS)
        self._epsilon = float(np.finfo(self._dtype).eps)
        self.rounding = 4 * self._epsilon * float(np.vecdot(u, u).sum()) / len(members)

    def bounds(self, clusters: Ints) -> Iterator[BoundRow]:
        columns = self._columns
        for products in columns.older_products(clusters):
            end = len(products)
            yield columns.clusters[:end], columns.terms[0, :end] - products + columns.terms[0, end]

    def costs(self, cluster: int, others: Ints, bounds: Floats) -> Floats:
        return bounds

    def merge(self, older: int, younger: int, upcoming: Upcoming) -> BoundRow:
        columns = self._columns
        if older not in columns or younger not in columns:
            self._prepare([(older, younger), *upcoming(PAIRS_AHEAD)])
        total = self._sums.pop(older) + self._sums.pop(younger)
        self._sizes.append(self._sizes[older] + self._sizes[younger])
        self._lengths.append(self._lengths[older] + self._lengths[younger])
        union = self._factors(with_length(total[None], self._lengths[-1] / self._sizes[-1]))
        u, q = union.u[0], union.q[0]

        (older_u, older_row), (younger_u, younger_row) = columns.take(older), columns.take(younger)
        parts = np.column_stack([older_u, younger_u, self._origin])
        weights = np.linalg.lstsq(parts, u, rcond=16 * self._epsilon)[0]
        products = weights[0] * older_row + weights[1] * younger_row + weights[2] * columns.terms[1]
        columns.remove(older)
        columns.remove(younger)
        row = columns.clusters.copy(), columns.terms[0] - products - q
        columns.keep(len(self._sizes) - 1, u, products)
        self._sums[columns.append(u, np.array([-q, u @ self._origin]))] = total
        return row

    def _prepare(self, pairs: list[tuple[int, int]]) -> None:
        """Products for these pairs, and for the neighbours that their unions will draw in."""
        columns = self._columns

        def prepare(clusters: Iterable[int]) -> None:
            missing = sorted({cluster for cluster in clusters if cluster not in columns})
            columns.prepare(missing, columns.points[columns.clusters.searchsorted(missing)])

        prepare(chain.from_iterable(pairs))
        neighbours = []
        for pair in pairs:
            costs = 2 * columns.terms[0]
            for cluster in pair:
                point, products = columns.take(cluster)
                columns.keep(cluster, point, products)
                costs -= products
            nearest = least(costs, NEIGHBOURS_AHEAD)
            is_alive = costs[nearest] < np.inf
            neighbours += columns.clusters[nearest[is_alive]].tolist()
        prepare(neighbours)

    def _factors(self, vectors: Floats) -> Factors:
        """Of vectors that are already preprocessed."""
        return self._formula.factors(diagonal_coordinates(self._model, vectors), self._dtype)
