"""Labelling a large pool: `adapt`, from a model and from `cosine`, beside faiss and Leiden."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.labels import read_two_labellings
from recipes.benchmark.inputs import made, simulated
from recipes.benchmark.measure import CONTESTANT, Timing, output_of, timed

METHODS = "leiden", "from_model", "from_cosine"
HEADINGS = "pool", "method", "time", "memory", "ratio", "adjusted Rand", "EER %"
RESOLUTIONS = "0.02", "0.04", "0.08"


def rows(count: int, methods: Collection[str]) -> Iterator[tuple[str, ...]]:
    options = f"--scale=0.3 --dim=192 --out-domain-vectors=33000 --in-domain-vectors={count}"
    folder, peer = simulated(f"pool-{count}", options), None

    def row(method: str, timing: Timing, labels: str, eer: str = "") -> tuple[str, ...]:
        ratio = f"{peer.seconds / timing.seconds:.1f}" if peer and timing is not peer else ""
        cost = f"{timing.seconds:,.0f} s", f"{timing.megabytes:,.0f} MB"
        return f"{count:,}", method, *cost, ratio, f"{_rand(folder, labels):.3f}", eer

    if "leiden" in methods:
        peer, labels = _best_leiden(folder)
        yield row("faiss + Leiden", peer, labels)
    training = f"{folder}/out_domain/utt2spk {folder}/out_domain/vectors.ark"
    model = made(f"{folder}.h5", f"train-plda {training} {folder}.h5")
    for name, method, start in [
        ("from_model", "`adapt` from a model", model),
        ("from_cosine", "`adapt cosine`", "cosine"),
    ]:
        if name in methods:
            files = f"{start} {folder}/in_domain/vectors.ark adapted.h5"
            ours = timed(f"daadapt adapt --write-labels=adapted.labels {files}")
            yield row(method, ours, "adapted.labels", f"{_eer(folder, 'adapted.h5'):.2f}")


def _best_leiden(folder: str) -> tuple[Timing, str]:
    """The labels of the resolution that is best by the truth, and the time of that one alone."""
    whole = timed(f"{CONTESTANT} leiden {folder}/in_domain/vectors.ark {' '.join(RESOLUTIONS)}")
    added = dict(zip(RESOLUTIONS, map(float, whole.output.split()), strict=True))
    best = max(RESOLUTIONS, key=lambda resolution: _rand(folder, f"leiden.{resolution}"))
    seconds = whole.seconds - sum(added.values()) + added[best]
    return replace(whole, seconds=seconds), f"leiden.{best}"


def _rand(folder: str, labels: str) -> float:
    return adjusted_rand(*read_two_labellings(f"{folder}/in_domain/utt2spk", labels))


def _eer(folder: str, model: str) -> float:
    vectors, key = f"{folder}/eval/vectors.ark", f"{folder}/eval/trials"
    output_of(f"daadapt score-matrix {model} {vectors} {vectors} {key} adapted.scores")
    metrics = json.loads(output_of(f"daadapt evaluate --json adapted.scores {key}"))
    return float(metrics["eer_percent"])
