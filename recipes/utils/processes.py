"""What the runners and step.py share about child processes, threads and shared file systems."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

# A signal that the caller ignores, as nohup does, stays ignored.
STOP_SIGNALS = [
    number
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    if signal.getsignal(number) != signal.SIG_IGN
]
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
SLURM_CORES = "${SLURM_CPUS_PER_TASK-1}"  # what Slurm gave the job in which this is expanded
NFS_CACHE_SECONDS = 60  # the default of the mount options acregmax and acdirmax


def thread_limit(threads: str) -> str:
    """The shell command that holds numerical libraries to this many threads."""
    return "export " + " ".join(f"{name}={threads}" for name in THREAD_VARIABLES)


def cores() -> int:
    """How many threads this process and its children may use between them."""
    present = os.process_cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(present, int(allowed) or present) if allowed.isdecimal() else present


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Whether `condition` came to hold in time. Asking ever more rarely spares the servers."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited >= seconds:
            return False
        time.sleep(min(0.25 + waited / 10, 30))
    return True


def wait_for_files(are_there: Callable[[], bool], folder: Path) -> None:
    """Gives the files that another machine wrote in `folder` time to show on this one."""
    seconds = os.environ.get("DAADAPT_FILE_WAIT") or str(NFS_CACHE_SECONDS)
    if not seconds.isdecimal():
        fail(f"DAADAPT_FILE_WAIT must be a whole number of seconds, not {seconds!r}")

    def look() -> bool:
        os.listdir(folder)  # refreshes an NFS client's view
        return are_there()

    wait_until(look, int(seconds))


def tail(log: Path, lines: int) -> str:
    if not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2**14, 0))
        return "\n".join(file.read().decode(errors="replace").splitlines()[-lines:])


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def fail(message: str) -> NoReturn:
    sys.exit(f"{Path(sys.argv[0]).name}: {message}")


@contextmanager
def clean_exits() -> Iterator[None]:
    """Signals unwind the stack, so that children are stopped; a system error is one line."""

    def unwind(received: int, _: object) -> None:
        # Ctrl-C comes from the terminal and again from the parent; let the clean-up finish.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        sys.exit(128 + received)

    for number in STOP_SIGNALS:
        signal.signal(number, unwind)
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
