"""Average linkage on a score matrix that is held in memory, by the nearest-neighbour chain."""

import numpy as np

from daadapt.arrays import Floats, Ints

LARGEST_SCORE = 1e30  # well short of where float32 sums overflow


def chain_merges(
    scores: Floats, sizes: Floats, outside: Floats | None = None, order: Ints | None = None
) -> tuple[Ints, Floats]:
    """The (kept, absorbed) merges and their scores, unsorted.

    `scores` holds the mean scores between clusters of these sizes. It must be exactly symmetric,
    and is overwritten. If there are other clusters, `outside` is the most that each of these may
    score with one of them, and only the merges that they cannot change are made. Ties go to the
    cluster that comes first in `order`.
    """
    weights = sizes.tolist()
    floors = [np.finfo(float).min] * len(scores) if outside is None else outside.tolist()
    starts = list(range(len(scores))) if order is None else order.tolist()
    is_open = [True] * len(scores)  # neither absorbed nor waiting for what happens outside
    gone = np.zeros(len(scores), scores.dtype)  # -inf once absorbed
    row = np.empty_like(gone)
    merges, merge_scores = [], []
    chain: list[int] = []
    for start in starts:
        while is_open[start]:
            chain = chain or [start]
            last = chain[-1]
            np.add(scores[last], gone, out=row)
            row[last] = -np.inf
            nearest = int(row.argmax()) if order is None else starts[row.take(order).argmax()]
            best = row.item(nearest)
            if best < floors[last] or not is_open[nearest]:
                is_open[chain.pop()] = False
            elif len(chain) == 1 or row.item(chain[-2]) < best:
                chain.append(nearest)
            else:
                absorbed, kept = chain.pop(), chain.pop()
                weights[kept] += weights[absorbed]
                share = weights[absorbed] / weights[kept]
                # In this form, rounding cannot take a mean outside its two terms.
                np.subtract(scores[absorbed], scores[kept], out=row)
                row *= share
                row += scores[kept]
                scores[kept] = scores[:, kept] = row
                floors[kept] += share * (floors[absorbed] - floors[kept])
                gone[absorbed], is_open[absorbed] = -np.inf, False
                merges.append((kept, absorbed))
                merge_scores.append(best)
    return np.array(merges, dtype=np.intp).reshape(-1, 2), np.array(merge_scores)
