import resource

import pytest

from daadapt import memory
from daadapt.errors import DaadaptError
from daadapt.memory import require_memory


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/task", "job/memory.max"),
        ("4:memory:/job/task", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch, line, file):
    (tmp_path / file).with_name("task").mkdir(parents=True)
    (tmp_path / file).write_text("500000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{line}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    require_memory(400_000_000, "it", "do less")
    with pytest.raises(DaadaptError, match=r"needs 0.6 GB .* container is 0.5 GB; .* do less"):
        require_memory(600_000_000, "it", "do less")


def test_the_address_space_limit_counts(monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (300_000_000, resource.RLIM_INFINITY))
    with pytest.raises(DaadaptError, match="ulimit -v"):
        require_memory(400_000_000, "it", "do less")
