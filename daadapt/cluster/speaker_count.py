"""The default stop: the cut that agrees best with the speakers that `find_speakers` finds.

That search works around the set's mean, so it cannot tell that the mean is itself a voice. A test
for one voice comes first.
"""

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.gap import gap_curve
from daadapt.cluster.speakers import find_speakers
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.order import value_order

CUTS_TRIED = 16  # in each of the passes that close in on the best


class OneVoice:
    """The first two were chosen on draws of 1 to 10 real speakers, leaving out each corpus."""

    shared_cosine = 0.6  # one voice's mean cosine, over that of its nearest neighbours
    gap = 0.05  # one voice varies with channel and mood, so its gap is not quite 0
    most_vectors = 5000  # a sample cannot stand in: in one of a corpus, no speaker recurs
    samples = (128, 512)


def auto_count(
    dendrogram: Dendrogram, model: Model | None, points: Floats, vectors: Floats | None
) -> int:
    """The number of clusters. `points` are the items as `model` takes them.

    `vectors` are the items as the extractor gave them, if they are known.
    """
    if vectors is not None and is_one_voice(vectors):
        return 1
    return nearest_count(dendrogram, find_speakers(model or Model.cosine(), points).labels)


def nearest_count(dendrogram: Dendrogram, labels: Ints) -> int:
    """The count whose cut has the highest adjusted Rand index with these labels."""
    fewest, most = 1, dendrogram.num_items
    while True:
        counts = sorted({round(count) for count in np.geomspace(fewest, most, CUTS_TRIED)})
        best = int(np.argmax([adjusted_rand(dendrogram.cut(count), labels) for count in counts]))
        fewest, most = counts[max(best - 1, 0)], counts[min(best + 1, len(counts) - 1)]
        if most - fewest <= max(2, counts[best] // 20):
            return int(counts[best])


def is_one_voice(vectors: Floats) -> bool:
    """Whether the vectors point the same way, and form clusters hardly better than by chance."""
    if not 1 < len(vectors) <= OneVoice.most_vectors:
        return len(vectors) == 1
    units = with_length(vectors[value_order(vectors)].astype(np.float32))
    cosines = units[: OneVoice.samples[0]] @ units.T
    np.fill_diagonal(cosines, np.nan)
    if np.nanmean(cosines) <= OneVoice.shared_cosine * np.nanmax(cosines, axis=1).mean():
        return False
    # A sample shows most sets' clusters at a small part of the cost.
    sizes = {min(size, len(units)) for size in OneVoice.samples}
    return all(
        gap_curve(units[:size]).max() < OneVoice.gap for size in sorted({*sizes, len(units)})
    )
