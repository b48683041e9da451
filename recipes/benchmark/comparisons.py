"""Each verb and library call beside its peers, with the least ratio that it should reach.

A peer that computes the same thing must get the same result, or the benchmark ends.
"""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from daadapt import Backend
from daadapt.evaluation.clustering import adjusted_rand
from daadapt.io.labels import read_two_labellings
from daadapt.io.matrices import read_matrices
from daadapt.io.models import read_model
from daadapt.io.trials import read_scores
from daadapt.io.vectors import read_vectors
from recipes.benchmark import inputs
from recipes.benchmark.inputs import Size, corpus, first_vectors, in_domain, made, model, simulated
from recipes.benchmark.measure import CONTESTANT, PYTHON, Row, Timing, timed

MIN_DCF_SCRIPT = Path(os.environ.get("KALDI_ROOT", ""), "egs/sre08/v1/sid/compute_min_dcf.py")
MOST_FASTCLUSTER_VECTORS = 50_000  # 10 GB of distances
FASTCLUSTER = "blocked scoring + fastcluster"
COHORT, COHORT_TOP = 2000, 300
MOST_SLOWLY_READ = 10_000  # vectors in a CSV file or a folder
SEGMENTS = 300

COMPARISONS: dict[str, Callable[[Size], Iterator[Row]]] = {}


def comparison(rows: Callable[[Size], Iterator[Row]]) -> Callable[[Size], Iterator[Row]]:
    COMPARISONS[rows.__name__] = rows
    return rows


@comparison
def start_up(size: Size) -> Iterator[Row]:
    if size.name == "small":
        bare = timed(f"{PYTHON} -c 'import click'")
        for command in "daadapt --help", "daadapt cluster-ahc --help":
            yield Row(f"`{command}`", timed(command), "`import click`", bare, 0.5)


@comparison
def train(size: Size) -> Iterator[Row]:
    files = inputs.training_files(size)
    labels, vectors = files.split()
    kaldi = timed(f"ivector-compute-plda ark:{inputs.spk2utt(labels)} ark:{vectors} theirs")
    ours, job = (
        timed(f"daadapt train-plda --format=kaldi {files} ours"),
        "`train-plda --format kaldi`",
    )
    _same_models("ours", "theirs")
    yield Row(job, ours, "Kaldi", kaldi, _target(size, 8))
    hyperion = timed(f"{CONTESTANT} hyperion_train {files} theirs", call_alone=True)
    # Hyperion starts EM elsewhere and re-estimates the mean, so ten passes end a little apart.
    _same_models("ours", "theirs", 0.2)
    yield Row(job, ours, "Hyperion, call alone", hyperion, 2)
    yield Row("`train-plda`", timed(f"daadapt train-plda {files} ours"), "Kaldi", kaldi, 2)


@comparison
def trials(size: Size) -> Iterator[Row]:
    count, plda = size.of(416_119), model(size, "kaldi")

    def compare(folder: str, name: str, forms: dict[str, str]) -> Iterator[Row]:
        ark, listed = f"ark:{folder}/eval/vectors.ark", inputs.pairs(f"{folder}/eval/trials")
        kaldi = timed(f"ivector-plda-scoring {plda} {ark} {ark} {listed} theirs")
        for form, vectors in {"ark": ark, **forms}.items():
            ours = timed(f"daadapt score-matrix {plda} {vectors} {vectors} {listed} ours")
            _same_scores("ours", "theirs")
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


@comparison
def matrix(size: Size) -> Iterator[Row]:
    plda, vectors = model(size, "kaldi"), first_vectors(in_domain(size), size.matrix_side)
    hyperion = timed(f"{CONTESTANT} hyperion_matrix {plda} {vectors}", call_alone=True)
    ours = timed(
        f"daadapt score-matrix --normalize-length=false {plda} {vectors} ark:{vectors} m.h5"
    )
    first_row = next(next(found.blocks())[0] for found in read_matrices("m.h5"))
    _close("scores", first_row, np.array(hyperion.output.split()[1:], float), 1e-4)
    job = f"`score-matrix`, {size.matrix_side:,} x {size.matrix_side:,} to HDF5"
    yield Row(job, ours, "Hyperion, call alone", hyperion, 2)
    call = timed(f"{CONTESTANT} api_matrix {plda} {vectors}", call_alone=True)
    yield Row("`Backend.score_blocks`", call, "Hyperion, call alone", hyperion, 2)


@comparison
def recordings(size: Size) -> Iterator[Row]:
    if size.scale <= 1:
        count = size.of(300)
        arguments = f"--target-energy=0.1 {inputs.diarization_files(count, SEGMENTS)}"
        kaldi = timed(f"ivector-plda-scoring-dense {arguments} ark:theirs")
        ours = timed(f"daadapt score-matrix {arguments} ark:ours")
        scores = [[[*one.blocks()] for one in read_matrices(name)] for name in ("ours", "theirs")]
        # Kaldi's PCA is in float32, which turns two axes of nearly equal variance a little.
        _close("scores", scores[0], scores[1], 1e-2)
        job = f"`score-matrix --target-energy`, {count} recordings of {SEGMENTS} x 128"
        yield Row(job, ours, "Kaldi", kaldi, 2)


@comparison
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
    _same_clusters("ours", "fastcluster.labels")
    yield Row(job, ours, FASTCLUSTER, peer, _target(size, 5), 600)


@comparison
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


@comparison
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


@comparison
def aplda(size: Size) -> Iterator[Row]:
    arguments = f"{model(size, 'kaldi')} ark:{in_domain(size)}"
    kaldi = timed(f"ivector-adapt-plda {arguments} theirs")
    ours = timed(f"daadapt adapt --method=aplda {arguments} ours")
    _same_models("ours", "theirs")
    yield Row("`adapt --method aplda`", ours, "Kaldi", kaldi, 2)


@comparison
def adapt(size: Size) -> Iterator[Row]:
    if size.of(36_470) <= MOST_FASTCLUSTER_VECTORS:
        for job, start in ("`adapt`", model(size, "default")), ("`adapt cosine`", "cosine"):
            files = f"{start} {in_domain(size)} adapted.h5"
            ours = timed(f"daadapt adapt --write-labels=adapted.labels {files}")
            yield Row(job, ours, FASTCLUSTER, _fastcluster(size), _target(size, 3), 2000)


@comparison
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
    _close("EER", metrics["eer_percent"], float(eer.output), 1e-2)
    if not MIN_DCF_SCRIPT.is_file():
        yield Row(job, ours, "Kaldi's EER alone (set KALDI_ROOT for minDCF)", eer)
        return
    dcf = timed(f"{PYTHON} {shlex.quote(str(MIN_DCF_SCRIPT))} {scores} {key}")
    _close("minDCF", metrics["min_dcf"]["0.01"], float(dcf.output), 1e-3)
    both = Timing(eer.seconds + dcf.seconds, dcf.megabytes)
    yield Row(job, ours, "Kaldi's EER + minDCF", both, _target(size, 5))


@comparison
def calibrate(size: Size) -> Iterator[Row]:
    scores, key, _ = _scored_key(size)
    peer = timed(f"{CONTESTANT} scikit_learn_calibrate {scores} {key}")
    ours = timed(f"daadapt calibrate --prior=0.5 --key={key} {scores} -")
    fit = json.loads(ours.output)
    theirs = np.array(peer.output.split(), float)
    _close("the map", [fit["scale"], fit["offset"]], theirs, 1e-2)
    yield Row("`calibrate --key`", ours, "scikit-learn", peer, 2)


@comparison
def convert(size: Size) -> Iterator[Row]:
    kaldi = timed(f"copy-vector ark:{in_domain(size)} ark,scp:theirs,theirs.scp")
    ours = timed(f"daadapt convert {in_domain(size)} ark,scp:ours,ours.scp")
    _close("bytes", np.fromfile("ours", np.uint8), np.fromfile("theirs", np.uint8), 0)
    yield Row("`convert` to ark and scp", ours, "Kaldi", kaldi, 2)


@comparison
def streaming(size: Size) -> Iterator[Row]:
    if size.name == "large":
        folder = simulated("streamed", "--scale=0.01 --dim=192 --out-domain-vectors=5000000")
        ours = timed(
            f"daadapt train-plda {folder}/out_domain/utt2spk {folder}/out_domain/vectors.ark ours"
        )
        yield Row("`train-plda`, 5,000,000 x 192", ours, most_megabytes=4000)


@comparison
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
        _same_scores("ours", "theirs")
        target = 2 if size.name == "small" else 10
        yield Row(job, ours, "a numpy loop", loop, target)
        if not our_options:
            called = timed(f"{CONTESTANT} scikit_learn_loop {vectors} {count}", call_alone=True)
            peer = "WeSpeaker's loop, extrapolated"
            yield Row(job, ours, peer, called, 10)


@comparison
def transform(size: Size) -> Iterator[Row]:
    files = f"{model(size, 'kaldi')} {in_domain(size)}"
    plain = timed(f"{CONTESTANT} transform {files} theirs")
    ours = timed(f"daadapt transform --side=enrol {files} ours")
    # Our last two columns are shifted and scaled, so the sides are compared by their scores.
    stored, rows = (read_vectors(name).values[:1000] for name in ("ours", "theirs"))
    vectors = read_vectors(in_domain(size)).values[:1000]
    queries = Backend.load(model(size, "kaldi")).transform(vectors, "test")
    swapped = np.column_stack([rows[:, :-2], rows[:, -1], rows[:, -2]])
    _close("scores", stored @ queries.T, rows @ swapped.T, 1e-4)
    yield Row("`transform`", ours, "numpy", plain, 2)


@comparison
def identify(size: Size) -> Iterator[Row]:
    if size.scale <= 1:
        enrolled, tests = size.of(100_000), size.of(10_000)
        options = f"--scale=0.1 --dim=192 --in-domain-vectors={enrolled + tests}"
        folder = simulated(f"gallery-{enrolled}", options)
        adapted = made(f"{folder}.h5", f"adapt cosine {folder}/eval/vectors.ark {folder}.h5")
        arguments = f"{adapted} {folder}/in_domain/vectors.ark {enrolled}"
        ours = timed(f"{CONTESTANT} our_identify {arguments}", call_alone=True)
        job = f"`Backend.identify`, top 5 of {enrolled:,} for {tests:,} x 192"
        for peer, name, target in ("faiss", "faiss, search alone", 1), ("numpy", "numpy", 2):
            theirs = timed(f"{CONTESTANT} {peer}_identify {arguments}", call_alone=True)
            _close("scores", np.load("ours.npy"), np.load("theirs.npy"), 1e-4)
            yield Row(job, ours, name, theirs, target)


@comparison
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


@comparison
def calls(size: Size) -> Iterator[Row]:
    side = min(size.matrix_side, 10_000)
    vectors, count = first_vectors(in_domain(size), side), size.of(41_612)
    np.save("rows.npy", np.random.default_rng(0).integers(side, size=(2, count)))
    for call, extent in ("score", f"{side:,} x {side:,}"), ("score_trials", f"{count:,}"):
        yield _calls(f"`Backend.{call}`, cosine, {extent}", f"call {call} {vectors} rows.npy")


def _target(size: Size, at_challenge_size: float) -> float:
    return at_challenge_size if size.name == "challenge" else 2


@cache
def _fastcluster(size: Size) -> Timing:
    arguments = f"{model(size, 'ranked')} {in_domain(size)} {size.of(3790)} fastcluster.labels"
    return timed(f"{CONTESTANT} fastcluster_ahc {arguments}")


@cache
def _score_averaging(size: Size) -> Timing:
    options = f"--model={model(size, 'ranked')} --save-dendrogram=tree.h5"
    return timed(f"daadapt cluster-ahc {options} {in_domain(size)} ours")


def _scored_key(size: Size) -> tuple[str, str, str]:
    """Scores, their key, and the arguments of score-matrix that make them."""
    count = size.evaluated_trials
    folder = simulated(f"{size.name}-trials", f"--scale=0.1 --dim={size.dim} --num-trials={count}")
    vectors, key = f"{folder}/eval/vectors.ark", f"{folder}/eval/trials"
    arguments = f"{model(size, 'kaldi')} {vectors} {vectors} {key} {folder}.scores"
    return made(f"{folder}.scores", f"score-matrix {arguments}"), key, arguments


def _calls(job: str, arguments: str) -> Row:
    plain = timed(f"{CONTESTANT} numpy_{arguments}", call_alone=True)
    ours = timed(f"{CONTESTANT} our_{arguments}", call_alone=True)
    _close("values", np.load("ours.npy"), np.load("theirs.npy"), 1e-6)
    return Row(job, ours, "numpy", plain, 1)


def _close(what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float) -> None:
    """`tolerance` is the largest difference allowed, as a share of the largest value."""
    difference = np.asarray(ours) - np.asarray(theirs)
    error = float(abs(difference).max() / abs(np.asarray(theirs)).max())
    if not error <= tolerance:
        sys.exit(f"{what} differ from the peer's by {error:.1e}, more than {tolerance}")


def _same_models(ours: str, theirs: str, tolerance: float = 1e-4) -> None:
    first, second = (read_model(name)[0].plda for name in (ours, theirs))
    covariances = [[plda.between_cov, plda.within_cov] for plda in (first, second)]
    _close("covariances", covariances[0], covariances[1], tolerance)


def _same_scores(ours: str, theirs: str) -> None:
    _close("scores", read_scores(ours)[1], read_scores(theirs)[1], 1e-4)


def _same_clusters(ours: str, theirs: str) -> None:
    index = adjusted_rand(*read_two_labellings(ours, theirs))
    if index < 0.999:
        sys.exit(f"{ours} and {theirs} agree only to an adjusted Rand index of {index}")
