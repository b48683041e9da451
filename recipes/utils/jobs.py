"""Kaldi's `$cmd` convention, which local.py and slurm.py share.

    $cmd [--mem 4G] [--num-threads N] [--max-jobs-run M] [JOB=1:N] LOG COMMAND...

Each job runs COMMAND in bash, with every JOB replaced by its number and both streams sent to LOG.
As in Kaldi, bash reads the words again, so a quoted '|' makes a pipe.
"""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

USAGE = "[--mem 4G] [--num-threads N] [--max-jobs-run M] [JOB=1:N] LOG COMMAND..."
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

_JOB_SCRIPT = """#!/usr/bin/env bash
job={job}
command={command}
{substitution}
{limit}
printf '# %s\\n# Started at %s on %s\\n' "$command" "$(date)" "$(uname -n)"
trap 'kill $! || exit 1' INT TERM
bash -o pipefail -c "$command" </dev/null &
wait $!
status=$?
printf '\\n# Ended (code %d) at %s, after %d s\\n' $status "$(date)" $SECONDS
exit $status
"""


@dataclass(frozen=True)
class Jobs:
    options: dict[str, str]
    variable: str | None  # "JOB"; None for a single job that has no number
    numbers: range
    log_pattern: str
    command: str

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> Jobs:
        words, options = list(arguments), {}
        variable, numbers = None, range(1, 2)
        while len(words) > 2:
            if words[0].startswith("-"):
                name, equals, value = words.pop(0).partition("=")
                options[name.replace("_", "-")] = value if equals else words.pop(0)
            elif match := re.fullmatch(r"(\w+)=(\d+)(?::(\d+))?", words[0]):
                variable, numbers = match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
                if not numbers or numbers[0] < 1:
                    fail(f"{words[0]} is not a range of jobs; they are numbered from 1")
                del words[0]
            else:
                break
        if len(words) < 2 or words[0].startswith("-"):
            fail(f"usage: {Path(sys.argv[0]).name} {USAGE}")
        if variable and len(numbers) > 1 and variable not in words[0]:
            fail(f"the jobs would share the log {words[0]}; put {variable} in its name")
        return cls(options, variable, numbers, words[0], " ".join(map(_as_kaldi_quotes, words[1:])))

    def count(self, option: str) -> int | None:
        """The value of an option that takes a positive whole number, if it was given."""
        value = self.options.get(option)
        if value is not None and not re.fullmatch("[1-9][0-9]*", value):
            fail(f"{option} must be a positive whole number, not {value!r}")
        return None if value is None else int(value)

    def log(self, number: int) -> Path:
        pattern = self.log_pattern
        return Path(pattern.replace(self.variable, str(number)) if self.variable else pattern)

    def clear_logs(self) -> None:
        for log in map(self.log, self.numbers):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_bytes(b"")

    def script(self, job: str, threads: str) -> str:
        """The bash script of one job; `job` and `threads` are shell expressions."""
        return _JOB_SCRIPT.format(
            job=job,
            command=shlex.quote(self.command),
            substitution=f"command=${{command//{self.variable}/$job}}" if self.variable else "",
            limit=thread_limit(threads),
        )

    def status(self, number: int) -> int | None:
        """The exit status in a job's log; None if it is still running or was killed."""
        ends = re.findall(r"^# Ended \(code (\d+)\)", tail(self.log(number), 2), re.MULTILINE)
        return int(ends[-1]) if ends else None

    def exit(self, failed: Sequence[int]) -> NoReturn:
        if failed:
            fail(f"{len(failed)} of {len(self.numbers)} jobs failed; see {self.log(failed[0])}")
        sys.exit(0)


def thread_limit(threads: str) -> str:
    """The shell command that holds numerical libraries to this many threads."""
    return "export " + " ".join(f"{name}={threads}" for name in THREAD_VARIABLES)


def cores() -> int:
    """How many threads this process and its children may use between them."""
    affinity = getattr(os, "sched_getaffinity", None)  # only on Linux
    present = len(affinity(0)) if affinity else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(present, int(allowed) or present) if allowed.isdecimal() else present


def tail(log: Path, lines: int) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2**14, 0))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


@contextmanager
def clean_exits() -> Iterator[None]:
    """Signals unwind the stack, so that children are stopped; a system error is one line."""
    for number in STOP_SIGNALS:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    except OSError as error:
        fail(str(error))


@contextmanager
def child(command: Sequence[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A process that does not outlive the block."""
    # A signal waits until the process is known; else it could unwind from inside Popen and lose it.
    received: list[int] = []
    handlers = {n: signal.signal(n, lambda got, _: received.append(got)) for n in STOP_SIGNALS}
    with subprocess.Popen(command, **streams) as process:
        try:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if received:
                signal.raise_signal(received[0])
            yield process
        finally:
            process.terminate()


def _as_kaldi_quotes(word: str) -> str:
    if re.fullmatch(r"\S+", word):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'
