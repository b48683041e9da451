"""Random models of four dimensions, and their scores by the textbook."""

import shutil
from pathlib import Path

import numpy as np
from scipy.stats import multivariate_normal

from daadapt.backend.model import Plda
from daadapt.backend.preprocessing import LengthNormalise, Project, Subtract
from daadapt.io.vectors import Vectors, write_vectors


def random_plda(rng):
    return Plda(rng.normal(size=4) / 9, rng.normal(size=(4, 4)), np.array([3.0, 2.0, 0.5, 0.0]))


def chain_of(steps, rng):
    """S subtracts, N normalises, and P projects from six dimensions."""
    chain, dim = [], 6 if "P" in steps else 4
    for letter in steps:
        step = {
            "S": Subtract(rng.normal(size=dim) / 3),
            "P": Project(rng.normal(size=(4, dim))),
            "N": LengthNormalise(1.5),
        }[letter]
        chain, dim = [*chain, step], 4 if letter == "P" else dim
    return tuple(chain)


def scores_in(text):
    return {(enrol, test): float(score) for enrol, test, score in map(str.split, text.splitlines())}


def our_scores(run, model):
    result = run("score-matrix", model, "enrol.scp", "test.scp", "trials", "-")
    return np.array(list(scores_in(result.stdout).values()))


def write_task(values):
    """The files that the printed Kaldi command names: vector 0 against each of the others."""
    ids = [f"u{index}" for index in range(len(values))]
    write_vectors("ark,scp:v.ark,enrol.scp", [Vectors(ids, values)])
    shutil.copy("enrol.scp", "test.scp")
    Path("trials").write_text("".join(f"u0 {name}\n" for name in ids[1:]))


def joint_llr(plda, vectors):
    between, total = plda.between_cov, plda.between_cov + plda.within_cov
    first, *others = vectors - plda.mean
    same = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    alone = multivariate_normal(cov=total)
    return [same.logpdf(np.r_[first, x]) - alone.logpdf(first) - alone.logpdf(x) for x in others]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
