"""Splits a trial list of any layout into consecutive parts, and joins their scores again.

trial_parts.py split TRIALS N FOLDER     writes FOLDER/trials.1 to trials.N, or one for each trial
trial_parts.py join SCORES PART...
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from daadapt.arrays import blocks
from daadapt.errors import DaadaptError
from daadapt.io.specifiers import create_table
from daadapt.io.streams import open_output
from daadapt.io.trials import read_trials

LINES_PER_WRITE = 2**16


def split(name: str, count: int, folder: Path) -> None:
    trials = read_trials(name)
    enrol_ids, test_ids = np.array(trials.enrol_ids, object), np.array(trials.test_ids, object)
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("trials.*"):
        old.unlink()
    count = min(count, len(trials))
    for number, rows in enumerate(np.array_split(np.arange(len(trials)), count), 1):
        with open_output(folder.absolute() / f"trials.{number}") as file:
            for block in blocks(len(rows), LINES_PER_WRITE):
                pairs = enrol_ids[trials.enrol[rows[block]]], test_ids[trials.test[rows[block]]]
                file.write("\n".join(map(" ".join, zip(*pairs, strict=True))).encode() + b"\n")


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
            case ["join", name, *parts]:
                join(name, parts)
            case _:
                sys.exit(__doc__)
    except (DaadaptError, OSError) as error:
        sys.exit(f"Error: {error}")
