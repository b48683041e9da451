"""Prints run.sh's table of results: results.py DATA_DIR EXP_DIR SYSTEM..."""

import json
import sys
from pathlib import Path

from daadapt.evaluation.results import aligned
from daadapt.io.corpus import MARKER

# Each system's title, and the steps that make its model.
SYSTEMS = {
    "cosine": ("cosine", []),
    "cosine_centred": ("  centred", ["centre"]),
    "cosine_asnorm": ("  centred, with AS-norm", ["centre"]),
    "cosine_adapted": ("  adapted from cosine", ["adapt_cosine"]),
    "out_domain": ("out-of-domain", ["train_out_domain"]),
    "recentred": ("  with the new mean only", ["recentre"]),
    "interpolated": ("  clustered once and interpolated", ["cluster", "interpolate"]),
    "adapted": ("adapted (daadapt adapt)", ["adapt"]),
    "own": ("yours (--compare)", []),
    "in_domain": ("in-domain (true labels)", ["train_in_domain"]),
}


def table(data: Path, exp: Path, systems: list[str]) -> list[str]:
    results = {system: json.loads((exp / f"{system}.json").read_bytes()) for system in systems}
    eers = {system: result["eer_percent"] for system, result in results.items()}
    start = "out_domain" if "out_domain" in systems else "cosine"
    gap = eers[start] - eers.get("in_domain", eers[start])
    titles = {system: SYSTEMS[system][0] for system in systems}
    if start == "cosine":
        titles["adapted"] = "adapted from cosine"

    notes: list[str] = []
    rows = [["system", "EER %", "minDCF(0.01)", "minDCF(0.001)", "gap closed"]]
    for system, result in results.items():
        costs = [f"{result['min_dcf'][prior]:.3f}" for prior in ("0.01", "0.001")]
        has_share = gap > 0 and systems.index(system) >= systems.index(start)
        closed = f"{(eers[start] - eers[system]) / gap:z.0%}" if has_share else "-"
        own = warnings(exp / "log", system)
        notes += [text for text in own if text not in notes]
        marks = "".join(f" [{notes.index(text) + 1}]" for text in own)
        rows.append([titles[system] + marks, f"{eers[system]:.2f}", *costs, closed])

    if "in_domain" not in eers:
        about_gap = "There are no in-domain labels, so the gap is unknown."
    elif gap > 0:
        about_gap = f"The gap is the difference in EER between {titles[start]} and in-domain."
    else:
        about_gap = "Training on the in-domain labels does no better, so there is no gap to close."
    source = "SIMULATED data (random vectors, not speech) in " if (data / MARKER).exists() else ""
    lines = aligned(list(zip(*rows, strict=True)))
    footnotes = [f"[{number}] WARNING: {text}" for number, text in enumerate(notes, 1)]
    return [f"Results on {source}{data}", "", *lines, "", about_gap, *footnotes]


def warnings(log_dir: Path, system: str) -> list[str]:
    steps = ["extract_eval_join", *SYSTEMS[system][1], f"score_{system}", f"evaluate_{system}"]
    files = [file for step in steps if (file := log_dir / f"{step}.warnings").is_file()]
    return list(dict.fromkeys(line for file in files for line in file.read_text().splitlines()))


if __name__ == "__main__":
    print(*table(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]), sep="\n")
