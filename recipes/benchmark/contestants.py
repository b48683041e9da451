"""Peers in Python, each run as a process: its arguments are a function's name and its own.

Those that time a library call print its seconds first. All read and write files through daadapt,
so that none loses on input and output.
"""

import sys
import time
from importlib import import_module, util
from typing import Any

import numpy as np

from daadapt.arrays import blocks
from daadapt.backend.model import Model, Plda
from daadapt.io.labels import labels_for, write_labels
from daadapt.io.models import ModelFormat, read_model, write_model
from daadapt.io.vectors import read_vectors
from recipes.benchmark.stopwatch import clock

SAMPLED_DIVERGENCES = 3000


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


def hyperion_train(labels: str, vectors: str, output: str) -> None:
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


def fastcluster_ahc(model: str, vectors: str, count: str, output: str) -> None:
    import fastcluster
    from scipy.cluster.hierarchy import fcluster

    from daadapt.backend.factors import plda_factors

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
    fit = LogisticRegression(C=np.inf, class_weight="balanced", tol=1e-8).fit(values, is_target)
    print(fit.coef_[0, 0], fit.intercept_[0])


def direct_divergences(count: str) -> None:
    """Extrapolates to N^2 Jensen-Shannon divergences of rows of N probabilities."""
    size = int(count)
    rows = np.random.default_rng(0).dirichlet(np.ones(size), 64)
    start = time.perf_counter()
    for number in range(SAMPLED_DIVERGENCES):
        first, second = rows[number % 64], rows[number % 63]
        mean = 0.5 * (first + second)
        np.sum(0.5 * first * np.log(first / mean) + 0.5 * second * np.log(second / mean))
    print((time.perf_counter() - start) / SAMPLED_DIVERGENCES * size**2)


def dot_products(count: str, dim: str) -> None:
    """Extrapolates to N^2 / 2 float32 dot products, at the best rate of a large product."""
    first, second = np.random.default_rng(0).standard_normal((2, 4096, int(dim)), np.float32)
    products, times = np.empty((4096, 4096), np.float32), []
    for _ in range(20):
        start = time.perf_counter()
        np.matmul(first, second.T, out=products)
        times.append(time.perf_counter() - start)
    print(min(times) / products.size * int(count) ** 2 / 2)


def api_matrix(model: str, vectors: str) -> None:
    from daadapt import Backend

    back_end, values = Backend.load(model), read_vectors(vectors).values
    with clock():
        list(back_end.score_blocks(values, values[:]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
