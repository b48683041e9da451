"""Jobs that people write a few lines of numpy for, beside those lines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from daadapt.io.vectors import read_vectors
from recipes.benchmark.agreement import close, same_scores
from recipes.benchmark.inputs import Size, corpus, first_vectors, in_domain, made, model
from recipes.benchmark.measure import Row, script, timed

CONTESTANT = script("plain_contestants")
COHORT, COHORT_TOP = 2000, 300
MOST_SLOWLY_READ = 10_000  # vectors in a CSV file or a folder


def cosine(size: Size) -> Iterator[Row]:
    vectors, key = f"{corpus(size)}/eval/vectors.ark", f"{corpus(size)}/eval/trials"
    cohort, count = first_vectors(in_domain(size), COHORT), size.of(416_119)
    s_norm = f"--cohort={cohort} --cohort-top={COHORT_TOP}"
    for job, our_options, their_options in [
        (f"`score-matrix cosine`, {count:,} trials", "", ""),
        ("the same with AS-norm", s_norm, f"{cohort} {COHORT_TOP}"),
    ]:
        loop = timed(f"{CONTESTANT} cosine_loop {vectors} {key} theirs {their_options}")
        ours = timed(f"daadapt score-matrix {our_options} cosine {vectors} {vectors} {key} ours")
        same_scores("ours", "theirs")
        target = 2 if size.name == "small" else 10
        yield Row(job, ours, "a numpy loop", loop, target)
        if not our_options:
            called = timed(f"{CONTESTANT} scikit_learn_loop {vectors} {count}", call_alone=True)
            peer = "WeSpeaker's loop, extrapolated"
            yield Row(job, ours, peer, called, 10)


def transform(size: Size) -> Iterator[Row]:
    files = f"{model(size, 'kaldi')} {in_domain(size)}"
    plain = timed(f"{CONTESTANT} transform {files} theirs")
    ours = timed(f"daadapt transform --side=enrol {files} ours")
    close("vectors", read_vectors("ours").values, read_vectors("theirs").values, 1e-4)
    yield Row("`transform`", ours, "numpy", plain, 1)


def readers(size: Size) -> Iterator[Row]:
    whole, few = in_domain(size), first_vectors(in_domain(size), MOST_SLOWLY_READ)
    folder, data = Path(f"{size.name}.singles"), read_vectors(few)
    folder.mkdir(exist_ok=True)
    for name, vector in zip(data.ids, data.values, strict=True):
        np.save(folder / f"{name}.npy", vector)

    def converted(source: str, suffix: str) -> str:
        return made(f"{size.name}.{suffix}", f"convert {source} {size.name}.{suffix}")

    for form, path in {
        ".npy": converted(whole, "npy"),
        ".npz": converted(whole, "npz"),
        f"{len(data):,} rows of CSV": converted(few, "csv"),
        f"{len(data):,} .npy files": str(folder),
    }.items():
        yield _calls(f"`read_vectors`, {form}", f"read {path}")


def calls(size: Size) -> Iterator[Row]:
    side = min(size.matrix_side, 10_000)
    vectors, count = first_vectors(in_domain(size), side), size.of(41_612)
    np.save("rows.npy", np.random.default_rng(0).integers(side, size=(2, count)))
    for call, extent in ("score", f"{side:,} x {side:,}"), ("score_trials", f"{count:,}"):
        yield _calls(f"`Backend.{call}`, cosine, {extent}", f"call {call} {vectors} rows.npy")


def _calls(job: str, arguments: str) -> Row:
    plain = timed(f"{CONTESTANT} numpy_{arguments}", call_alone=True)
    ours = timed(f"{CONTESTANT} our_{arguments}", call_alone=True)
    close("values", np.load("ours.npy"), np.load("theirs.npy"), 1e-6)
    return Row(job, ours, "numpy", plain, 1)


COMPARISONS = cosine, transform, readers, calls
