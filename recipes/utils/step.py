#!/usr/bin/env python3
"""Runs one step of a recipe through `$cmd`, unless it is up to date.

    step.py --cmd run.pl --log-dir exp/log NAME [--nj N] [--uses PATH] [--stdout FILE] COMMAND...

A finished job leaves a stamp: its command, a digest of its code, and the size and time of each file
that the command names, inputs and outputs alike. The job runs again when any of these differs.
With --nj, @JOB@ in the command stands for the job's number. The words reach the command as they
are, through no shell. The jobs' warnings and progress are shown, and the warnings are
kept in NAME.warnings beside the logs.
"""

import argparse
import json
import os
import re
import shlex
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

from processes import (
    SLURM_CORES,
    child,
    clean_exits,
    cores,
    fail,
    say,
    tail,
    thread_limit,
    wait_for_files,
)
from stamps import code_digest, file_times

LOCAL_RUNNER = Path(__file__).resolve().with_name("local.py")
LOG_LINES_SHOWN = 15
LOGS_SHOWN = 3
WARNINGS_SHOWN = 10  # Kaldi's programs may warn of every utterance
WARNING = re.compile(r"WARNING \(.*?\) (.*)")  # daadapt's form, and Kaldi's
PROGRESS = re.compile(r"^INFO \(.*?\) (.*): (\d+)%$", re.MULTILINE)  # as daadapt.progress logs it
SECONDS_BETWEEN_LOOKS = 5


@dataclass(frozen=True)
class Job:
    command: list[str]
    uses: list[str]
    stdout: str | None
    stamp: Path
    log: Path

    def state(self) -> dict[str, Any]:
        files = file_times(self.command, [*self.uses, *filter(None, [self.stdout])])
        return {"command": self.command, "code": code_digest(self.command), "files": files}

    def record(self) -> dict[str, Any]:
        """What the stamp holds: the state after the job's last success, and its warnings."""
        try:
            return dict(json.loads(self.stamp.read_bytes()))
        except FileNotFoundError, ValueError:  # the job has not finished, or not its stamp
            return {}

    def is_done(self) -> bool:
        stamped = self.record().get("state")
        return stamped is not None and stamped == self.state()

    def run(self) -> int:
        say(f"# {shlex.join(self.command)}")
        if self.is_done():
            say("# This job is up to date.")
            return 0
        code = code_digest(self.command)  # before it can be edited under a long job
        partial = Path(f"{self.stdout}.partial")
        with ExitStack() as stack:
            if self.stdout:
                stack.callback(partial.unlink, missing_ok=True)
            output = stack.enter_context(partial.open("wb")) if self.stdout else None
            process = stack.enter_context(child(self.command, stdout=output, stderr=PIPE))
            warnings = list(relay(process.stderr or ()))
            if status := process.wait():
                if status < 0:
                    say(f"# Killed by signal {-status}; out of memory?")
                return status if status > 0 else 128 - status
            if self.stdout:
                partial.replace(self.stdout)
        record = {"state": self.state() | {"code": code}, "warnings": warnings}
        self.stamp.write_text(json.dumps(record, indent=1))
        return 0


def relay(lines: Iterable[bytes]) -> Iterator[str]:
    """Passes a command's stderr on to the log, and yields its warnings."""
    for line in lines:
        sys.stderr.buffer.write(line)
        sys.stderr.buffer.flush()
        if match := WARNING.match(line.decode(errors="replace")):
            yield match[1]


def job_of(step: argparse.Namespace, number: int) -> Job:
    def numbered(word: str) -> str:
        return word.replace("@JOB@", str(number)) if step.nj else word

    name = f"{step.name}.{number}" if step.nj else step.name
    return Job(
        [numbered(word) for word in step.command],
        [numbered(path) for path in step.uses],
        step.stdout and numbered(step.stdout),
        step.log_dir / "state" / f"{name}.done",
        step.log_dir / f"{name}.log",
    )


def is_local(runner: list[str]) -> bool:
    return any(Path(word).name in ("local.py", "run.pl") for word in runner)


def threads_for(runner: list[str], jobs: int) -> str:
    """A shell expression for the cores that the runner reserves for a job."""
    asked = re.findall(
        r" (?:--num[-_]threads|-pe \S+|--cpus-per-task|-c)[= ](\d+)", " ".join(runner)
    )
    if asked:
        return str(asked[-1])
    if is_local(runner):
        return str(max(cores() // jobs, 1))
    return SLURM_CORES  # a configuration file may have asked for more than one


@contextmanager
def plain_name(folder: Path) -> Iterator[str]:
    """A name for `folder` that Kaldi's runners, which quote nothing and replace JOB, can take."""
    if re.fullmatch(r"[\w/.][\w/.+-]*", str(folder), re.ASCII) and "JOB" not in str(folder):
        yield str(folder)
        return
    # Under the working directory if possible, since every node sees that.
    link = Path("." if os.access(".", os.W_OK) else tempfile.gettempdir())
    link /= f".log-link-{os.urandom(4).hex()}"
    link.symlink_to(folder.resolve())
    try:
        yield str(link)
    finally:
        link.unlink()


def update(step: argparse.Namespace) -> None:
    jobs = {number: job_of(step, number) for number in range(1, (step.nj or 1) + 1)}
    if stale := {number: job for number, job in jobs.items() if not job.is_done()}:
        say(f"{step.name}: running" + (f" {len(stale)} of {step.nj} jobs" if step.nj else ""))
        submit(step, stale)
    else:
        say(f"{step.name}: up to date")
    show_warnings(jobs.values(), step.log_dir / f"{step.name}.warnings")


def show_warnings(jobs: Iterable[Job], path: Path) -> None:
    """Also when the step is up to date, since they still hold for its result."""
    warnings = list(dict.fromkeys(text for job in jobs for text in job.record()["warnings"]))
    if len(warnings) > WARNINGS_SHOWN:
        warnings[WARNINGS_SHOWN:] = [f"{len(warnings) - WARNINGS_SHOWN} more are in the log"]
    for warning in warnings:
        say(f"WARNING ({path.stem}) {warning}")
    text = "".join(f"{warning}\n" for warning in warnings).encode()
    if not text:
        path.unlink(missing_ok=True)
    elif not path.is_file() or path.read_bytes() != text:  # a later step may depend on its time
        path.write_bytes(text)


@contextmanager
def showing_progress(name: str, jobs: list[Job]) -> Iterator[None]:
    """Passes on the progress in the jobs' logs, as the mean of their shares."""
    ended = threading.Event()

    def watch() -> None:
        shown = ""
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            running = [job for job in jobs if not job.stamp.exists()]
            reports = [PROGRESS.findall(tail(job.log, lines=1000)) for job in running]
            if latest := [lines[-1] for lines in reports if lines]:
                total = 100 * (len(jobs) - len(running)) + sum(int(share) for _, share in latest)
                if (line := f"{name}: {latest[0][0]}, {total // len(jobs)}%") != shown:
                    say(shown := line)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def submit(step: argparse.Namespace, stale: dict[int, Job]) -> None:
    (step.log_dir / "state").mkdir(parents=True, exist_ok=True)
    for job in stale.values():
        job.stamp.unlink(missing_ok=True)
        job.log.unlink(missing_ok=True)

    runner = [step.cmd] if os.path.isfile(step.cmd) else shlex.split(step.cmd)
    runner = runner or [str(LOCAL_RUNNER)]
    if Path(runner[0]).resolve().parent == LOCAL_RUNNER.parent:
        runner.insert(0, sys.executable)  # the python3 on PATH may be too old for our runners
    # The runner sees only this script's name, so it cannot misread the command.
    (step.log_dir / "state" / f"{step.name}.sh").write_text(
        f"cd {shlex.quote(os.getcwd())} || exit\n"
        f"export PATH={shlex.quote(os.environ['PATH'])}\n"
        f"{thread_limit(threads_for(runner, len(stale)))}\n"
        f'exec {shlex.join([sys.executable, __file__])} --job "$1" {shlex.join(sys.argv[1:])}\n',
        errors="surrogateescape",
    )
    with plain_name(step.log_dir) as folder:
        log, script = f"{folder}/{step.name}", f"{folder}/state/{step.name}.sh"
        array = [f"JOB={min(stale)}:{max(stale)}", f"{log}.JOB.log", "bash", script, "JOB"]
        words = array if step.nj else [f"{log}.log", "bash", script, "1"]
        with child(runner + words) as process, showing_progress(step.name, list(stale.values())):
            status = process.wait()

    if status == 0 and not is_local(runner):
        wait_for_files(lambda: all(job.is_done() for job in stale.values()), step.log_dir / "state")
    failed = [job for job in stale.values() if not job.record()]
    for job in failed[:LOGS_SHOWN]:
        ending = tail(job.log, LOG_LINES_SHOWN) or "(empty: the job never began)"
        say(f"--- {job.log} ---\n{ending}")
    if failed or status:
        fail(f"{step.name} failed; remove the cause and run again to resume")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cmd", default="", help="a Kaldi-style runner; local.py by default")
    parser.add_argument("--log-dir", type=Path, required=True)
    parser.add_argument("--job", type=int, help=argparse.SUPPRESS)
    parser.add_argument("name")
    parser.add_argument("rest", nargs=argparse.REMAINDER)
    step = parser.parse_args()
    rest = argparse.ArgumentParser(prog=f"step {step.name}")
    rest.add_argument("--nj", type=int, help="run this many jobs")
    rest.add_argument("--uses", action="append", default=[], help="another file, or a folder")
    rest.add_argument("--stdout", help="the file for the command's standard output")
    rest.add_argument("command", nargs=argparse.REMAINDER)
    rest.parse_args(step.rest, step)
    if not step.command or not re.fullmatch(r"[\w.+-]+", step.name) or "JOB" in step.name:
        parser.error("give a name of letters, digits and . _ + -, and then a command")
    if step.job:
        sys.exit(job_of(step, step.job).run())
    update(step)


if __name__ == "__main__":
    with clean_exits():
        main()
