"""Where to stop merging: at a count, at a threshold, or by a rule that needs neither."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats, Ints
from daadapt.calibration import Histogram, fit_tied_gaussians
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.silhouette import silhouette_curve
from daadapt.errors import DaadaptError

log = logging.getLogger(__name__)

MOST_BROAD_GROUPS = 10
VALLEY_DEPTH = 0.85  # the curve falls below this share of the second hill's height before it
# Noise makes a second hill too. So if the first is clear, or the set is small enough to have only
# a few speakers, the second must reach a multiple of its square: 0.06 after 0.2, 0.38 after 0.5.
CLEAR_STRUCTURE = 0.5
CORPUS_SIZE = 500
SECOND_HILL_HEIGHT = 1.5


@dataclass(frozen=True, eq=False)
class Clustering:
    """A dendrogram and the stopping rules that apply to it, each giving a count when called."""

    dendrogram: Dendrogram
    rules: Mapping[str, Callable[[], int]]
    finish: Callable[[Ints], Ints] | None = None  # refines a cut, or refuses it
    has_costs: bool = False  # merge scores are minus a cost, not on the scale of pairs' scores

    def labels(self, count: int) -> Ints:
        """Each item's cluster, numbered from 0."""
        labels = self.dendrogram.cut(count)
        return self.finish(labels) if self.finish else labels


@dataclass(frozen=True)
class Stop:
    """A number of clusters; failing that, a threshold on merge scores; failing that, a rule."""

    num_clusters: int | None = None
    threshold: float | None = None
    rule: str = "silhouette"

    def count(self, clustering: Clustering) -> int:
        if self.num_clusters is not None:
            return self.num_clusters
        if self.threshold is not None:
            return clustering.dendrogram.count_at(self.threshold)
        if self.rule not in clustering.rules:
            raise DaadaptError(
                f"the {self.rule} rule is not available here; stop at a count, a threshold or "
                f"by {' or '.join(clustering.rules)}"
            )
        return clustering.rules[self.rule]()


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
    if 0 < top < MOST_BROAD_GROUPS:
        later = curve[top:]
        is_credible = curve[top] >= CLEAR_STRUCTURE or len(curve) < CORPUS_SIZE
        is_second_hill = (
            (np.minimum.accumulate(later) < VALLEY_DEPTH * later)
            & (later > (SECOND_HILL_HEIGHT * curve[top] ** 2 if is_credible else 0))
            & (np.arange(top, len(curve)) >= np.sqrt(len(curve)))
        )
        top += int(np.where(is_second_hill, later, -np.inf).argmax())
    return top + 1


def calibrated_count(dendrogram: Dendrogram, scores: Histogram) -> int:
    """The count at LLR 0, by a calibration learned from the scores (Garcia-Romero et al. 2014)."""
    try:
        fit = fit_tied_gaussians(scores)
    except DaadaptError as error:
        raise DaadaptError(
            f"cannot stop by calibration: {error}; use --stop silhouette or --num-clusters"
        ) from error
    threshold = fit.calibration.score_at(0)
    log.info("%.3g%% of pairs are targets; LLR 0 is at %.4g", 100 * fit.target_share, threshold)
    return dendrogram.count_at(threshold)
