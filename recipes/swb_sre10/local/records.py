"""What the recipe's stages hand to each other, as JSON."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from daadapt.io.text.json_files import read_json, write_json

FIXED_ALPHA = 0.5  # for the rows that may not look at the evaluation labels

# The cuts of a dendrogram that no stopping rule chose.
GRID, TRUE_COUNT = "grid", "true-count"


@dataclass(frozen=True)
class Corpus:
    """Where the data came from, and how much of it there is."""

    source: str
    simulated: bool
    counts: dict[str, int]

    @property
    def label(self) -> str:
        return f"SIMULATED ({self.source})" if self.simulated else self.source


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
