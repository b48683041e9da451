"""Clustering by the agglomerative information bottleneck (Dey et al. 2016, section 4)."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.cluster.greedy import Merge, dendrogram_of
from daadapt.cluster.ib.collapse import Collapse, collapsed, refuse_collapse
from daadapt.cluster.ib.divergence import compression
from daadapt.cluster.ib.losses import bottleneck_merges, memory_needed
from daadapt.cluster.ib.relevance import RelevanceRows, relevance_rows
from daadapt.cluster.ib.sequential import refined
from daadapt.cluster.settings import Bottleneck
from daadapt.cluster.silhouette import best_silhouette
from daadapt.cluster.stopping import Clustering, count_at_nmi
from daadapt.memory import require_memory


def cluster_by_bottleneck(options: Bottleneck, model: Model | None, vectors: Floats) -> Clustering:
    """The dendrogram and its rules. A merge's score is minus the I(R; C) it loses, in nats."""
    rows = relevance_rows(options, model, vectors)
    require_memory(
        memory_needed(rows) + vectors.nbytes,
        f"the information bottleneck of {len(rows):,} vectors",
        "cluster fewer vectors, or use cluster-ahc, whose memory does not grow with the pairs",
    )
    link = cache(lambda: dendrogram_of(_information_lost(rows, options.beta)))

    def finish(labels: Ints) -> Ints:
        if options.refine_passes:
            ordered = refuse_collapse(labels)[rows.order]
            labels[rows.order] = refined(rows, ordered, options.beta, options.refine_passes)
        return refuse_collapse(labels)

    rules = {
        "silhouette": lambda: best_silhouette(link(), rows.directions()),
        "nmi": lambda: count_at_nmi(link(), options.nmi_threshold),
    }
    return Clustering(len(rows), link, rules, finish, has_costs=True)


def _information_lost(rows: RelevanceRows, beta: float) -> Iterator[Merge]:
    """The merges, by the input's indices, with the part of each loss that is not compression.

    A collapse is refused early, because a giant cluster makes every step evaluate all divergences.
    The sign of one is a cluster that has made most merges so far, and for which the compression
    term rewards absorbing one more vector above merging two identical vectors.
    """
    sizes = np.ones(len(rows))
    best_pair = compression(1.0, 1.0, beta)
    for step, (kept, absorbed, loss) in enumerate(bottleneck_merges(rows, beta), 1):
        lost = max(loss + float(compression(sizes[kept], sizes[absorbed], beta)), 0)
        size = sizes[kept] = sizes[kept] + sizes[absorbed]
        is_large = size >= max(Collapse.runaway_size, step / 2)
        if is_large and loss < -best_pair and step < len(rows) / 2:
            raise collapsed(f"the first {step:,} merges made one of {size:,.0f} vectors")
        yield rows.order[kept], rows.order[absorbed], lost / len(rows)
