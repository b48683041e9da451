#!/usr/bin/env python3
"""Runs jobs on this machine, as Kaldi's run.pl does, but never more than the cores allow.

    local.py --num-threads 2 JOB=1:4 exp/log/hello.JOB.log echo job JOB

Without --num-threads the jobs share the cores. Options for a queue, such as --mem, have no effect.
"""

import sys
import time
from contextlib import ExitStack
from subprocess import STDOUT, Popen

from jobs import Jobs, child, clean_exits, cores


def main() -> None:
    jobs = Jobs.parse(sys.argv[1:])
    most = min(jobs.count("--max-jobs-run") or cores(), len(jobs.numbers))
    threads = jobs.count("--num-threads") or max(cores() // most, 1)
    slots = jobs.count("--max-jobs-run") or max(cores() // threads, 1)
    jobs.clear_logs()
    with ExitStack() as stack:
        started: dict[int, Popen[bytes]] = {}
        for number in jobs.numbers:
            while sum(process.poll() is None for process in started.values()) >= slots:
                time.sleep(0.01)
            command = ["bash", "-c", jobs.script(str(number), str(threads))]
            with jobs.log(number).open("ab") as log:
                started[number] = stack.enter_context(child(command, stdout=log, stderr=STDOUT))
        jobs.exit([number for number, process in started.items() if process.wait()])


if __name__ == "__main__":
    with clean_exits():
        main()
