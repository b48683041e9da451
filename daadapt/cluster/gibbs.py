"""Redrawing each vector's speaker from its posterior under a PLDA model.

Hard clusters are tighter than real speakers, since each vector went to whichever was nearest.
Clusters drawn from the posterior are as loose as real ones, so within_cov is not biased down.
"""

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.threads import parallel_map

# Vectors move a share at a time: if all moved at once, pairs would swap places for ever.
BATCHES = 4
SCORES_PER_BLOCK = 2**21
LOG_ODDS_WORTH_A_DRAW = -15  # against the likeliest cluster


def redraw_labels(
    z: Floats, psi: Floats, labels: Ints, temperature: float, random: np.random.Generator
) -> Ints:
    """One Gibbs sweep over vectors in the diagonal space. Clusters may vanish, but none is born.

    A vector joins a cluster with odds size x LR^(1 / temperature), itself left out of the cluster.
    """
    labels = labels.copy()
    for batch in np.array_split(random.permutation(len(z)), BATCHES):
        labels[batch] = _draw(z, psi, labels, batch, temperature, random.random(len(batch)))
    return labels


def _draw(
    z: Floats, psi: Floats, labels: Ints, batch: Ints, temperature: float, dice: Floats
) -> Ints:
    names, sizes, sums = sum_by_label(z, labels)
    own = np.searchsorted(names, labels[batch])
    distinct_sizes, kinds = np.unique(sizes, return_inverse=True)
    linear, constant, _ = _predictive(sums.astype(z.dtype), sizes, psi, temperature)
    _, _, quadratic = _predictive(np.zeros(1, z.dtype), distinct_sizes, psi, temperature)
    # The quadratic term depends only on a cluster's size, so a few more columns bring it in.
    is_of_size = kinds[:, None] == np.arange(len(distinct_sizes))
    weights = np.column_stack([linear, is_of_size, constant])

    def draw(block: slice) -> Ints:
        points, home = z[batch[block]], own[block]
        squares = np.square(points)
        odds = np.column_stack([points, squares @ quadratic.T, np.ones(len(home), z.dtype)])
        odds = odds @ weights.T
        rest = _predictive(sums[home].astype(z.dtype) - points, sizes[home] - 1, psi, temperature)
        odds[np.arange(len(home)), home] = (
            np.vecdot(points, rest[0]) + rest[1] + np.vecdot(squares, rest[2])
        )
        best = odds.max(axis=1)
        likely = np.flatnonzero(odds >= best[:, None] + LOG_ODDS_WORTH_A_DRAW)
        rows, columns = np.divmod(likely, len(names))
        running = np.cumsum(np.exp(odds.take(likely) - best[rows]), dtype=np.float64)
        ends = np.flatnonzero(np.diff(rows, append=-1))
        before = np.append(0, running[ends[:-1]])
        chosen = np.searchsorted(running, before + dice[block] * (running[ends] - before), "right")
        drawn: Ints = names[columns[np.minimum(chosen, ends)]]
        return drawn

    row_blocks = blocks(len(batch), max(256, SCORES_PER_BLOCK // len(names)))
    return np.concatenate([labels[:0], *parallel_map(draw, row_blocks)])


def _predictive(
    sums: Floats, sizes: Ints, psi: Floats, temperature: float
) -> tuple[Floats, Floats, Floats]:
    """The log odds of z for each cluster, as linear . z + constant + quadratic . z^2.

    Given n members, z ~ N(v sum, 1 + v) with v = psi / (n psi + 1). An empty cluster stands for
    a speaker of one's own, and counts as one member.
    """
    distinct, kinds = np.unique(sizes, return_inverse=True)
    variances = (psi / (distinct[:, None] * psi + 1)).astype(sums.dtype)
    precisions = 1 / ((1 + variances) * temperature)
    means = sums * variances[kinds]
    linear = means * precisions[kinds]
    offsets = np.log(np.maximum(distinct, 1)) - 0.5 * np.log1p(variances).sum(axis=1) / temperature
    constant = offsets[kinds].astype(sums.dtype) - 0.5 * np.vecdot(means, linear)
    return linear, constant, -0.5 * precisions[kinds]
