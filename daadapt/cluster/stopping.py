"""Where to stop merging: at a count, at a threshold, or by a rule that needs neither."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from daadapt.arrays import Ints
from daadapt.backend.affine import Calibration
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.mixture import fit_tied_gaussians
from daadapt.calibration.origin import Origin
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.cluster.settings import DEFAULT_RULE
from daadapt.errors import DaadaptError
from daadapt.options import Given, OptionError, check_number, check_whole

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Clustering:
    """A dendrogram and the stopping rules that apply to it, each giving a count when called.

    The merges are made when first needed, so a stop that cannot work is refused before that cost.
    """

    size: int  # the number of items
    link: Callable[[], Dendrogram]  # cached by whoever makes it
    rules: Mapping[str, Callable[[], int]]
    finish: Callable[[Ints], Ints] | None = None  # refines a cut, or refuses it
    has_costs: bool = False  # merge scores are minus a cost, not on the scale of pairs' scores
    origin: Origin | None = None  # of the merge scores, if known

    @property
    def dendrogram(self) -> Dendrogram:
        return self.link()

    def with_rules(self, **rules: Callable[[], int]) -> Self:
        return replace(self, rules={**self.rules, **rules})

    def labels(self, count: int) -> Ints:
        """Each item's cluster, numbered from 0."""
        labels = self.dendrogram.cut(count)
        return self.finish(labels) if self.finish else labels

    def counts_to_save(self, also: str | None = None) -> dict[str, int]:
        """The counts of the rules that never fail, and of `also`, to cut without the vectors."""
        rules = [rule for rule in self.rules if rule in ("auto", "silhouette", "nmi", also)]
        return {rule: self.rules[rule]() for rule in sorted(rules)}

    def remembering(self) -> Self:
        """The same, with rules that each work out their count only once."""
        return replace(self, rules={rule: cache(count) for rule, count in self.rules.items()})


@dataclass(frozen=True)
class Stop:
    """A number of clusters; failing that, a threshold on merge scores; failing that, a rule.

    `min_clusters` and `max_clusters` bound the count that the threshold or the rule gives.
    """

    num_clusters: int | None = None
    threshold: float | None = None
    rule: str = DEFAULT_RULE
    min_clusters: int = 1
    max_clusters: int | None = None

    def __post_init__(self) -> None:
        for name in ("num_clusters", "min_clusters", "max_clusters"):
            check_whole(name, getattr(self, name))
        check_number("threshold", self.threshold)
        if self.max_clusters and self.min_clusters > self.max_clusters:
            raise OptionError("--min-clusters must not exceed --max-clusters")

    @classmethod
    def of(
        cls, given: Given, calibration: Calibration | None = None, default_rule: str = DEFAULT_RULE
    ) -> Self:
        """From the options of a clustering verb. With a calibration, the threshold is an LLR."""
        stop = cls(
            given.get("num_clusters"),
            given.get("threshold"),
            given.get("stop", "nmi" if "nmi_threshold" in given else default_rule),
            given.get("min_clusters", 1),
            given.get("max_clusters"),
        )
        if calibration:
            return replace(stop, threshold=calibration.score_at(stop.threshold or 0))
        if "read_costs" in given and stop.threshold is not None:
            return replace(stop, threshold=-stop.threshold)
        return stop

    @property
    def is_rule(self) -> bool:
        return self.num_clusters is None and self.threshold is None

    def check_size(self, size: int) -> None:
        if (fewest := self.num_clusters or self.min_clusters) > size:
            option = "--num-clusters" if self.num_clusters else "--min-clusters"
            raise DaadaptError(
                f"cannot make {fewest} clusters of {size} utterances; give {option} {size} or less"
            )

    def count(self, clustering: Clustering) -> int:
        self.check_size(clustering.size)
        if self.num_clusters is not None:
            return self.num_clusters
        count = max(self._unbounded_count(clustering), self.min_clusters)
        return min(count, self.max_clusters or count)

    def _unbounded_count(self, clustering: Clustering) -> int:
        if self.threshold is not None:
            return clustering.dendrogram.count_at(self.threshold)
        if self.rule == "auto" and "auto" not in clustering.rules:  # the bottleneck, or an old file
            return Stop(rule="silhouette").count(clustering)
        if self.rule not in clustering.rules:
            raise DaadaptError(
                f"the {self.rule} rule is not available here; stop at a count, a threshold or "
                f"by {' or '.join(clustering.rules)}"
            )
        return clustering.rules[self.rule]()


def calibrated_count(link: Callable[[], Dendrogram], scores: Histogram) -> int:
    """The count at LLR 0, by a calibration learned from the scores (Garcia-Romero et al. 2014)."""
    try:
        fit = fit_tied_gaussians(scores)
    except DaadaptError as error:
        raise DaadaptError(
            f"cannot stop by calibration: {error}; use --stop silhouette or --num-clusters"
        ) from error
    threshold = fit.calibration.score_at(0)
    log.info("%.3g%% of pairs are targets; LLR 0 is at %.4g", 100 * fit.target_share, threshold)
    return link().count_at(threshold)


def count_at_nmi(dendrogram: Dendrogram, threshold: float) -> int:
    """The fewest of the bottleneck's clusters that keep this share of the vectors' I(R; U)."""
    kept = np.append(0, -dendrogram.scores[::-1]).cumsum()
    return int((kept >= threshold * kept[-1]).argmax()) + 1
