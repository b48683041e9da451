#!/usr/bin/env python3
"""Runs one step of a recipe through `$cmd`, unless it is up to date.

    step.py --cmd run.pl --log-dir exp/log NAME [--nj N] [--uses PATH] [--stdout FILE] COMMAND...

A finished job leaves a stamp: its command, and the size and time of each file that the command
names, inputs and outputs alike. The job runs again when any of these differs. With --nj, @JOB@ in
the command stands for the job's number. The words reach the command as they are, through no shell.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from jobs import child, clean_exits, cores, fail, tail, thread_limit

LOCAL_RUNNER = Path(__file__).resolve().with_name("local.py")
LOG_LINES_SHOWN = 15
LOGS_SHOWN = 3


@dataclass(frozen=True)
class Job:
    command: list[str]
    uses: list[str]
    stdout: str | None
    stamp: Path
    log: Path

    def state(self) -> str:
        program, *arguments = self.command
        files = [Path(shutil.which(program) or program)]
        files += [file for word in arguments for file in named_files(word)]
        for path in map(Path, [*self.uses, *filter(None, [self.stdout])]):
            files += sorted(path.rglob("*")) if path.is_dir() else named_files(str(path))
        found = {str(file): file.stat() for file in files if file.is_file()}
        times = {name: [status.st_size, status.st_mtime_ns] for name, status in found.items()}
        return json.dumps({"command": self.command, "files": times}, indent=1)

    def is_done(self) -> bool:
        return self.stamp.is_file() and self.stamp.read_text() == self.state()

    def run(self) -> int:
        print("#", shlex.join(self.command), file=sys.stderr, flush=True)
        if self.is_done():
            print("# This job is up to date.", file=sys.stderr)
            return 0
        partial = Path(f"{self.stdout}.partial")
        with ExitStack() as stack:
            if self.stdout:
                stack.callback(partial.unlink, missing_ok=True)
            output = stack.enter_context(partial.open("wb")) if self.stdout else None
            if status := stack.enter_context(child(self.command, stdout=output)).wait():
                if status < 0:
                    print(f"# Killed by signal {-status}; out of memory?", file=sys.stderr)
                return status if status > 0 else 128 - status
            if self.stdout:
                partial.replace(self.stdout)
        self.stamp.write_text(self.state())
        return 0


def named_files(word: str) -> list[Path]:
    """The files that a word names: bare, as `--name=ark:FILE`, in a pipe, or through an scp."""
    match = re.fullmatch(r"(?:--[\w-]+=)?((?:\w+,)*(?:ark|scp)(?:,\w+)*:)?(.*)", word, re.DOTALL)
    prefix, name = match.groups("") if match else ("", "")
    if name.endswith("|"):
        return [file for part in name.replace("|", " ").split() for file in named_files(part)]
    if not os.path.isfile(name):
        return []
    if "scp" not in prefix and not name.endswith(".scp"):
        return [Path(name)]
    entry = re.compile(r"^\S+[ \t]+(.*?)(?::\d+)?(?:\[.*\])?[ \t]*$", re.MULTILINE)
    archives = set(entry.findall(Path(name).read_text(errors="surrogateescape")))
    return [Path(name), *map(Path, sorted(filter(os.path.isfile, archives)))]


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


def threads_for(runner: list[str], jobs: int) -> int:
    """What the runner reserves for a job: as it is told, a share of this machine, or one core."""
    if asked := re.findall(r"--num[-_]threads[= ](\d+)", " ".join(runner)):
        return int(asked[-1])
    is_local = any(Path(word).name in ("local.py", "run.pl") for word in runner)
    return max(cores() // jobs, 1) if is_local else 1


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


def submit(step: argparse.Namespace) -> None:
    jobs = {number: job_of(step, number) for number in range(1, (step.nj or 1) + 1)}
    stale = [number for number, job in jobs.items() if not job.is_done()]
    if not stale:
        print(f"{step.name}: up to date", file=sys.stderr)
        return
    share = f" {len(stale)} of {step.nj} jobs" if step.nj else ""
    print(f"{step.name}: running{share}", file=sys.stderr, flush=True)
    (step.log_dir / "state").mkdir(parents=True, exist_ok=True)
    for number in stale:
        jobs[number].stamp.unlink(missing_ok=True)
        jobs[number].log.unlink(missing_ok=True)

    runner = [step.cmd] if os.path.isfile(step.cmd) else shlex.split(step.cmd)
    runner = runner or [sys.executable, str(LOCAL_RUNNER)]
    # The runner sees only this script's name, so it cannot misread the command.
    (step.log_dir / "state" / f"{step.name}.sh").write_text(
        f"cd {shlex.quote(os.getcwd())} || exit\n"
        f"export PATH={shlex.quote(os.environ['PATH'])}\n"
        f"{thread_limit(str(threads_for(runner, len(stale))))}\n"
        f'exec {shlex.join([sys.executable, __file__])} --job "$1" {shlex.join(sys.argv[1:])}\n',
        errors="surrogateescape",
    )
    with plain_name(step.log_dir) as folder:
        log, script = f"{folder}/{step.name}", f"{folder}/state/{step.name}.sh"
        array = [f"JOB={stale[0]}:{stale[-1]}", f"{log}.JOB.log", "bash", script, "JOB"]
        with child(runner + (array if step.nj else [f"{log}.log", "bash", script, "1"])) as process:
            status = process.wait()

    stamps = set((step.log_dir / "state").iterdir())  # listing also refreshes an NFS client's view
    failed = [jobs[number] for number in stale if jobs[number].stamp not in stamps]
    for job in failed[:LOGS_SHOWN]:
        ending = tail(job.log, LOG_LINES_SHOWN) or "(empty: the job never began)"
        print(f"--- {job.log} ---\n{ending}", file=sys.stderr)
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
    submit(step)


if __name__ == "__main__":
    with clean_exits():
        main()
