"""Splits a trial list of any layout into consecutive parts, and joins their scores again.

trial_parts.py split TRIALS N FOLDER     writes FOLDER/trials.1 to trials.N, or one for each trial
trial_parts.py check SCORES PART...      fails if SCORES holds trials, which `join` would replace
trial_parts.py join SCORES PART...
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from daadapt.errors import DaadaptError
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.specifiers import create_table
from daadapt.io.trials import read_trials, write_trial_list


def split(name: str, count: int, folder: Path) -> None:
    trials = read_trials(name)
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("trials.*"):
        old.unlink()
    count = min(count, len(trials))
    for number, rows in enumerate(np.array_split(np.arange(len(trials)), count), 1):
        write_trial_list(folder.absolute() / f"trials.{number}", trials.pairs(rows))


def check(name: str, parts: list[str]) -> None:
    check_outputs((name, Output.SCORES))


def join(name: str, parts: list[str]) -> None:
    with create_table(name) as output:
        for part in parts:
            with open(part, "rb") as scores:
                shutil.copyfileobj(scores, output)


if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["split", name, count, folder]:
                split(name, int(count), Path(folder))
            case ["check", name, *parts]:
                check(name, parts)
            case ["join", name, *parts]:
                join(name, parts)
            case _:
                sys.exit(__doc__)
    except (DaadaptError, OSError) as error:
        sys.exit(f"Error: {error}")
