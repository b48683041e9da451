"""Four gigabytes of nonsense, in a small gzip file, are refused before much of it is read."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from daadapt.errors import DaadaptError
from daadapt.io.vectors import read_vectors
from tests.folders import in_tmp_path  # noqa: F401

BOMBS = {
    "one word": (b"", b"a"),
    "zeros": (b"", b"\0"),
    "spaces": (b"", b" "),
    "blank lines": (b"", b"\n"),
    "words": (b"", b"some words\n"),
    "one row": (b"a ", b"0.5 "),
    "wide rows": (b"", b"a" + b" 1" * 500_000 + b"\n"),
    "equal rows": (b"", b"a 0.5 1.5\n"),
    "a long key": (b"a [ 1 ]\n", b"a"),
    "an archive and blanks": (b"a [ 1 ]\n", b"\n"),
    "an open vector": (b"a [ ", b"0.5 "),
    "an open matrix": (b"a [\n", b"nonsense " * 100 + b"\n"),
    "a long binary vector": (b"a \0BFV \4\0\0\0\x40", b"a"),
    "a binary matrix": (b"a \0BFM \4\0\0\x10\0\4\0\4\0\0", b"a"),
}
CAPPED = """
import resource, sys
from daadapt.errors import DaadaptError
from daadapt.io.vectors import read_vectors
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for name in sys.argv[1:]:
    try:
        read_vectors(name)
    except DaadaptError as error:
        print(error)
"""


def test_bombs_are_refused_under_a_cap_on_memory_and_time(monkeypatch):
    for name, (start, filling) in BOMBS.items():
        megabyte = gzip.compress(filling * (2**20 // len(filling)))
        Path(f"{name}.gz").write_bytes(gzip.compress(start) + megabyte * 4096)
    names = [f"{name}.gz" for name in BOMBS]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each of BLAS's threads reserves memory
    done = subprocess.run([sys.executable, "-c", CAPPED, *names], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for name, message in zip(names, done.stdout.splitlines(), strict=True):
        assert message.startswith(name)
        assert len(message) < 500


@pytest.mark.parametrize("line", ["{} [ 1 2 ]\n", "{} v.ark:2\n", "{},1.5,2.5\n"])
def test_an_id_may_have_1024_bytes(line):
    Path("v.ark").write_text("a [ 1 2 ]\n")
    Path("v").write_text(line.format("é" * 512))
    assert read_vectors("v").ids == ["é" * 512]
    Path("v").write_text(line.format("b" * 1025))
    with pytest.raises(DaadaptError, match="1024 bytes"):
        read_vectors("v")
