"""Runs a command, and writes its seconds and peak memory to a file as JSON.

It is a process of its own because a child's peak memory starts from that of whoever launched it.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def clock() -> Iterator[None]:
    """Prints the seconds that a contestant's library call takes."""
    start = time.perf_counter()
    yield
    print(time.perf_counter() - start)


if __name__ == "__main__":
    report, *command = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - start
    with open(report, "w") as file:
        json.dump([seconds, usage.ru_maxrss / 1024], file)
    sys.exit(bool(status))
