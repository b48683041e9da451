"""Whatever stops a verb, its output is the old file or a whole new one."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from daadapt.io.vectors import Vectors, write_vectors
from tests.shell import shell, wait_for

DAADAPT = [sys.executable, "-m", "daadapt"]
OLD = b"old [ 1 2 3 ]\n"


@pytest.fixture(autouse=True)
def vectors(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    vectors = Vectors([f"u{i}" for i in range(9000)], rng.standard_normal((9000, 40), np.float32))
    write_vectors("ark,scp:in.ark,in.scp", [vectors])


@pytest.mark.parametrize("output", ["out.ark", "out.h5", "ark,scp:out.ark,out.scp"])
def test_a_file_size_limit(output):
    name = "out.h5" if output == "out.h5" else "out.ark"
    Path(name).write_bytes(OLD)
    done = subprocess.run(
        [*DAADAPT, "convert", "in.ark", output],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert (done.returncode, done.stderr) == (1, f"Error: cannot write {name}: File too large\n")
    assert Path(name).read_bytes() == OLD
    assert set(os.listdir()) == {"in.ark", "in.scp", name}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's /dev/full")
@pytest.mark.parametrize("output", ["/dev/full", "--format=hdf5 /dev/full", "ark,scp:a,/dev/full"])
def test_a_full_disk(fails, output):
    assert "cannot write /dev/full: No space left" in fails("convert", "in.ark", *output.split())
    assert set(os.listdir()) == {"in.ark", "in.scp"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_in_the_middle_of_writing(number):
    Path("out.ark").write_bytes(OLD)
    os.mkfifo("never")
    with open("in.scp", "a") as index:  # reading stalls at this line
        index.write("last never\n")
    with subprocess.Popen([*DAADAPT, "convert", "in.scp", "out.ark"]) as process:
        try:
            wait_for(lambda: any(path.stat().st_size for path in Path().glob(".tmp-*")))
        finally:
            process.send_signal(number)
    assert process.returncode
    assert Path("out.ark").read_bytes() == OLD
    assert number == signal.SIGKILL or not list(Path().glob(".tmp-*"))


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("in.ark", "ark,t:./in.ark"),
        ("in.ark", "link"),
        ("in.scp", "ark,t,scp:in.ark,other.scp"),
        ("in.scp", "ark,scp:other.ark,in.scp"),
    ],
)
def test_an_output_never_replaces_an_input(fails, source, output):
    os.symlink("in.ark", "link")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "is also an input" in fails("convert", source, output)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "convert in.ark - >&-",
        "convert in.ark /dev/stdout >&-",
        "info in.ark >&-",
        "info in.ark >/dev/full",
        "--version >&-",
        "convert - out.ark <&-",
        "convert in.ark - | true",
    ],
)
def test_a_closed_stream_gives_one_message(command):
    _, stderr = shell(
        "bash", "-o", "pipefail", "-c", f'"$@" {command}', "-", *DAADAPT, succeeds=False
    )
    assert stderr.startswith("Error: ")
    assert stderr.count("\n") == 1
    assert set(os.listdir()) == {"in.ark", "in.scp"}


@pytest.mark.parametrize("arguments", ["convert in.ark -", "convert in.ark ark,t:-", "info in.ark"])
def test_unbuffered_standard_output_is_never_cut_in_silence(arguments):
    whole = subprocess.run([*DAADAPT, *arguments.split()], capture_output=True, check=True).stdout
    limit = len(whole) - 3
    with open("out", "wb") as file:
        done = subprocess.run(
            [*DAADAPT, *arguments.split()],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
    assert done.returncode == 1
    assert b"File too large" in done.stderr
