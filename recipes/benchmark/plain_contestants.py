"""The plain numpy way to do some of our jobs, and our library calls for the same ones.

Each is run as a process: its arguments are a function's name and its own. Those that time a call
print its seconds, and save what it gave.
"""

import sys
import time
from pathlib import Path

import numpy as np

from daadapt.arrays import Floats
from daadapt.io.vectors import Vectors, read_vectors, write_vectors
from recipes.benchmark.stopwatch import clock

SAMPLED_TRIALS = 2000
CHECKED_ROWS = 1000


def cosine_loop(vectors: str, trials: str, output: str, cohort: str = "", top: str = "") -> None:
    """One cosine a line, and with a cohort adaptive S-norm: WeSpeaker's formulas in bare numpy."""
    data = read_vectors(vectors)
    row_of = {name: row for row, name in enumerate(data.ids)}
    if cohort:
        highest = np.sort(_unit(data.values) @ _unit(read_vectors(cohort).values).T)[:, -int(top) :]
        means, spreads = highest.mean(axis=1), highest.std(axis=1)
    with open(trials) as lines, open(output, "w") as scores:
        for enrol, test, *_ in map(str.split, lines):
            rows = row_of[enrol], row_of[test]
            first, second = data.values[rows[0]], data.values[rows[1]]
            score = first @ second / (np.linalg.norm(first) * np.linalg.norm(second))
            if cohort:
                score = sum((score - means[row]) / spreads[row] for row in rows) / 2
            scores.write(f"{enrol} {test} {score:.6f}\n")


def scikit_learn_loop(vectors: str, count: str) -> None:
    """Extrapolates to so many trials the call that WeSpeaker's score.py makes for each."""
    from sklearn.metrics.pairwise import cosine_similarity

    values, start = read_vectors(vectors).values[:, None], time.perf_counter()
    for trial in range(SAMPLED_TRIALS):
        cosine_similarity(values[trial % 64], values[trial % 63])
    print((time.perf_counter() - start) / SAMPLED_TRIALS * int(count))


def transform(model: str, vectors: str, output: str) -> None:
    """The enrolment side of a PLDA, without any preprocessing, from Kaldi's diagonal form."""
    from daadapt.io.models import read_model

    plda, data = read_model(model)[0].plda, read_vectors(vectors)
    projected, psi = (data.values - plda.mean) @ plda.transform.T, plda.psi
    projected *= np.sqrt(len(psi) / (projected**2 @ (1 / (psi + 1))))[:, None]
    u = projected * np.sqrt(psi / (2 * psi + 1))
    q = projected**2 @ (-0.5 * psi**2 / ((psi + 1) * (2 * psi + 1)))
    q += np.sum(np.log1p(psi) - 0.5 * np.log1p(2 * psi)) / 2
    values = np.column_stack([u, q, np.ones_like(q)]).astype(np.float32)
    write_vectors(output, [Vectors(data.ids, values)])


def numpy_read(name: str) -> None:
    path = Path(name)
    with clock():
        if path.is_dir():
            files = sorted(path.glob("*.npy"))
            ids, values = [file.stem for file in files], np.stack(list(map(np.load, files)))
        elif path.suffix == ".npy":
            ids, values = path.with_suffix(".ids").read_text().split(), np.load(path)
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                ids, values = arrays["ids"].tolist(), arrays["vectors"]
        else:
            table = np.loadtxt(path, object, delimiter=",", skiprows=1)
            ids, values = table[:, 0].tolist(), table[:, 1:].astype(np.float32)
    np.save("theirs.npy", values[np.argsort(ids)[:CHECKED_ROWS]])


def our_read(name: str) -> None:
    with clock():
        data = read_vectors(name)
    np.save("ours.npy", data.values[np.argsort(data.ids)[:CHECKED_ROWS]])


def numpy_call(call: str, vectors: str, trials: str) -> None:
    values, (enrol, test) = read_vectors(vectors).values, np.load(trials)
    with clock():
        unit = _unit(values.astype(np.float64))
        scores = unit @ unit.copy().T if call == "score" else np.vecdot(unit[enrol], unit[test])
    np.save("theirs.npy", scores[:CHECKED_ROWS])


def our_call(call: str, vectors: str, trials: str) -> None:
    from daadapt import Backend

    values, rows = read_vectors(vectors).values, () if call == "score" else np.load(trials)
    with clock():
        scores = getattr(Backend.cosine(), call)(values, values[:], *rows)
    np.save("ours.npy", scores[:CHECKED_ROWS])


def _unit(values: Floats) -> Floats:
    unit: Floats = values / np.linalg.norm(values, axis=1, keepdims=True)
    return unit


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
