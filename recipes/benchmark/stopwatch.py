"""Runs a command, and writes its exit status, seconds and peak memory to a file as JSON.

It is a process of its own because a child's peak memory starts from that of whoever launched it.
"""

import json
import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(report, "w") as file:
        json.dump([status, seconds, usage.ru_maxrss / 1024], file)
