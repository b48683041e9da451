"""The silhouette (Rousseeuw 1987) of a clustering, with cosine distance.

An item's silhouette is (b - a) / max(a, b), where a is its mean distance to the rest of its
cluster and b its mean distance to the nearest other cluster. It is 0 for an item that is alone.
"""

from collections.abc import Callable

import numpy as np

from daadapt.arrays import Floats, Ints, blocks, sum_by_label
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.order import value_order
from daadapt.threads import parallel_map

COSINES_PER_BLOCK = 1 << 22
COSINES_IN_CACHE = 1 << 15
LEAST_DISTANCE = 1e-5  # below this, a distance is float32's rounding of zero


class Silhouette:
    """The statistical settings of the silhouette rule."""

    sample_size = 512  # items whose silhouettes are averaged; each is compared with all items
    most_broad_groups = 10
    valley_depth = 0.85  # the curve falls below this share of the second hill's height before it
    # Noise also makes a second peak. So if the first peak is high, or the set is small enough to
    # have few speakers, the second must be high too. Its limit grows with the square of the first
    # peak's height: 0.06 after a peak of 0.2, and 0.38 after one of 0.5.
    clear_structure = 0.5
    corpus_size = 500
    second_hill_height = 1.5


def best_silhouette(dendrogram: Dendrogram, points: Floats) -> int:
    """The number of clusters at which the mean cosine silhouette peaks."""
    return peak(silhouette_curve(dendrogram, points))


def peak(curve: Floats) -> int:
    """The count at which a silhouette curve peaks; 1 if no cut is better than none.

    On real speech the curve often has two hills: a few broad groups, such as the genders, and
    then the speakers. Too few clusters cost far more than too many, so the second hill wins
    unless the first is strong.
    """
    top = int(curve.argmax())
    if 0 < top < Silhouette.most_broad_groups:
        later = curve[top:]
        is_clear = curve[top] >= Silhouette.clear_structure or len(curve) < Silhouette.corpus_size
        is_second_hill = (
            (np.minimum.accumulate(later) < Silhouette.valley_depth * later)
            & (later > (Silhouette.second_hill_height * curve[top] ** 2 if is_clear else 0))
            & (np.arange(top, len(curve)) >= np.sqrt(len(curve)))
        )
        top += int(np.where(is_second_hill, later, -np.inf).argmax())
    return top + 1


def silhouette_curve(dendrogram: Dendrogram, points: Floats) -> Floats:
    """The mean silhouette with 1, 2, ... N clusters; 0 at both ends."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    lengths[lengths == 0] = 1
    sample = value_order(points)[: Silhouette.sample_size]

    def cosines(block: slice) -> Floats:
        products: Floats = with_length(points[sample[block]]) @ points.T
        products /= lengths
        return products

    return curve_from_cosines(dendrogram, sample, cosines)


def curve_from_cosines(
    dendrogram: Dendrogram, sample: Ints, cosines: Callable[[slice], Floats]
) -> Floats:
    """`silhouette_curve` over `sample`, given the cosines of any slice of it with all items.

    Every count is judged, in one pass over the merges. A cluster is a run of the dendrogram's
    layout, so its summed distance is a difference of running sums. A union is never nearer than
    its nearer part, so b is a running minimum over the parts as the merges are undone.
    """
    count = dendrogram.num_items
    order, spans = dendrogram.layout()
    starts, middles, stops = np.ascontiguousarray(spans[::-1].T)  # the last merge first
    left_sizes, right_sizes = middles - starts, stops - middles
    left_weights, right_weights = (
        1 / size.astype(np.float32) for size in (left_sizes, right_sizes)
    )
    places = np.argsort(order)

    def total(items: Ints, similarities: Floats) -> Floats:
        running = np.zeros((len(items), count + 1))
        np.cumsum(1 - similarities.take(order, axis=1), axis=1, dtype=float, out=running[:, 1:])
        at_start, at_middle, at_stop = (running.take(x, axis=1) for x in (starts, middles, stops))
        left = (at_middle - at_start).astype(np.float32) * left_weights
        right = (at_stop - at_middle).astype(np.float32) * right_weights
        # The splits of each item's own cluster: there, a changes and only one part counts for b.
        place = places[items, None]
        own = np.flatnonzero((starts <= place) & (place < stops))
        row, split = np.divmod(own, count - 1)
        is_left = place[row, 0] < middles[split]
        sizes = np.where(is_left, left_sizes[split], right_sizes[split])
        within = _without_self(np.where(is_left, left.take(own), right.take(own)), sizes)
        nearer = np.minimum(left, right)
        nearer.put(own, np.where(is_left, right.take(own), left.take(own)))
        a = within.astype(np.float32).repeat(np.diff(own, append=nearer.size))
        values = _silhouette(a.reshape(nearer.shape), np.minimum.accumulate(nearer, axis=1))
        sums: Floats = values.sum(axis=0)
        return sums

    def block_total(block: slice) -> Floats:
        items, similarities = sample[block], cosines(block)
        sums = np.zeros(count - 1)
        for rows in blocks(len(items), COSINES_IN_CACHE // count):
            sums += total(items[rows], similarities[rows])
        return sums

    curve = np.zeros(count)
    if count > 2:
        rows_per_block = min(max(COSINES_PER_BLOCK // count, 16), 256)
        curve[1:] = sum(parallel_map(block_total, blocks(len(sample), rows_per_block)))
    return curve / len(sample)


def silhouettes(points: Floats, labels: Ints) -> Floats:
    """Each point's silhouette; all 0 if there is only one cluster."""
    units = with_length(points)
    distinct, sizes, sums = sum_by_label(units, labels)
    if len(distinct) == 1:
        return np.zeros(len(points))
    means = (sums / sizes[:, None]).astype(units.dtype)
    clusters = np.searchsorted(distinct, labels)

    def of_block(block: slice) -> Floats:
        distances = 1 - units[block] @ means.T
        own, size = (np.arange(len(distances)), clusters[block]), sizes[clusters[block]]
        a = _without_self(distances[own], size)
        distances[own] = np.inf
        return _silhouette(a, distances.min(axis=1))

    rows = blocks(len(points), COSINES_PER_BLOCK // len(means))
    return np.concatenate(list(parallel_map(of_block, rows)))


def _without_self(mean_distances: Floats, sizes: Ints) -> Floats:
    """a, from an item's mean distance to all of its cluster; NaN for an item that is alone."""
    to_others: Floats = np.where(
        sizes > 1, mean_distances * sizes / np.maximum(sizes - 1, 1), np.nan
    )
    return to_others


def _silhouette(a: Floats, b: Floats) -> Floats:
    larger = np.maximum(a, b)
    values: Floats = np.divide(b - a, larger, out=np.zeros_like(b), where=larger > LEAST_DISTANCE)
    return values
