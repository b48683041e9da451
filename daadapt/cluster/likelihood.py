"""Stopping by the marginal likelihood (Garcia-Romero et al. 2014, section 3.2.1).

With the speaker integrated out and the model's parameters plugged in, a cluster of n vectors whose
diagonal coordinates sum to s adds, in each dimension,
    (psi s^2 / (n psi + 1) - log(n psi + 1)) / 2
to the log-likelihood. All its other terms are the same for every partition.
"""

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks
from daadapt.backend.factors import diagonal_coordinates
from daadapt.backend.model import Model
from daadapt.cluster.dendrogram import Dendrogram


def likelihood_curve(dendrogram: Dendrogram, model: Model, vectors: Floats) -> Floats:
    """The log-likelihood of the raw vectors in 1, 2, ... N clusters, less that in N."""
    psi = model.plda.psi[: model.plda.rank]
    order, spans = dendrogram.layout()
    # Every cluster is a run of the layout, so its sum is a difference of running sums.
    running = np.zeros((len(order) + 1, len(psi)))
    for block in blocks(len(order), ROWS_PER_BLOCK):
        z = diagonal_coordinates(model, model.preprocess(vectors[order[block]]))
        running[1:][block] = running[block.start] + z.cumsum(axis=0)

    def terms(starts: Ints, stops: Ints) -> Floats:
        spread = (stops - starts)[:, None] * psi + 1
        squares = np.square(running[stops] - running[starts])
        values: Floats = 0.5 * (psi * squares / spread - np.log(spread)).sum(axis=1)
        return values

    gains = np.zeros(len(order))
    for block in blocks(len(spans), ROWS_PER_BLOCK):
        starts, middles, stops = spans[block].T
        gains[1:][block] = terms(starts, stops) - terms(starts, middles) - terms(middles, stops)
    return gains.cumsum()[::-1]


def best_likelihood(dendrogram: Dendrogram, model: Model, vectors: Floats) -> int:
    """The number of clusters, along the merge path, that makes the raw vectors most likely."""
    return int(likelihood_curve(dendrogram, model, vectors).argmax()) + 1
