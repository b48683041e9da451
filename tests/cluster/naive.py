"""Agglomeration by trying every pair at every step, and the check that a dendrogram agrees."""

from itertools import combinations

import numpy as np
import pytest
from scipy.special import rel_entr


def assert_greedy(dendrogram, cost, tolerance=1e-9):
    """Each merge is of a cheapest pair. Returns the merged pairs of members, and their costs."""
    clusters = {item: (item,) for item in range(dendrogram.num_items)}
    known = {}
    pairs, costs = [], []
    for kept, absorbed in dendrogram.merges.tolist():
        live = list(combinations(sorted(clusters.values()), 2))
        known.update({pair: cost(*map(list, pair)) for pair in live if pair not in known})
        pair = tuple(sorted([clusters[kept], clusters[absorbed]]))
        assert known[pair] == pytest.approx(min(map(known.get, live)), abs=tolerance, rel=1e-9)
        clusters[kept] += clusters.pop(absorbed)
        pairs.append(pair)
        costs.append(known[pair])
    return pairs, np.array(costs)


def softmax_rows(points, temperature=0.5, sign=-1):
    """Dey et al. 2016, equation 8, with a sign and a temperature."""
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    weights = np.exp(sign * (1 - units @ units.T) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def bottleneck_loss(rows, first, second, beta=np.inf):
    """Equations 5 and 6, with both divergences taken literally."""

    def divergence(p, q, share):
        mix = share * p + (1 - share) * q
        return share * rel_entr(p, mix).sum() + (1 - share) * rel_entr(q, mix).sum()

    size = len(first) + len(second)
    share = len(first) / size
    relevant = divergence(rows[first].mean(axis=0), rows[second].mean(axis=0), share)
    inputs = (np.bincount(part, minlength=len(rows)) / len(part) for part in (first, second))
    compression = divergence(*inputs, share) / beta if beta < np.inf else 0
    return size / len(rows) * (relevant - compression)


def mutual_informations(rows, labels):
    """I(R; C) and I(U; C), from the joint distribution."""
    joint = np.array([rows[labels == c].sum(axis=0) for c in np.unique(labels)]) / len(rows)
    masses = joint.sum(axis=1)
    return rel_entr(joint, np.outer(masses, joint.sum(axis=0))).sum(), -masses @ np.log(masses)


def speakers(rng, count, dim, spread=1.0):
    """Vectors of about five a speaker, and their labels."""
    labels = rng.integers(count // 5 + 1, size=count)
    centres = rng.normal(size=(labels.max() + 1, dim))
    return centres[labels] + spread * rng.normal(size=(count, dim)), labels
