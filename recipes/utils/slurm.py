#!/usr/bin/env python3
"""Runs jobs as one Slurm array and waits for them, with the arguments of Kaldi's slurm.pl.

    slurm.py --mem 4G --num-threads 2 --partition cpu JOB=1:4 exp/log/hello.JOB.log echo job JOB

--num-threads and --max-jobs-run are Kaldi's; every other option goes to sbatch with its value.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time

from jobs import Jobs, child, clean_exits, fail

SECONDS_BETWEEN_LOOKS = 0.25


def sbatch_command(jobs: Jobs, name: str) -> list[str]:
    array = f"{jobs.numbers[0]}-{jobs.numbers[-1]}"
    if most := jobs.count("--max-jobs-run"):
        array += f"%{most}"
    # Slurm writes the log, so its own messages (cancelled, out of memory) are there too.
    log = jobs.log_pattern.replace("%", "%%")
    if "\\" in log:
        fail(f"Slurm cannot write to {jobs.log_pattern}; use a path without a backslash")
    options = {
        "--cpus-per-task": str(jobs.count("--num-threads") or 1),
        **{k: v for k, v in jobs.options.items() if k not in ("--num-threads", "--max-jobs-run")},
        "--array": array,
        "--job-name": name,
        "--output": log.replace(jobs.variable, "%a") if jobs.variable else log,
    }
    words = [f"{k}={v}" if k.startswith("--") else k + v for k, v in options.items()]
    return ["sbatch", "--wait", "--quiet", "--open-mode=append", *words]


def main() -> None:
    jobs = Jobs.parse(sys.argv[1:])
    name = f"{jobs.log(jobs.numbers[0]).name.partition('.')[0]}-{os.urandom(4).hex()}"
    command = sbatch_command(jobs, name)
    jobs.clear_logs()
    with tempfile.TemporaryFile() as script:
        script.write(os.fsencode(jobs.script("$SLURM_ARRAY_TASK_ID", "$SLURM_CPUS_PER_TASK")))
        script.seek(0)
        unfinished = list(jobs.numbers)
        try:
            with child(command, stdin=script) as sbatch:
                # sbatch asks after its jobs ever more rarely, so the logs tell the end sooner.
                while unfinished and sbatch.poll() is None:
                    time.sleep(SECONDS_BETWEEN_LOOKS)
                    unfinished = [number for number in unfinished if jobs.status(number) is None]
        except SystemExit:
            subprocess.run(["scancel", f"--name={name}"], check=False)
            raise
    # The logs decide: sbatch can report success for a job that was cancelled before it began.
    jobs.exit([number for number in jobs.numbers if jobs.status(number) != 0])


if __name__ == "__main__":
    with clean_exits():
        main()
