"""Adapting at several cuts of one dendrogram."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from records import Point

from daadapt.cluster.stopping import Clustering, Stop
from daadapt.errors import DaadaptError
from sweep.testbed import ALL_ROWS, Rows, Testbed


@dataclass(frozen=True)
class Stops:
    """The count of each rule that worked, and the reason of each that failed."""

    counts: Mapping[str, int]
    failures: Mapping[str, str]

    def failed_points(self, point: Point) -> list[Point]:
        return [replace(point, cut=rule, failure=why) for rule, why in self.failures.items()]


def apply_rules(clustering: Clustering, rules: Iterable[str]) -> Stops:
    counts, failures = {}, {}
    for rule in rules:
        try:
            counts[rule] = Stop(rule=rule).count(clustering)
        except DaadaptError as error:
            failures[rule] = str(error)
    return Stops(counts, failures)


def by_count(cuts: Iterable[tuple[str, int]]) -> list[tuple[int, list[str]]]:
    """Each distinct count with the names of its cuts, so that they share one estimate."""
    names = defaultdict(list)
    for name, count in dict.fromkeys(cuts):
        names[count].append(name)
    return sorted(names.items())


def adapted_at(
    testbed: Testbed,
    point: Point,
    clustering: Clustering,
    cuts: Iterable[tuple[int, list[str]]],
    rows: Rows = ALL_ROWS,
) -> Iterator[Point]:
    for count, names in cuts:
        try:
            labels = clustering.labels(count)
        except DaadaptError as error:  # the information bottleneck has collapsed
            results = [replace(point, clusters=count, failure=str(error))]
        else:
            results = list(testbed.adapted(point, labels, rows))
        for result in results:
            yield from (replace(result, cut=name) for name in names)
