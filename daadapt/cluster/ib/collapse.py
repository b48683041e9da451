"""Refusing the bottleneck's known failure: at a low beta, one giant cluster swallows the rest."""

import numpy as np

from daadapt.arrays import Ints
from daadapt.errors import DaadaptError


class Collapse:
    """The statistical thresholds of a collapse."""

    giant_ratio = 20  # a giant is so many times the mean size of the other clusters
    giant_share = 1 / 2  # of the items, the most that a giant may hold
    giant_share_among_tiny = 1 / 5  # the same, if the median other cluster is tiny
    tiny_size = 2
    runaway_size = 200  # the least at which a growing cluster stops the merging


def refuse_collapse(labels: Ints) -> Ints:
    """The labels, unless a giant holds too many of the items."""
    *others, giant = np.sort(np.unique(labels, return_counts=True)[1])
    if others and giant > Collapse.giant_ratio * np.mean(others):
        are_tiny = np.median(others) <= Collapse.tiny_size
        share = Collapse.giant_share_among_tiny if are_tiny else Collapse.giant_share
        if giant > share * len(labels):
            raise collapsed(f"one of {len(others) + 1:,} has {giant:,} of {len(labels):,} vectors")
    return labels


def collapsed(evidence: str) -> DaadaptError:
    return DaadaptError(
        f"the clusters collapsed into a giant ({evidence}); a low beta rewards size, so give "
        "cluster-ib --beta inf; at that default, look for duplicates or use another clusterer"
    )
