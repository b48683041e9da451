"""Timing whole processes, and the line of the table that a comparison becomes."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

MOST_RUNS = 5
SECONDS_OF_REPEATS = 4.0
HEADINGS = "job", "daadapt", "memory", "compared with", "its time", "ratio", "target", "agreement"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = 0.0
    output: str = ""

    def as_reported(self) -> "Timing":
        """For a program that prints how long its library call took: that time instead."""
        return replace(self, seconds=float(self.output.split()[0]))


def timed(command: str) -> Timing:
    """The best of a few runs of a command line, or the only run of a slow one."""
    stopwatch = [sys.executable, "-S", str(Path(__file__).with_name("stopwatch.py")), "timing"]
    runs: list[Timing] = []
    while len(runs) < MOST_RUNS and sum(run.seconds for run in runs) < SECONDS_OF_REPEATS:
        done = subprocess.run([*stopwatch, *shlex.split(command)], capture_output=True, text=True)
        status, seconds, megabytes = json.loads(Path("timing").read_text())
        if status or done.returncode:
            sys.exit(f"failed: {command}\n{done.stderr[-2000:]}")
        runs.append(Timing(seconds, megabytes, done.stdout))
    return min(runs, key=lambda run: run.seconds)


@dataclass(frozen=True)
class Row:
    """Our time beside another. The targets are a least ratio of the two, and a most memory."""

    job: str
    ours: Timing
    peer: str = ""
    theirs: Timing | None = None
    least_ratio: float | None = None
    most_megabytes: float | None = None
    agreement: str = ""

    def cells(self) -> tuple[str, ...]:
        ratio = self.theirs.seconds / self.ours.seconds if self.theirs else None
        targets = []
        if self.least_ratio and ratio:
            targets.append(f"{self.least_ratio:.3g} x" + _verdict(ratio >= self.least_ratio))
        if self.most_megabytes:
            fits = self.ours.megabytes < self.most_megabytes
            targets.append(f"{self.most_megabytes:,.0f} MB" + _verdict(fits))
        theirs = f"{self.theirs.seconds:,.2f} s" if self.theirs else ""
        if self.theirs and self.theirs.megabytes:
            theirs += f", {self.theirs.megabytes:,.0f} MB"
        return (
            self.job,
            f"{self.ours.seconds:,.2f} s",
            f"{self.ours.megabytes:,.0f} MB",
            self.peer,
            theirs,
            f"{ratio:.2f}" if ratio else "",
            ", ".join(targets),
            self.agreement,
        )


def _verdict(met: bool) -> str:
    return "" if met else " (missed)"
