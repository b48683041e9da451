"""Clustering by the agglomerative information bottleneck (Dey et al. 2016, section 4)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.greedy import Merge, dendrogram_of
from daadapt.cluster.ib.divergence import compression
from daadapt.cluster.ib.losses import bottleneck_merges, memory_needed
from daadapt.cluster.ib.relevance import Bottleneck, RelevanceRows, relevance_rows
from daadapt.cluster.ib.sequential import refined
from daadapt.cluster.stopping import Clustering, best_silhouette
from daadapt.errors import DaadaptError
from daadapt.memory import require_memory

GIANT_RATIO = 20  # a giant is so many times the mean size of the other clusters
RUNAWAY_SIZE = 200


def cluster_by_bottleneck(options: Bottleneck, model: Model | None, vectors: Floats) -> Clustering:
    """The dendrogram and its rules. A merge's score is minus the I(R; C) it loses, in nats."""
    rows = relevance_rows(options, model, vectors)
    require_memory(
        memory_needed(rows) + vectors.nbytes,
        f"the information bottleneck of {len(rows):,} vectors",
        "cluster fewer vectors, or use cluster-ahc, whose memory does not grow with the pairs",
    )
    dendrogram = dendrogram_of(_information_lost(rows, options.beta))

    def finish(labels: Ints) -> Ints:
        if options.refine_passes:
            ordered = refuse_collapse(labels)[rows.order]
            labels[rows.order] = refined(rows, ordered, options.beta, options.refine_passes)
        return refuse_collapse(labels)

    rules = {
        "silhouette": lambda: best_silhouette(dendrogram, rows.directions()),
        "nmi": lambda: count_at_nmi(dendrogram, options.nmi_threshold),
    }
    return Clustering(dendrogram, rules, finish, has_costs=True)


def reopened(saved: Clustering, nmi_threshold: float) -> Clustering:
    """A saved result of `cluster_by_bottleneck`, with what needs no vectors."""
    if "nmi" not in saved.rules:
        raise DaadaptError("cluster-ib did not make this dendrogram; cut it with cluster-ahc")
    rules = {**saved.rules, "nmi": lambda: count_at_nmi(saved.dendrogram, nmi_threshold)}
    return replace(saved, rules=rules)


def count_at_nmi(dendrogram: Dendrogram, threshold: float) -> int:
    """The fewest clusters whose I(R; C) is at least this share of the vectors' I(R; U)."""
    kept = np.append(0, -dendrogram.scores[::-1]).cumsum()
    return int((kept >= threshold * kept[-1]).argmax()) + 1


def refuse_collapse(labels: Ints) -> Ints:
    """The labels, unless a giant holds half of the items, or a fifth with only crumbs beside it."""
    *others, giant = np.sort(np.unique(labels, return_counts=True)[1])
    if others and giant > GIANT_RATIO * np.mean(others):
        share = 1 / 2 if np.median(others) > 2 else 1 / 5
        if giant > share * len(labels):
            raise _collapse(f"one of {len(others) + 1:,} has {giant:,} of {len(labels):,} vectors")
    return labels


def _information_lost(rows: RelevanceRows, beta: float) -> Iterator[Merge]:
    """The merges, by the input's indices, with the part of each loss that is not compression.

    It stops a collapse early, since a giant needs the divergence of every vector at every step.
    One is under way when a large cluster has made most of the merges so far, and gains more by one
    vector more than even a pair of duplicates could.
    """
    sizes = np.ones(len(rows))
    best_pair = compression(1.0, 1.0, beta)
    for step, (kept, absorbed, loss) in enumerate(bottleneck_merges(rows, beta), 1):
        lost = max(loss + float(compression(sizes[kept], sizes[absorbed], beta)), 0)
        size = sizes[kept] = sizes[kept] + sizes[absorbed]
        if size >= max(RUNAWAY_SIZE, step / 2) and loss < -best_pair and step < len(rows) / 2:
            raise _collapse(f"the first {step:,} merges made one of {size:,.0f} vectors")
        yield rows.order[kept], rows.order[absorbed], lost / len(rows)


def _collapse(evidence: str) -> DaadaptError:
    return DaadaptError(
        f"the clusters collapsed into a giant ({evidence}); a low beta rewards size, so give "
        "cluster-ib --beta inf; at that default, look for duplicates or use another clusterer"
    )
