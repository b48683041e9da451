"""Running the recipes' scripts as a user does."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECIPES = ROOT / "recipes"
LOCAL, SLURM, STEP = (RECIPES / "utils" / name for name in ("local.py", "slurm.py", "step.py"))
# A folder name that breaks any script which lets a shell, or Kaldi's JOB substitution, see it.
AWKWARD = """my JOB's "50%" $(touch hacked) *;&é"""


def start(*command, cwd=None, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, "PATH": path, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, succeeds=True):
    """The process's stdout and stderr, once it has ended in the expected way."""
    stdout, stderr = process.communicate(timeout=240)
    assert (process.returncode == 0) == succeeds, stderr
    assert "Traceback" not in stderr
    return stdout, stderr


def shell(*command, succeeds=True, **options):
    return finish(start(*command, **options), succeeds)


def wait_for(condition):
    """The first true value of `condition()`."""
    for _ in range(1200):
        if value := condition():
            return value
        time.sleep(0.05)
    raise AssertionError("the condition never held")


def steps_run(stderr):
    return [line.partition(":")[0] for line in stderr.splitlines() if ": running" in line]


def is_alive(pid):
    return shell("bash", "-c", f"ps -o stat= -p {pid} || true")[0].strip()[:1] not in ("", "Z")
