"""Runs a stage's script, such that it can import the modules of this folder and of steps/.

Usage: launch.py SCRIPT ARGUMENT...
"""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parents[2] / "steps"))
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
