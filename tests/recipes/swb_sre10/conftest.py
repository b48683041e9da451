import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

RECIPE = Path(__file__).resolve().parents[3] / "recipes" / "swb_sre10"


def _execute(command, succeeds, **settings):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, **settings
    )
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="session")
def recipe():
    """Runs run.sh with coarse sweeps. The result's `ran` has the steps that were not up to date."""

    def execute(*arguments, succeeds=True, **settings):
        command = [RECIPE / "run.sh", "--config", RECIPE / "conf" / "quick.conf", *arguments]
        done = _execute(command, succeeds, **settings)
        done.ran = re.findall(r"^(\S+): running", done.stderr, re.MULTILINE)
        return done

    return execute


@pytest.fixture(scope="session")
def local():
    """Runs a script of local/ and returns the finished process."""

    def execute(script, *arguments, succeeds=True):
        folder = RECIPE / "local"
        launcher = [folder / "launch.py"] if "/" in script else []
        return _execute([sys.executable, *launcher, folder / script, *arguments], succeeds)

    return execute


@pytest.fixture(scope="session")
def table():
    """Reads one of a finished run's tables."""

    def read(exp, name):
        with (exp / "report" / f"{name}.tsv").open(newline="") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    return read
