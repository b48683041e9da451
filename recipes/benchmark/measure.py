"""Timing whole processes, and the line of the table that a comparison becomes.

Run as a script, it is the stopwatch: it runs a command, and writes its seconds and peak memory to
a file. That takes a small process, since a child's peak memory starts from that of its parent.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MOST_RUNS = 5
SECONDS_OF_REPEATS = 4.0
PYTHON = shlex.quote(sys.executable)
CONTESTANT = f"{PYTHON} -m recipes.benchmark.contestants"
HEADINGS = "job", "time", "memory", "compared with", "its time", "ratio"


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float = 0.0
    output: str = ""


def output_of(command: str) -> str:
    """What a command prints. Its failure ends the benchmark."""
    done = subprocess.run(shlex.split(command), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"failed: {command}\n{done.stderr[-2000:]}")
    return done.stdout


def timed(command: str, call_alone: bool = False) -> Timing:
    """The best of a few runs of a command line, or the only run of a slow one.

    With `call_alone`, the time is that which the program prints first, for its library call.
    """
    runs: list[Timing] = []
    spent = 0.0
    while len(runs) < MOST_RUNS and spent < SECONDS_OF_REPEATS:
        output = output_of(f"{PYTHON} -m {__name__} timing {command}")
        seconds, megabytes = json.loads(Path("timing").read_text())
        spent += seconds
        runs.append(Timing(float(output.split()[0]) if call_alone else seconds, megabytes, output))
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

    @property
    def ratio(self) -> float | None:
        return self.theirs.seconds / self.ours.seconds if self.theirs else None

    def cells(self) -> tuple[str, ...]:
        return (
            self.job,
            _duration(self.ours.seconds),
            f"{self.ours.megabytes:,.0f} MB",
            self.peer,
            _duration(self.theirs.seconds) if self.theirs else "",
            f"{self.ratio:,.{2 if self.ratio < 1 else 1}f}" if self.ratio else "",
        )

    def misses(self) -> Iterator[str]:
        if self.least_ratio and self.ratio and self.ratio < self.least_ratio:
            yield f"{self.job}: {self.ratio:.2f} x {self.peer}, for {self.least_ratio:.3g} x"
        if self.most_megabytes and self.ours.megabytes > self.most_megabytes:
            yield f"{self.job}: {self.ours.megabytes:,.0f} MB, for {self.most_megabytes:,.0f} MB"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:,.2f} s"


def _stopwatch(report: str, *command: str) -> None:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    Path(report).write_text(json.dumps([time.perf_counter() - start, usage.ru_maxrss / 1024]))
    sys.exit(bool(status))


if __name__ == "__main__":
    _stopwatch(*sys.argv[1:])
