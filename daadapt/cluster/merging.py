"""Joining the clusters that are parts of one speaker, such as their calls, moods or words.

Two clusters' likeness is the mean cosine across them, over the mean cosine within them. It is 1
for two random halves of a speaker and near 0 for strangers, however noisy the vectors are.
"""

import numpy as np

from daadapt.arrays import Bools, Floats, Ints, sum_by_label
from daadapt.cluster.pool import effective_speakers, renumbered
from daadapt.cluster.search import Effort, nearest_others, nearest_paired, paired_products

# The likeness needed is this much for each factor of e in the number of speakers, since the more
# there are, the more alike the nearest strangers. Beyond these counts, it stays.
LIKENESS = 0.122
FEWEST_SPEAKERS, MOST_SPEAKERS = 5, 300
# A union larger than the usual one needs more, and so do looser clusters, which are nearer to the
# speaker's level. Both keep merging from running on.
SIZE_POWER, LOOSENESS_POWER = 0.25, 0.3
USUAL_TIGHTNESS = 0.4
PRIOR_PAIRS = 5  # a small cluster is taken to be about as tight as the rest
HUBS = 0.37  # among many small clusters of real vectors, some are near to all
LARGE = 12  # vectors
LEAST_TIGHTNESS = 1e-3


def merged(
    units: Floats, labels: Ints, pinned: Ints, effort: Effort, near: Ints | None = None
) -> Ints:
    """The clusters of unit vectors, after joining pairs that are each other's nearest.

    Two clusters that both hold `pinned` rows stay apart. `near` has, for each row, some rows of
    clusters that are worth a comparison, which saves most of the search.
    """
    _, sizes, sums = sum_by_label(units, labels, dtype=units.dtype)
    if len(sizes) < 2 or sizes.max() < 2:
        return labels
    usual = tightness(sizes, sums)
    own = (_within_sums(sizes, sums) + PRIOR_PAIRS * usual) / (sizes - 1 + PRIOR_PAIRS)
    scales = sizes * np.sqrt(np.maximum(own, LEAST_TIGHTNESS))
    means = np.divide(sums, scales[:, None].astype(sums.dtype), out=sums)
    clusters = np.arange(len(sizes))
    if near is None:
        nearest = nearest_others(means, 1, effort)[:, 0]
    else:
        # The rows near a large cluster's members are its own, so it needs a search.
        large = np.flatnonzero(sizes >= LARGE)
        found = large[nearest_others(means[large], 1, effort)[:, 0]] if len(large) else large
        firsts = np.concatenate([np.repeat(labels, near.shape[1]), large])
        nearest = nearest_paired(means, firsts, np.concatenate([labels[near.ravel()], found]))

    speakers = effective_speakers(labels)
    union = (sizes + sizes[nearest]) * speakers / (2 * len(labels))
    needed = LIKENESS * np.log(np.clip(speakers, FEWEST_SPEAKERS, MOST_SPEAKERS))
    needed = needed * union**SIZE_POWER * (USUAL_TIGHTNESS / usual) ** LOOSENESS_POWER
    likeness, lengths = paired_products(means, clusters, nearest), np.sqrt(np.vecdot(means, means))
    cosines = likeness / np.maximum(lengths * lengths[nearest], LEAST_TIGHTNESS)
    has_pin = np.bincount(labels[pinned], minlength=len(sizes)) > 0
    joins = (
        (nearest[nearest] == clusters)
        & (likeness > needed)
        & _beyond_chance(cosines * np.sqrt(units.shape[1]))
        & ~(has_pin & has_pin[nearest])
    )
    return renumbered(np.where(joins, np.minimum(clusters, nearest), clusters))[labels]


def tightness(sizes: Ints, sums: Floats) -> float:
    """The mean cosine within clusters of unit vectors, from their sizes and sums."""
    pairs = max(int((sizes - 1).sum()), 1)
    return max(float(_within_sums(sizes, sums).sum()) / pairs, LEAST_TIGHTNESS)


def _beyond_chance(deviations: Floats) -> Bools:
    """Which clusters' nearest others, at so many deviations, are nearer than strangers would be."""
    log_count = np.log(min(len(deviations), 2 * MOST_SPEAKERS))
    by_chance = np.sqrt(2 * log_count)  # the largest of as many Gaussian values
    if np.median(deviations) < by_chance:  # then the few close pairs may be look-alikes
        by_chance += 1
    is_near: Bools = deviations > max(by_chance, HUBS * log_count**1.5)
    return is_near


def _within_sums(sizes: Ints, sums: Floats) -> Floats:
    """The sum of a member's cosines with the other members, on average."""
    within: Floats = np.vecdot(sums, sums) / sizes - 1
    return within
