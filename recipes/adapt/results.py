"""Prints run.sh's table of results: results.py DATA_DIR EXP_DIR SYSTEM..."""

import json
import sys
from pathlib import Path

from daadapt.evaluation.report import aligned
from daadapt.io.corpus import MARKER

TITLES = {
    "out_domain": "out-of-domain",
    "recentred": "  with the new mean only",
    "interpolated": "  clustered once and interpolated",
    "adapted": "adapted (daadapt adapt)",
    "in_domain": "in-domain (true labels)",
}


def table(data: Path, exp: Path, systems: list[str]) -> list[str]:
    results = {system: json.loads((exp / f"{system}.json").read_bytes()) for system in systems}
    eers = {system: result["eer_percent"] for system, result in results.items()}
    gap = eers["out_domain"] - eers.get("in_domain", eers["out_domain"])
    rows = [["system", "EER %", "minDCF(0.01)", "minDCF(0.001)", "gap closed"]]
    for system, result in results.items():
        costs = [f"{result['min_dcf'][prior]:.3f}" for prior in ("0.01", "0.001")]
        closed = f"{(eers['out_domain'] - eers[system]) / gap:.0%}" if gap > 0 else "-"
        rows.append([TITLES[system], f"{eers[system]:.2f}", *costs, closed])

    if "in_domain" not in eers:
        note = "There are no in-domain labels, so the gap is unknown."
    elif gap > 0:
        note = "The gap is the difference in EER between the first row and the last."
    else:
        note = "Training on the in-domain labels does no better, so there is no gap to close."
    source = "SIMULATED data (random vectors, not speech) in " if (data / MARKER).exists() else ""
    lines = aligned(list(zip(*rows, strict=True)))
    return [f"Results on {source}{data}", "", *lines, "", note]


if __name__ == "__main__":
    print(*table(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]), sep="\n")
