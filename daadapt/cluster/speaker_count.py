"""The default stop: the silhouette's peak, among the counts that other evidence allows.

The silhouette only compares cuts. It cannot tell that no cut is right, and among a few speakers it
favours broad groups such as the genders. Calibrated scores say which counts are plausible; without
them, a comparison with a cloud of points that has no clusters does.
"""

import logging

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.preprocessing import with_length
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.silhouette import peak
from daadapt.cluster.ward import unexplained_shares, ward_linkage
from daadapt.order import value_order

log = logging.getLogger(__name__)


class AutoStop:
    """The statistical settings of the rule.

    The first three were chosen on draws of 1 to 10 speakers from nine tasks. With each of their
    three corpora left out, the first came out at 0.55 to 0.6 and the second at 0.04 to 0.07.
    """

    shared_cosine = 0.6  # one voice's mean cosine, over that of its nearest neighbours
    one_voice_gap = 0.05  # one voice varies with channel and mood, so its gap is not quite 0
    gap_reached = 0.9  # the gap's peak is flat, and its very top splits speakers
    # Calibrated scores outweigh a gap up to this; a change of domain also raises all scores.
    calibrated_voice_gap = 2 * one_voice_gap
    small_set = 512  # a larger set's silhouette is no better for a floor
    most_of_one_voice = 5000  # a sample cannot stand in: in one of a corpus, no speaker recurs
    first_sample = 128
    chance_clouds = 4  # averaged for a set smaller than that, whose one cloud would be noisy


def auto_count(
    dendrogram: Dendrogram,
    silhouettes: Floats,
    points: Floats | None,
    vectors: Floats | None,
    is_calibrated: bool = False,
) -> int:
    """The number of speakers, given the silhouette at every count.

    `points` are the items in the space of the scores, and `vectors` as the extractor gave them;
    either may be unknown. `is_calibrated` says that merge scores are calibrated LLRs.
    """
    size = dendrogram.num_items
    if is_calibrated and vectors is not None:
        fewest, most = plausible_counts(dendrogram)
        is_mostly_one = _joined_shares(dendrogram)[size - most] > 1 / 2
        if not is_mostly_one or is_one_voice(vectors, AutoStop.calibrated_voice_gap):
            return _peak_between(silhouettes, fewest, most)
        log.info(
            "the model hears mostly one speaker, but the vectors form clusters; counting those"
        )
    if vectors is not None and is_one_voice(vectors):
        return 1
    fewest = 1
    if points is not None and size <= AutoStop.small_set:
        gaps = gap_curve(points)
        fewest += int(np.argmax(gaps >= AutoStop.gap_reached * gaps.max()))
    return _peak_between(silhouettes, fewest, size)


def plausible_counts(dendrogram: Dendrogram) -> tuple[int, int]:
    """The fewest and the most clusters that merge scores allow, if they are calibrated LLRs.

    A merge's prior is the share of pairs that already have a cluster in common. It is certain if it
    is likely at that prior, and possible if it is likely at that prior or at even odds.
    """
    size = dendrogram.num_items
    shares = _joined_shares(dendrogram)[:-1]
    odds_against = np.log((1 - shares) / (shares + 1 / max(size * (size - 1) / 2, 1)))

    def count_at(thresholds: Floats) -> int:
        last_merge = np.flatnonzero(dendrogram.scores >= thresholds).max(initial=-1)
        return size - 1 - int(last_merge)

    return count_at(np.minimum(odds_against, 0)), count_at(odds_against)


def is_one_voice(vectors: Floats, most_gap: float = AutoStop.one_voice_gap) -> bool:
    """Whether the vectors point the same way, and form clusters hardly better than by chance."""
    if not 1 < len(vectors) <= AutoStop.most_of_one_voice:
        return len(vectors) == 1
    units = with_length(vectors[value_order(vectors)].astype(np.float32))
    cosines = units[: AutoStop.first_sample] @ units.T
    np.fill_diagonal(cosines, np.nan)
    if np.nanmean(cosines) <= AutoStop.shared_cosine * np.nanmax(cosines, axis=1).mean():
        return False
    # A sample shows most sets' clusters at a small part of the cost.
    sizes = {min(size, len(units)) for size in (AutoStop.first_sample, AutoStop.small_set)}
    return all(gap_curve(units[:size]).max() < most_gap for size in sorted({*sizes, len(units)}))


def gap_curve(points: Floats) -> Floats:
    """For 1 to N/2 clusters, how much more of the variance Ward's cut explains than by chance.

    Chance is a Gaussian cloud with exactly the points' covariance (Tibshirani et al. 2001).
    """
    units = with_length(points.astype(np.float64))
    centred = with_length(units - units.mean(axis=0))
    centred -= centred.mean(axis=0)
    spreads = np.linalg.svd(centred, compute_uv=False)[: len(points) - 1]
    if len(spreads) < 2:
        return np.zeros(1)
    random, by_chance = np.random.default_rng(0), []
    for _ in range(AutoStop.chance_clouds if len(points) < AutoStop.first_sample else 1):
        noise = random.normal(size=(len(points), len(spreads)))
        axes, _ = np.linalg.qr(noise - noise.mean(axis=0))
        by_chance.append(unexplained_shares(ward_linkage(with_length(axes * spreads))))
    gaps: Floats = np.mean(by_chance, axis=0) - unexplained_shares(ward_linkage(centred))
    return gaps[: max(len(points) // 2, 2)]


def _joined_shares(dendrogram: Dendrogram) -> Floats:
    """The share of all pairs that have a cluster in common, after 0, 1, ... N - 1 merges."""
    starts, middles, stops = dendrogram.layout()[1].T
    pairs = np.cumulative_sum((middles - starts) * (stops - middles), include_initial=True)
    shares: Floats = pairs / max(pairs[-1], 1)
    return shares


def _peak_between(silhouettes: Floats, fewest: int, most: int) -> int:
    allowed = np.full(len(silhouettes), -np.inf)
    allowed[fewest - 1 : most] = silhouettes[fewest - 1 : most]
    return peak(allowed)
