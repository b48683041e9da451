"""The usual way to label a large pool: a neighbour graph by faiss, then igraph's Leiden.

Given VECTORS and RESOLUTION..., it writes `leiden.RESOLUTION` for each resolution, and prints the
seconds that each one added.
"""

import math
import random
import sys

import faiss
import igraph
import numpy as np

from daadapt.arrays import Floats
from daadapt.io.labels import write_labels
from daadapt.io.vectors import read_vectors
from recipes.benchmark.stopwatch import clock

NEIGHBOURS = 10
PROBED_CELLS = 32
# faiss asks for at least 39. Its default of 256 would only make this peer slower.
TRAINING_VECTORS_PER_CELL = 40


def neighbour_graph(values: Floats) -> igraph.Graph:
    """Each vector joined to its nearest, weighted by the centred cosine. Overwrites `values`."""
    count, dim = values.shape
    values -= values.mean(axis=0, dtype=np.float64)
    faiss.normalize_L2(values)
    cells = round(2 * math.sqrt(count))
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(dim), dim, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = TRAINING_VECTORS_PER_CELL
    index.nprobe = PROBED_CELLS
    index.train(values)
    index.add(values)
    cosines, others = index.search(values, NEIGHBOURS + 1)  # each vector finds itself too
    selves = np.indices(others.shape)[0]
    kept = (others >= 0) & (others != selves) & (cosines > 0)
    pairs = np.minimum(selves, others)[kept] * count + np.maximum(selves, others)[kept]
    pairs, firsts = np.unique(pairs, return_index=True)
    graph = igraph.Graph(count, np.column_stack(np.divmod(pairs, count)))
    graph.es["weight"] = cosines[kept][firsts].tolist()
    return graph


def main(vectors: str, *resolutions: str) -> None:
    data = read_vectors(vectors)
    graph = neighbour_graph(data.values)
    for resolution in resolutions:
        random.seed(0)  # igraph draws from Python's generator
        with clock():
            # The constant Potts model: unlike modularity's, its resolution is in units of cosine.
            found = graph.community_leiden("CPM", "weight", resolution=float(resolution))
            write_labels(f"leiden.{resolution}", data.ids, found.membership)


if __name__ == "__main__":
    main(*sys.argv[1:])
