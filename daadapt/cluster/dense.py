"""Average linkage on a score matrix that is held in memory, by the nearest-neighbour chain."""

import numpy as np

from daadapt.arrays import Floats, Ints


def chain_merges(
    scores: Floats, sizes: Floats, floor: float = -np.inf, order: Ints | None = None
) -> tuple[Ints, Floats]:
    """Every (kept, absorbed) merge that scores `floor` or more, and its score, unsorted.

    `scores` holds the mean scores between clusters of these sizes. It must be exactly symmetric,
    and is overwritten. Ties go to the cluster that comes first in `order`.
    """
    weights = sizes.tolist()
    closed = np.zeros(len(scores), scores.dtype)  # -inf for a cluster that will merge no more
    row = np.empty_like(closed)
    merges, merge_scores = [], []
    chain: list[int] = []
    starts = list(range(len(scores))) if order is None else order.tolist()
    for start in starts:
        while not closed[start]:
            chain = chain or [start]
            last = chain[-1]
            np.add(scores[last], closed, out=row)
            row[last] = -np.inf
            nearest = int(row.argmax()) if order is None else starts[row[order].argmax()]
            best = row.item(nearest)
            if len(chain) > 1 and row.item(chain[-2]) == best:
                absorbed, kept = chain.pop(), chain.pop()
                weights[kept] += weights[absorbed]
                # In this form, rounding cannot take a mean outside its two terms.
                np.subtract(scores[absorbed], scores[kept], out=row)
                row *= weights[absorbed] / weights[kept]
                row += scores[kept]
                scores[kept] = scores[:, kept] = row
                closed[absorbed] = -np.inf
                merges.append((kept, absorbed))
                merge_scores.append(best)
            elif best < floor or best == -np.inf:
                closed[chain.pop()] = -np.inf
            else:
                chain.append(nearest)
    return np.array(merges, dtype=np.intp).reshape(-1, 2), np.array(merge_scores)
