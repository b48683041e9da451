"""Each verb beside its peers. A target that is not given here is twice the peer's speed."""

import json
import os
import shlex
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np

from daadapt.io.matrices import read_matrices
from recipes.benchmark import inputs, plain_comparisons
from recipes.benchmark.agreement import close, same_clusters, same_models, same_scores
from recipes.benchmark.inputs import Size, corpus, in_domain, made, model, simulated
from recipes.benchmark.measure import PYTHON, Row, Timing, script, timed

CONTESTANT = script("contestants")
MIN_DCF_SCRIPT = Path(os.environ.get("KALDI_ROOT", ""), "egs/sre08/v1/sid/compute_min_dcf.py")
MOST_FASTCLUSTER_VECTORS = 50_000  # 10 GB of distances
FASTCLUSTER = "blocked scoring + fastcluster"


def _target(size: Size, at_challenge_size: float) -> float:
    return at_challenge_size if size.name == "challenge" else 2


def start_up(size: Size) -> Iterator[Row]:
    if size.name == "small":
        bare = timed(f"{PYTHON} -c 'import click'")
        for command in "daadapt --help", "daadapt cluster-ahc --help":
            yield Row(f"`{command}`", timed(command), "`import click`", bare, 0.5)


def train(size: Size) -> Iterator[Row]:
    files = inputs.training_files(size)
    labels, vectors = files.split()
    kaldi = timed(f"ivector-compute-plda ark:{inputs.spk2utt(labels)} ark:{vectors} theirs")
    ours, job = (
        timed(f"daadapt train-plda --format=kaldi {files} ours"),
        "`train-plda --format kaldi`",
    )
    same_models("ours", "theirs")
    yield Row(job, ours, "Kaldi", kaldi, _target(size, 8))
    hyperion = timed(f"{CONTESTANT} hyperion_train {files} theirs", call_alone=True)
    # Hyperion starts EM elsewhere and re-estimates the mean, so ten passes end a little apart.
    same_models("ours", "theirs", 0.2)
    yield Row(job, ours, "Hyperion, call alone", hyperion, 2)
    yield Row("`train-plda`", timed(f"daadapt train-plda {files} ours"), "Kaldi", kaldi, 2)


def trials(size: Size) -> Iterator[Row]:
    count, plda = size.of(416_119), model(size, "kaldi")

    def compare(folder: str, name: str, forms: dict[str, str]) -> Iterator[Row]:
        ark, listed = f"ark:{folder}/eval/vectors.ark", inputs.pairs(f"{folder}/eval/trials")
        kaldi = timed(f"ivector-plda-scoring {plda} {ark} {ark} {listed} theirs")
        for form, vectors in {"ark": ark, **forms}.items():
            ours = timed(f"daadapt score-matrix {plda} {vectors} {vectors} {listed} ours")
            same_scores("ours", "theirs")
            yield Row(f"`score-matrix`, {name}, {form}", ours, "Kaldi", kaldi, _target(size, 10))

    source, stem = f"{corpus(size)}/eval/vectors.ark", f"{size.name}.eval"
    forms = {
        "scp": made(f"{stem}.scp", f"convert {source} ark,scp:{stem}.ark,{stem}.scp"),
        "HDF5": made(f"{stem}.h5", f"convert {source} {stem}.h5"),
    }
    yield from compare(size.name, f"{count:,} trials", forms)
    if size.scale <= 1:
        options = f"--scale=0.01 --dim={size.dim} --num-trials={count} --eval-vectors={count // 4}"
        yield from compare(
            simulated(f"{size.name}-sparse", options),
            f"as many trials among {count // 4:,} vectors",
            {},
        )


def matrix(size: Size) -> Iterator[Row]:
    plda, vectors = model(size, "kaldi"), inputs.first_vectors(in_domain(size), size.matrix_side)
    hyperion = timed(f"{CONTESTANT} hyperion_matrix {plda} {vectors}", call_alone=True)
    ours = timed(
        f"daadapt score-matrix --normalize-length=false {plda} {vectors} ark:{vectors} m.h5"
    )
    first_row = next(next(found.blocks())[0] for found in read_matrices("m.h5"))
    close("scores", first_row, np.array(hyperion.output.split()[1:], float), 1e-4)
    job = f"`score-matrix`, {size.matrix_side:,} x {size.matrix_side:,} to HDF5"
    yield Row(job, ours, "Hyperion, call alone", hyperion, 2)
    call = timed(f"{CONTESTANT} api_matrix {plda} {vectors}", call_alone=True)
    yield Row("`Backend.score_blocks`", call, "Hyperion, call alone", hyperion, 2)


@cache
def _fastcluster(size: Size) -> Timing:
    arguments = f"{model(size, 'ranked')} {in_domain(size)} {size.of(3790)} fastcluster.labels"
    return timed(f"{CONTESTANT} fastcluster_ahc {arguments}")


@cache
def _score_averaging(size: Size) -> Timing:
    options = f"--model={model(size, 'ranked')} --save-dendrogram=tree.h5"
    return timed(f"daadapt cluster-ahc {options} {in_domain(size)} ours")


def ahc(size: Size) -> Iterator[Row]:
    ours, job = _score_averaging(size), f"`cluster-ahc`, rank {size.rank}"
    if size.of(36_470) > MOST_FASTCLUSTER_VECTORS:
        floor = timed(f"{CONTESTANT} dot_products {size.of(36_470)} {size.rank}", call_alone=True)
        flat = timed(f"daadapt cluster-ahc {inputs.flat_vectors(size)} ours")
        for name, timing in (job, ours), ("`cluster-ahc`, flat spectrum", flat):
            yield Row(name, timing, "N²/2 dot products", Timing(floor.seconds), 1 / 1.5, 2000)
        return
    peer = _fastcluster(size)
    timed(f"daadapt cluster-ahc --from-dendrogram --num-clusters={size.of(3790)} tree.h5 ours")
    same_clusters("ours", "fastcluster.labels")
    yield Row(job, ours, FASTCLUSTER, peer, _target(size, 5), 600)


def awkward_ahc(size: Size) -> Iterator[Row]:
    if size.name == "challenge":
        verb, plain = f"daadapt cluster-ahc --model={model(size, 'ranked')}", _score_averaging(size)
        for kind in "ties", "duplicates", "hubs":
            ours = timed(f"{verb} {inputs.awkward_vectors(in_domain(size), kind)} ours")
            yield Row(f"`cluster-ahc`, {kind}", ours, "plain vectors", plain, 0.5, 600)
        ours = timed(f"{verb} --linkage=vector-average {in_domain(size)} ours")
        yield Row(
            "`cluster-ahc --linkage vector-average`", ours, "score averaging", plain, 0.1, 1000
        )


def ib(size: Size) -> Iterator[Row]:
    if size.scale <= 1:
        count = size.of(13_628)
        folder = simulated(
            f"{size.name}-ib", f"--scale=0.01 --dim={size.dim} --in-domain-vectors={count}"
        )
        vectors = f"{folder}/in_domain/vectors.ark"
        ours = timed(f"daadapt cluster-ib --model={model(size, 'ranked')} {vectors} ours")
        direct = Timing(timed(f"{CONTESTANT} direct_divergences {count}", call_alone=True).seconds)
        job = f"`cluster-ib`, {count:,} vectors"
        yield Row(job, ours, "N² divergences, extrapolated", direct, _target(size, 200))


def aplda(size: Size) -> Iterator[Row]:
    arguments = f"{model(size, 'kaldi')} ark:{in_domain(size)}"
    kaldi = timed(f"ivector-adapt-plda {arguments} theirs")
    ours = timed(f"daadapt adapt --method=aplda {arguments} ours")
    same_models("ours", "theirs")
    yield Row("`adapt --method aplda`", ours, "Kaldi", kaldi, 2)


def adapt(size: Size) -> Iterator[Row]:
    if size.of(36_470) <= MOST_FASTCLUSTER_VECTORS:
        for job, start in ("`adapt`", model(size, "default")), ("`adapt cosine`", "cosine"):
            files = f"{start} {in_domain(size)} adapted.h5"
            ours = timed(f"daadapt adapt --write-labels=adapted.labels {files}")
            yield Row(job, ours, FASTCLUSTER, _fastcluster(size), _target(size, 3), 2000)


def _scored_key(size: Size) -> tuple[str, str, str]:
    """Scores, their key, and the arguments of score-matrix that make them."""
    count = size.evaluated_trials
    folder = simulated(f"{size.name}-trials", f"--scale=0.1 --dim={size.dim} --num-trials={count}")
    vectors, key = f"{folder}/eval/vectors.ark", f"{folder}/eval/trials"
    arguments = f"{model(size, 'kaldi')} {vectors} {vectors} {key} {folder}.scores"
    return made(f"{folder}.scores", f"score-matrix {arguments}"), key, arguments


def evaluate(size: Size) -> Iterator[Row]:
    scores, key, arguments = _scored_key(size)
    ours = timed(f"daadapt evaluate --json {scores} {key}")
    job, metrics = f"`evaluate`, {size.evaluated_trials:,} trials", json.loads(ours.output)
    if size.name == "large":
        yield Row(job, ours, most_megabytes=4000)
        scoring = timed(f"daadapt score-matrix {arguments}")
        yield Row(job.replace("evaluate", "score-matrix"), scoring, most_megabytes=4000)
        return
    pipeline = f"paste {key} {scores} | awk '{{print $6, $3}}' | compute-eer -"
    eer = timed(f"bash -o pipefail -c {shlex.quote(pipeline)}")
    close("EER", metrics["eer_percent"], float(eer.output), 1e-2)
    if not MIN_DCF_SCRIPT.is_file():
        yield Row(job, ours, "Kaldi's EER alone (set KALDI_ROOT for minDCF)", eer)
        return
    dcf = timed(f"{PYTHON} {shlex.quote(str(MIN_DCF_SCRIPT))} {scores} {key}")
    close("minDCF", metrics["min_dcf"]["0.01"], float(dcf.output), 1e-3)
    both = Timing(eer.seconds + dcf.seconds, dcf.megabytes)
    yield Row(job, ours, "Kaldi's EER + minDCF", both, _target(size, 5))


def calibrate(size: Size) -> Iterator[Row]:
    scores, key, _ = _scored_key(size)
    peer = timed(f"{CONTESTANT} scikit_learn_calibrate {scores} {key}")
    ours = timed(f"daadapt calibrate --prior=0.5 --key={key} {scores} -")
    fit = json.loads(ours.output)
    theirs = np.array(peer.output.split(), float)
    close("the map", [fit["scale"], fit["offset"]], theirs, 1e-2)
    yield Row("`calibrate --key`", ours, "scikit-learn", peer, 2)


def convert(size: Size) -> Iterator[Row]:
    kaldi = timed(f"copy-vector ark:{in_domain(size)} ark,scp:theirs,theirs.scp")
    ours = timed(f"daadapt convert {in_domain(size)} ark,scp:ours,ours.scp")
    close("bytes", np.fromfile("ours", np.uint8), np.fromfile("theirs", np.uint8), 0)
    yield Row("`convert` to ark and scp", ours, "Kaldi", kaldi, 2)


def streaming(size: Size) -> Iterator[Row]:
    if size.name == "large":
        folder = simulated("streamed", "--scale=0.01 --dim=192 --out-domain-vectors=5000000")
        ours = timed(
            f"daadapt train-plda {folder}/out_domain/utt2spk {folder}/out_domain/vectors.ark ours"
        )
        yield Row("`train-plda`, 5,000,000 x 192", ours, most_megabytes=4000)


COMPARISONS: dict[str, Callable[[Size], Iterator[Row]]] = {
    comparison.__name__: comparison
    for comparison in (
        *(start_up, train, trials, matrix, ahc, awkward_ahc, ib),
        *(aplda, adapt, evaluate, calibrate, convert, streaming),
        *plain_comparisons.COMPARISONS,
    )
}
