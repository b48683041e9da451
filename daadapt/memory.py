"""Refusing a job at once if it cannot fit in the memory that this process may use."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from daadapt.errors import DaadaptError

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def require_memory(size: int, job: str, remedy: str) -> None:
    """Fails if `job`, which needs `size` bytes, is larger than any limit."""
    limit, source = min(_limits())
    if size > limit:
        raise DaadaptError(
            f"{job} needs {size / 1e9:,.1f} GB of memory, but {source} is {limit / 1e9:,.1f} GB; "
            f"give the job more, or {remedy}"
        )


def _limits() -> Iterator[tuple[int, str]]:
    yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "the machine's memory"
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space != resource.RLIM_INFINITY:
        yield address_space, "the limit of `ulimit -v`"
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        # Version 2 lists no controllers. Slurm sets the limit on an ancestor of the task's group.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            file = CGROUP_ROOT / controllers / folder.relative_to("/") / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                yield int(text), "the limit of this job or container"
