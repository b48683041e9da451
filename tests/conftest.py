"""Fixtures for every test: running a verb, the public data, and Kaldi's programs."""

import os
import shutil
import subprocess
import threading
import zlib
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from daadapt.cli.main import main

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(autouse=True)
def threads(request, monkeypatch):
    """Half of the tests run daadapt's blocks on two threads and half on one, on any machine.

    A test's name picks its half, so a failure repeats. A worker starts no threads of its own.
    """
    count = 1 + zlib.crc32(request.node.name.encode()) % 2
    test_thread = threading.current_thread()
    monkeypatch.setattr(
        "daadapt.threads.thread_count",
        lambda: count if threading.current_thread() is test_thread else 1,
    )


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def run():
    """Runs a verb in this process, requires this exit status, and returns click's result."""

    def invoke(*arguments, stdin=None, status=0):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(main, words, stdin, catch_exceptions=False, prog_name="daadapt")
        assert result.exit_code == status, result.stderr
        return result

    return invoke


@pytest.fixture(scope="session")
def fails():
    """Runs a verb, requires a clean failure, and returns its one error message."""

    def invoke(*arguments, stdin=None):
        words = [str(argument) for argument in arguments]
        result = CliRunner().invoke(main, words, stdin, catch_exceptions=False, prog_name="daadapt")
        assert result.exit_code != 0, result.output
        assert result.stderr.count("Error: ") == 1, result.stderr
        return result.stderr.partition("Error: ")[2]

    return invoke


@pytest.fixture(scope="session")
def data():
    """The folder of real embeddings and third-party files, which is not in the repository."""
    folder = Path(os.environ.get("DAADAPT_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no test data at {folder}; set DAADAPT_DATA")
    return folder


@pytest.fixture(scope="session")
def kaldi():
    """Runs a shell command line of Kaldi's programs and returns its stdout."""
    if not shutil.which("ivector-compute-plda"):
        pytest.skip("Kaldi's programs are not on PATH")

    def shell(command, cwd=None):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], cwd=cwd, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return shell
