"""Runs a stage's script, such that it can import this folder's modules and packages.

Usage: launch.py SCRIPT ARGUMENT...
"""

import runpy
import sys

if __name__ == "__main__":
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
