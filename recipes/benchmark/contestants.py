"""What is timed in Python: the peers, the plain numpy for some jobs, and our own library calls.

Each runs as a process, whose arguments are a function's name and its own. One that times a call
alone prints the seconds first. All read and write files through daadapt, so that none loses on
input and output, and each imports only what it needs.
"""

import math
import random
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, util
from pathlib import Path
from typing import Any

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.backend.model import Model, Plda
from daadapt.io.models import ModelFormat, read_model, write_model
from daadapt.io.vectors import Vectors, read_vectors, write_vectors

SAMPLES = 2000  # of a loop that is too slow to run whole
CHECKED_ROWS = 1000
NEIGHBOURS = 10
CANDIDATES = 5
PROBED_CELLS = 32
# faiss asks for at least 39. Its default of 256 would only make that peer slower.
TRAINING_VECTORS_PER_CELL = 40


@contextmanager
def clock(repeats: float = 1) -> Iterator[None]:
    """Prints the seconds that the block would take if it ran so many times."""
    start = time.perf_counter()
    yield
    print((time.perf_counter() - start) * repeats)


def hyperion_train(labels: str, vectors: str, output: str) -> None:
    from daadapt.io.labels import labels_for

    data, plda = read_vectors(vectors), _hyperion_plda()()
    values, speakers = data.values.astype(np.float64), labels_for(labels, data.ids)
    with clock():
        plda.fit(values, speakers, epochs=10)
    trained = Plda.from_covariances(plda.mu, np.linalg.inv(plda.B), np.linalg.inv(plda.W))
    write_model(output, Model(trained), ModelFormat.HDF5)


def hyperion_matrix(model: str, vectors: str) -> None:
    """Also prints the first row of scores."""
    ours, values = read_model(model)[0].plda, read_vectors(vectors).values.astype(np.float64)
    precisions = np.linalg.inv(ours.between_cov), np.linalg.inv(ours.within_cov)
    plda = _hyperion_plda()(ours.mean, *precisions)
    with clock():
        scores = plda.llr_1vs1(values, values)
    print(*scores[0])


def _hyperion_plda() -> Any:
    """Hyperion's two-covariance PLDA, without the rest of its package, which needs PyTorch."""
    for package in "hyperion", "hyperion.utils", "hyperion.transforms", "hyperion.pdfs":
        spec = util.find_spec(package)
        if spec is None:
            sys.exit("install the peer first: pip install --no-deps hyperion-ml")
        sys.modules[package] = util.module_from_spec(spec)
    vars(sys.modules["hyperion.transforms"])["LNorm"] = None  # imported there, but not used here
    # Names that Hyperion 0.3.2 takes from numpy, and that numpy has since dropped.
    vars(np).update(str=str, float=float, int=int)
    return import_module("hyperion.pdfs.plda.frplda").FRPLDA


def fastcluster_ahc(model: str, vectors: str, count: str, output: str) -> None:
    import fastcluster
    from scipy.cluster.hierarchy import fcluster

    from daadapt.backend.factors import plda_factors
    from daadapt.io.labels import write_labels

    data = read_vectors(vectors)
    factors = plda_factors(read_model(model)[0].recentred(data.values), data.values, np.float32)
    size, start = len(factors), 0
    ceiling = float(2 * np.max(factors.q + 0.5 * np.vecdot(factors.u, factors.u)))
    distances = np.empty(size * (size - 1) // 2)
    for rows in blocks(size, 512):
        for place, scores in enumerate(factors[rows].scores(factors[rows.start :])):
            later = scores[place + 1 :]
            np.subtract(ceiling, later, out=distances[start : start + len(later)])
            start += len(later)
    tree = fastcluster.linkage(distances, "average", preserve_input=False)
    write_labels(output, data.ids, fcluster(tree, int(count), "maxclust"))


def scikit_learn_calibrate(scores: str, key: str) -> None:
    """Also prints the scale and offset. The two files must list the trials in one order."""
    from sklearn.linear_model import LogisticRegression

    values = np.loadtxt(scores, usecols=2)[:, None]
    is_target = np.loadtxt(key, "S1", usecols=2) == b"t"
    fit = LogisticRegression(alpha=0, class_weight="balanced", tol=1e-8).fit(values, is_target)
    print(fit.coef_[0, 0], fit.intercept_[0])


def direct_divergences(count: str) -> None:
    """Extrapolates to N^2 Jensen-Shannon divergences of rows of N probabilities."""
    size = int(count)
    rows = np.random.default_rng(0).dirichlet(np.ones(size), 64)
    with clock(size**2 / SAMPLES):
        for number in range(SAMPLES):
            first, second = rows[number % 64], rows[number % 63]
            mean = 0.5 * (first + second)
            np.sum(0.5 * first * np.log(first / mean) + 0.5 * second * np.log(second / mean))


def dot_products(count: str, dim: str) -> None:
    """Extrapolates to N^2 / 2 float32 dot products, at the best rate of a large product."""
    first, second = np.random.default_rng(0).standard_normal((2, 4096, int(dim)), np.float32)
    products = np.empty((4096, 4096), np.float32)
    times = timeit.repeat(lambda: np.matmul(first, second.T, out=products), repeat=20, number=1)
    print(min(times) / products.size * int(count) ** 2 / 2)


def leiden(vectors: str, *resolutions: str) -> None:
    """The usual way to label a large pool: a neighbour graph by faiss, then igraph's Leiden.

    It writes `leiden.RESOLUTION` for each resolution, and prints the seconds that each one added.
    """
    from daadapt.io.labels import write_labels

    data = read_vectors(vectors)
    graph = _neighbour_graph(data.values)
    for resolution in resolutions:
        random.seed(0)  # igraph draws from Python's generator
        with clock():
            # The constant Potts model: unlike modularity's, its resolution is in units of cosine.
            found = graph.community_leiden("CPM", "weight", resolution=float(resolution))
            write_labels(f"leiden.{resolution}", data.ids, found.membership)


def _neighbour_graph(values: np.ndarray) -> Any:
    """Each vector joined to its nearest, weighted by the centred cosine. Overwrites `values`."""
    import faiss
    import igraph

    count, dim = values.shape
    values -= values.mean(axis=0, dtype=np.float64)
    faiss.normalize_L2(values)
    cells = round(2 * math.sqrt(count))
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(dim), dim, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.max_points_per_centroid = TRAINING_VECTORS_PER_CELL
    index.nprobe = PROBED_CELLS
    index.train(values)
    index.add(values)
    cosines, others = index.search(values, NEIGHBOURS + 1)  # each vector finds itself too
    selves = np.indices(others.shape)[0]
    kept = (others >= 0) & (others != selves) & (cosines > 0)
    pairs = np.minimum(selves, others)[kept] * count + np.maximum(selves, others)[kept]
    pairs, firsts = np.unique(pairs, return_index=True)
    graph = igraph.Graph(count, np.column_stack(np.divmod(pairs, count)))
    graph.es["weight"] = cosines[kept][firsts].tolist()
    return graph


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

    values = read_vectors(vectors).values[:, None]
    with clock(int(count) / SAMPLES):
        for trial in range(SAMPLES):
            cosine_similarity(values[trial % 64], values[trial % 63])


def transform(model: str, vectors: str, output: str) -> None:
    """The enrolment side of a PLDA, without any preprocessing, from Kaldi's diagonal form."""
    plda, data = read_model(model)[0].plda, read_vectors(vectors)
    projected, psi = (data.values - plda.mean) @ plda.transform.T, plda.psi
    projected *= np.sqrt(len(psi) / (projected**2 @ (1 / (psi + 1))))[:, None]
    u = projected * np.sqrt(psi / (2 * psi + 1))
    q = projected**2 @ (-0.5 * psi**2 / ((psi + 1) * (2 * psi + 1)))
    q += np.sum(np.log1p(psi) - 0.5 * np.log1p(2 * psi)) / 2
    values = np.column_stack([u, q, np.ones_like(q)]).astype(np.float32)
    write_vectors(output, [Vectors(data.ids, values)])


def our_identify(model: str, vectors: str, enrolled: str) -> None:
    """The time includes transforming both sides, and setting the threshold."""
    back_end, enrol, test = _gallery(model, vectors, enrolled)
    with clock():
        found = back_end.identify(enrol, test, top=CANDIDATES)
    np.save("ours.npy", found.candidate_scores)


def faiss_identify(model: str, vectors: str, enrolled: str) -> None:
    import faiss

    stored, queries = _gallery_rows(model, vectors, enrolled)
    with clock():
        index = faiss.IndexFlatIP(stored.shape[1])
        index.add(stored)
        scores, _ = index.search(queries, CANDIDATES)
    np.save("theirs.npy", scores)


def numpy_identify(model: str, vectors: str, enrolled: str) -> None:
    """Blocks of scores, of which only the best are sorted."""
    stored, queries = _gallery_rows(model, vectors, enrolled)
    best = []
    with clock():
        for rows in blocks(len(queries), 512):
            scores = queries[rows] @ stored.T
            places = np.argpartition(scores, -CANDIDATES)[:, -CANDIDATES:]
            best.append(np.sort(np.take_along_axis(scores, places, 1))[:, ::-1])
    np.save("theirs.npy", np.concatenate(best))


def _gallery(model: str, vectors: str, enrolled: str) -> tuple[Any, Floats, Floats]:
    from daadapt import Backend

    enrol, test = np.split(read_vectors(vectors).values, [int(enrolled)])
    return Backend.load(model), enrol, test


def _gallery_rows(model: str, vectors: str, enrolled: str) -> tuple[Floats, Floats]:
    ours, enrol, test = _gallery(model, vectors, enrolled)
    return ours.transform(enrol, "enrol", np.float32), ours.transform(test, "test", np.float32)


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


def numpy_call(call: str, vectors: str, trials: str) -> None:
    values, (enrol, test) = read_vectors(vectors).values, np.load(trials)
    with clock():
        unit = _unit(values.astype(np.float64))
        scores = unit @ unit.copy().T if call == "score" else np.vecdot(unit[enrol], unit[test])
    np.save("theirs.npy", scores[:CHECKED_ROWS])


def _unit(values: Floats) -> Floats:
    unit: Floats = values / np.linalg.norm(values, axis=1, keepdims=True)
    return unit


def our_read(name: str) -> None:
    with clock():
        data = read_vectors(name)
    np.save("ours.npy", data.values[np.argsort(data.ids)[:CHECKED_ROWS]])


def our_call(call: str, vectors: str, trials: str) -> None:
    from daadapt import Backend

    values, rows = read_vectors(vectors).values, () if call == "score" else np.load(trials)
    with clock():
        scores = getattr(Backend.cosine(), call)(values, values[:], *rows)
    np.save("ours.npy", scores[:CHECKED_ROWS])


def api_matrix(model: str, vectors: str) -> None:
    from daadapt import Backend

    back_end, values = Backend.load(model), read_vectors(vectors).values
    with clock():
        list(back_end.score_blocks(values, values[:]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
