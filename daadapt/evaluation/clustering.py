"""How well clusters agree with the true speakers. Labels are integers of any values."""

import numpy as np

from daadapt.arrays import Ints


def purity(labels: Ints, true_labels: Ints) -> float:
    """The share of utterances that belong to the dominant speaker of their cluster."""
    clusters, counts = _contingency(labels, true_labels)
    dominant = np.zeros(clusters.max() + 1, np.int64)
    np.maximum.at(dominant, clusters, counts)
    return float(dominant.sum() / len(labels))


def fragmentation(labels: Ints, true_labels: Ints) -> float:
    """The mean number of clusters over which a speaker is spread."""
    return len(_contingency(labels, true_labels)[1]) / len(np.unique(true_labels))


def adjusted_rand(labels: Ints, true_labels: Ints) -> float:
    """Hubert and Arabie's index: 1 for the same partition, about 0 for an unrelated one."""
    both = _pairs_within(_contingency(labels, true_labels)[1])
    ours, true = (_pairs_within(np.unique_counts(one).counts) for one in (labels, true_labels))
    pairs = len(labels) * (len(labels) - 1) // 2
    # Python's integers, since these products overflow 64 bits from about 100,000 utterances.
    most = pairs * (ours + true) - 2 * ours * true
    return 2 * (pairs * both - ours * true) / most if most else 1.0


def _contingency(labels: Ints, true_labels: Ints) -> tuple[Ints, Ints]:
    """The cluster and the size of each non-empty cell of the cluster x speaker table."""
    clusters, speakers = (np.unique_inverse(one).inverse_indices for one in (labels, true_labels))
    cells, counts = np.unique_counts(clusters * len(labels) + speakers)
    return cells // len(labels), counts


def _pairs_within(sizes: Ints) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
