"""What the recipe's stages hand to each other, as JSON."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from daadapt.io.text.json_files import read_json, write_json

FIXED_ALPHA = 0.5  # for the rows that may not look at the evaluation labels

# The cuts of a dendrogram that no stopping rule chose.
GRID, TRUE_COUNT = "grid", "true-count"

DEFAULT_ADAPT = "daadapt-adapt"  # the system of train-plda and adapt with no options


@dataclass(frozen=True)
class Corpus:
    """Where the data came from, and how much of it there is."""

    source: str
    simulated: bool
    counts: dict[str, int]

    @property
    def label(self) -> str:
        source = " ".join(self.source.split())
        return f"SIMULATED ({source})" if self.simulated else source

    @property
    def title(self) -> str:
        return "Unsupervised PLDA adaptation" + " on SIMULATED data" * self.simulated


@dataclass(frozen=True)
class Point:
    """One system's result at one setting or, if it has a `failure`, the reason for none."""

    experiment: str  # "garcia-romero", "subsets" or "dey"
    system: str
    cut: str = ""  # a stopping rule, GRID or TRUE_COUNT
    speakers: int = 0  # the true number, among the in-domain vectors used
    draw: int = 0
    clusters: int | None = None
    purity: float | None = None
    fragmentation: float | None = None
    adjusted_rand: float | None = None
    alpha: float | None = None  # the weight of the in-domain parameters
    eer_percent: float | None = None
    min_dcf_0_01: float | None = None
    min_dcf_0_001: float | None = None
    failure: str = ""
    # Low and high, for each error rate above and for "eer_change" from the out-of-domain model.
    intervals: dict[str, list[float]] = field(default_factory=dict)


def where(points: Iterable[Point], **wanted: object) -> list[Point]:
    return [p for p in points if all(getattr(p, name) == value for name, value in wanted.items())]


def best(points: Iterable[Point]) -> Point:
    """The point with the lowest EER; a failed one only if all failed."""
    return min(points, key=lambda point: inf if point.eer_percent is None else point.eer_percent)


def write_record(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, {"content": content})


def read_record(path: Path) -> Any:
    with read_json(path, "record", "run the recipe from its first stage") as record:
        return record["content"]


def write_points(path: Path, points: Iterable[Point]) -> None:
    write_record(path, [asdict(point) for point in points])


def read_points(path: Path) -> list[Point]:
    return [Point(**fields) for fields in read_record(path)]
