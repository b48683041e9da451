#!/usr/bin/env python3
"""Runs jobs on this machine, as Kaldi's run.pl does, but never more than the cores allow.

    local.py --num-threads 2 JOB=1:4 exp/log/hello.JOB.log echo job JOB

Without --num-threads the jobs share the cores. With --gpu they take turns, unless --max-jobs-run
says otherwise. Options for a queue, such as --mem, have no effect.
"""

import sys
import time
from contextlib import ExitStack
from subprocess import STDOUT, Popen

from jobs import Jobs
from processes import child, clean_exits, cores


def main() -> None:
    jobs = Jobs.parse(sys.argv[1:])
    numbers, most = jobs.picked(), jobs.options.count("--max-jobs-run")
    if jobs.options.last("--gpu") not in (None, "0"):
        most = most or 1
    at_once = max(min(most or cores(), len(numbers)), 1)
    threads = jobs.options.count("--num-threads") or max(cores() // at_once, 1)
    slots = most or max(cores() // threads, 1)
    jobs.clear_logs(numbers)
    with ExitStack() as stack:
        started: dict[int, Popen[bytes]] = {}
        for number in numbers:
            while sum(process.poll() is None for process in started.values()) >= slots:
                time.sleep(0.01)
            command = ["bash", "-c", jobs.script(str(number), str(threads))]
            with jobs.log(number).open("ab") as log:
                started[number] = stack.enter_context(child(command, stdout=log, stderr=STDOUT))
        jobs.exit({number: process.wait() == 0 for number, process in started.items()})


if __name__ == "__main__":
    with clean_exits():
        main()
