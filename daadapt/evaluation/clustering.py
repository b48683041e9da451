"""How well clusters agree with the true speakers.

Labels are any hashable values. An utterance that either side leaves unlabelled is left out.
"""

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError
from daadapt.inputs import Names, as_labels


def agreement(labels: Ints, true_labels: Ints) -> dict[str, float]:
    """Every measure, and the share of the truly labelled utterances that have a cluster."""
    found, true = _common(labels, true_labels)
    return {
        "utterances": len(found),
        "clusters": len(np.unique(found)),
        "speakers": len(np.unique(true)),
        **{one.__name__: one(found, true) for one in (purity, fragmentation, adjusted_rand)},
        "coverage": len(found) / np.count_nonzero(true_labels >= 0),
    }


def purity(labels: Names, true_labels: Names) -> float:
    """The share of utterances that belong to the dominant speaker of their cluster."""
    found, true = _common(labels, true_labels)
    clusters, counts = _contingency(found, true)
    dominant = np.zeros(clusters.max() + 1, np.int64)
    np.maximum.at(dominant, clusters, counts)
    return float(dominant.sum() / len(found))


def fragmentation(labels: Names, true_labels: Names) -> float:
    """The mean number of clusters over which a speaker is spread."""
    found, true = _common(labels, true_labels)
    return len(_contingency(found, true)[1]) / len(np.unique(true))


def adjusted_rand(labels: Names, true_labels: Names) -> float:
    """Hubert and Arabie's index: 1 for the same partition, about 0 for an unrelated one."""
    found, true = _common(labels, true_labels)
    both = _pairs_within(_contingency(found, true)[1])
    ours, theirs = (_pairs_within(np.unique_counts(one).counts) for one in (found, true))
    pairs = len(found) * (len(found) - 1) // 2
    # Python's integers, since these products overflow 64 bits from about 100,000 utterances.
    most = pairs * (ours + theirs) - 2 * ours * theirs
    return 2 * (pairs * both - ours * theirs) / most if most else 1.0


def _common(labels: Names, true_labels: Names) -> tuple[Ints, Ints]:
    found, true = _numbered(labels), _numbered(true_labels)
    if len(found) != len(true):
        raise DaadaptError(f"there are {len(found)} labels but {len(true)} true labels")
    if not (has_both := (found != -1) & (true != -1)).any():
        raise DaadaptError("no utterance has both a label and a true label")
    return found[has_both], true[has_both]


def _numbered(labels: Names) -> Ints:
    if isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind == "i":
        return labels
    return as_labels(labels, what="labels")


def _contingency(labels: Ints, true_labels: Ints) -> tuple[Ints, Ints]:
    """The cluster and the size of each non-empty cell of the cluster x speaker table."""
    clusters, speakers = (np.unique_inverse(one).inverse_indices for one in (labels, true_labels))
    cells, counts = np.unique_counts(clusters * len(labels) + speakers)
    return cells // len(labels), counts


def _pairs_within(sizes: Ints) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
