#!/usr/bin/env python3
"""Runs jobs as Slurm arrays and waits for them, with the arguments of Kaldi's slurm.pl.

    slurm.py --mem 2G --num-threads 2 --partition cpu JOB=1:4 exp/log/hello.JOB.log echo job JOB

--mem (for each CPU), --num-threads, --gpu, --max-jobs-run and --config are Kaldi's; other options
go to sbatch. A requeued job is waited for, and no job outlives this program.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from math import inf
from pathlib import Path

from jobs import Jobs
from processes import SLURM_CORES, clean_exits, fail, say, wait_for_files, wait_until
from sbatch_options import sbatch_options

# A job in any other state may still run. A requeued one goes from COMPLETING back to PENDING.
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "PREEMPTED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY"}
ENDED |= {"BOOT_FAIL", "NODE_FAIL", "REVOKED"}
DEFAULT_MAX_ARRAY_SIZE = 1001
SECONDS_TO_DIE = 60  # twice the default KillWait


class Submission:
    """One array, or one plain job, under a name of its own."""

    def __init__(self, title: str) -> None:
        self.name = re.sub(r"\W", "_", title) + f"-{os.urandom(6).hex()}"
        self.states: dict[int, str] = {}  # by index, for those that were seen to end
        self._last_error = ""

    def run(self, options: list[str], script: str) -> None:
        with self._cancelled_unless_finished() as lifeline:
            command = ["sbatch", *options, "--quiet", f"--job-name={self.name}"]
            if subprocess.run(command, input=os.fsencode(script), pass_fds=[lifeline]).returncode:
                fail("sbatch failed")
            wait_until(self._has_ended, inf)

    def _has_ended(self) -> bool:
        query = ["squeue", "--all", "--array", "--states=all", "--noheader", "--format=%K|%T"]
        answer = subprocess.run([*query, f"--name={self.name}"], capture_output=True, text=True)
        if answer.returncode:  # the jobs run on while the controller is down
            if answer.stderr != self._last_error:
                say(f"{answer.stderr.strip()}; still waiting for {self.name}")
            self._last_error = answer.stderr
            return False
        rows = re.findall(r"^(.*)\|(\w+)$", answer.stdout, re.MULTILINE)
        for index, state in rows:
            if state in ENDED and (index.isdecimal() or index == "N/A"):
                self.states[int(index) if index.isdecimal() else 0] = state
        return all(state in ENDED for _, state in rows)

    @contextmanager
    def _cancelled_unless_finished(self) -> Iterator[int]:
        """A guard runs scancel when a pipe closes unused, which even `kill -9` brings about.

        sbatch holds the pipe too, so a submission that is under way is not missed.
        """
        guard = subprocess.Popen(
            ["bash", "-c", 'read -r || exec scancel --name="$0"', self.name],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        assert guard.stdin
        try:
            yield guard.stdin.fileno()
        except BaseException:
            guard.communicate()
            wait_until(self._has_ended, SECONDS_TO_DIE)  # so that a rerun cannot race the jobs
            raise
        guard.communicate(b"finished\n")


def array_limit() -> int:
    """How many indices, from 0, an array may use; 0 where arrays are turned off."""
    config = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True).stdout
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks) *= *(\d+)", config, re.IGNORECASE)
    return min(map(int, limits), default=DEFAULT_MAX_ARRAY_SIZE)


def run_array(jobs: Jobs, options: list[str], numbers: list[int], base: int | None) -> list[str]:
    """Runs job `base` + i as index i or, with no `base`, one plain job. Returns their states."""
    indices = [0] if base is None else [number - base for number in numbers]
    job = str(numbers[0])
    if base is not None:
        is_range = indices[-1] - indices[0] + 1 == len(indices)
        array = f"{indices[0]}-{indices[-1]}" if is_range else ",".join(map(str, indices))
        most = jobs.options.count("--max-jobs-run")
        options = [*options, f"--array={array}%{most}" if most else f"--array={array}"]
        job = f"$(({base} + SLURM_ARRAY_TASK_ID))"

    first_log = jobs.log(numbers[0]).absolute()
    title = jobs.options.last("--job-name") or jobs.options.last("-J")
    submission = Submission(title or first_log.name.partition(".")[0])
    # Slurm writes the logs, so that its own messages (cancelled, out of memory) are there too.
    # It knows a job only by its index, so each index gets a link to its log.
    with tempfile.TemporaryDirectory(prefix=".slurm-", dir=first_log.parent) as links:
        if "\\" in links:
            fail(f"Slurm cannot write to {first_log}; use a path without a backslash")
        for index, number in zip(indices, numbers, strict=True):
            Path(links, str(index)).symlink_to(jobs.log(number).absolute())
        log = links.replace("%", "%%") + ("/0" if base is None else "/%a")
        submission.run(
            [*options, "--open-mode=append", f"--output={log}", f"--error={log}"],
            jobs.script(job, str(jobs.options.count("--num-threads") or SLURM_CORES)),
        )
    return [submission.states.get(index, "") for index in indices]


def set_environment(options: list[str]) -> None:
    """Has squeue, scancel and scontrol see the jobs, whatever the user's filters and cluster."""
    for name in [name for name in os.environ if name.startswith(("SQUEUE_", "SCANCEL_"))]:
        del os.environ[name]
    clusters = re.findall(r"(?:^| )(?:-M ?|--clusters?[= ])(\S+)", " ".join(options))
    if cluster := clusters[-1] if clusters else os.environ.get("SBATCH_CLUSTERS"):
        os.environ["SLURM_CLUSTERS"] = cluster


def main() -> None:
    jobs = Jobs.parse(sys.argv[1:])
    numbers, options = jobs.picked(), sbatch_options(jobs.options)
    if not shutil.which("sbatch"):
        fail("sbatch is not on PATH; run this on a machine that can submit to Slurm")
    set_environment(options)
    limit = array_limit() if jobs.variable else 0
    jobs.clear_logs(numbers)
    states: dict[int, str] = {}
    # One array after another, so that --max-jobs-run and the site's limit on queued jobs hold.
    for block, members in groupby(numbers, lambda number: number // max(limit, 1)):
        part = list(members)
        ended = run_array(jobs, options, part, block * limit if limit else None)
        states.update(zip(part, ended, strict=True))

    # Slurm forgets an ended job after a while, so its log has the last word.
    hopeful = [number for number in numbers if states[number] in ("COMPLETED", "")]
    wait_for_files(
        lambda: all(jobs.status(number) == 0 for number in hopeful),
        jobs.log(jobs.numbers[0]).parent,
    )
    jobs.exit(dict.fromkeys({*numbers} - {*hopeful}, False))


if __name__ == "__main__":
    with clean_exits():
        main()
