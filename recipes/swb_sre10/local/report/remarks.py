"""What a reader must know besides the numbers: how to read them, what failed, and what warned."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from records import DEFAULT_ADAPT, Point, where

from daadapt.evaluation.settings import Resampling

SIMULATED = (
    "These results come from random vectors, not speech. They do not reproduce the papers' "
    "numbers, and cannot confirm or refute them."
)
INTERVALS = "Brackets hold 95% confidence intervals, from resampling the trials' speakers."
TERMS = (
    "In an oracle row, true labels chose alpha or the number of clusters, so no user can expect "
    "its result. Alpha is the weight of the in-domain parameters. The EER change is from the "
    "out-of-domain PLDA with in-domain whitening, and the gap runs from that model's EER to the "
    "in-domain PLDA's."
)
CALIBRATION_STOP = (
    "The calibration stop fits two Gaussians to the scores of all in-domain pairs, and needs the "
    "upper one to be the few pairs of one speaker. "
)


@dataclass(frozen=True)
class Remarks:
    """Plain paragraphs, which every format of the report prints once."""

    guide: Sequence[str]
    failures: Sequence[str]
    warnings: Sequence[str]


def guide(points: Sequence[Point]) -> list[str]:
    if not any(point.intervals for point in points):
        fewest = Resampling.min_speakers
        return [TERMS, f"Confidence intervals need target trials of {fewest} speakers or more."]
    return [
        TERMS,
        f"{INTERVALS} Two systems' intervals may overlap although one is surely better, because "
        "they share the trials; the EER change is paired, and is significant if its interval "
        "excludes 0. The intervals allow for neither an oracle's choice nor other training data.",
    ]


def failures(points: Sequence[Point]) -> list[str]:
    """One paragraph for each stopping rule or system that failed, however often it did."""
    failed = [point for point in points if point.failure]
    uncut = [point for point in failed if point.clusters is None and point.cut]
    paragraphs = [
        _failed_rule(rule, where(points, cut=rule), where(uncut, cut=rule))
        for rule in sorted({point.cut for point in uncut})
    ]
    if refused := where(failed, system=DEFAULT_ADAPT):
        sets = _sets(refused, where(points, system=DEFAULT_ADAPT))
        paragraphs.append(f"daadapt adapt refused {sets}. {_example(refused)}")
    if cuts := [point for point in failed if point.clusters is not None]:
        systems = ", ".join(sorted({point.system for point in cuts}))
        paragraphs.append(
            f"At some numbers of clusters no model could be adapted ({systems}), and the figures "
            f"and the best counts leave those out. {_example(cuts)}"
        )
    return paragraphs


def warnings(files: Iterable[Path], exp: Path) -> list[str]:
    """Each distinct line of the STEP.warnings files, after the steps that gave it."""
    steps = defaultdict(set)
    for path in files:
        for line in path.read_text(encoding="utf-8", errors="replace").splitlines():
            steps[_without_folders(line, exp)].add(path.stem)
    return sorted(f"{', '.join(sorted(names))}: {text}" for text, names in steps.items() if text)


def _without_folders(text: str, exp: Path) -> str:
    """The text with no absolute path, since a report is handed to others."""
    text = text.replace(f"{exp.absolute()}/", "")
    # A folder's name may hold single spaces, but then not words that start another path.
    return re.sub(r"""(?<![^\s'"(:=,])/(?:[^\s/]+(?: [^\s/]+){0,2}/)+""", "", text)


def _failed_rule(rule: str, tried: Sequence[Point], failed: Sequence[Point]) -> str:
    opening = f"{CALIBRATION_STOP}It" if rule == "calibration" else f"The {rule} stop"
    return (
        f"{opening} failed on {_sets(failed, tried)}: it gave no number of clusters, so there "
        f"is no result to list or plot. {_example(failed)}"
    )


def _sets(failed: Sequence[Point], tried: Sequence[Point]) -> str:
    count, total = (len({(p.speakers, p.draw) for p in some}) for some in (failed, tried))
    if total == 1:
        return "the in-domain set"
    share = "all" if count == total else f"{count} of the"
    return f"{share} {total} in-domain sets (the whole set and its subsets)"


def _example(failed: Sequence[Point]) -> str:
    """The cause on the largest set, less the advice on options that follows its semicolon."""
    point = max(failed, key=lambda point: point.speakers)
    cause = point.failure.partition(";")[0].removeprefix("cannot stop by calibration: ")
    return f"With {point.speakers:,} speakers, {cause}."
