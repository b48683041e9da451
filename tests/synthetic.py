"""Small PLDA worlds, and slow textbook formulas to check the fast code against."""

import numpy as np
from scipy.stats import multivariate_normal

from daadapt.backend.model import Plda
from daadapt.io.vectors import Vectors, write_vectors


def random_cov(rng, dim, rank=None):
    factors = rng.normal(size=(dim, rank or 2 * dim))
    return factors @ factors.T / factors.shape[1]


def random_plda(rng, dim, rank=None):
    between_cov, within_cov = random_cov(rng, dim, rank), random_cov(rng, dim)
    return Plda.from_covariances(rng.normal(size=dim), between_cov, within_cov)


def draw(rng, plda, counts):
    """Vectors and speaker labels from the model, `counts` vectors a speaker."""
    labels = np.repeat(np.arange(len(counts)), counts)
    speakers = rng.normal(size=(len(counts), plda.dim)) * np.sqrt(plda.psi)
    z = speakers[labels] + rng.normal(size=(len(labels), plda.dim))
    return z @ np.linalg.inv(plda.transform).T + plda.mean, labels


def same_speaker_log_density(plda, vectors):
    """log p(vectors | one speaker), from the joint Gaussian of the stacked vectors."""
    n = len(vectors)
    cov = np.kron(np.ones((n, n)), plda.between_cov) + np.kron(np.eye(n), plda.within_cov)
    return multivariate_normal(np.tile(plda.mean, n), cov).logpdf(np.ravel(vectors))


def density_ratio(plda, enrol, test):
    enrol = np.atleast_2d(enrol)
    together = same_speaker_log_density(plda, np.vstack([enrol, test]))
    return together - same_speaker_log_density(plda, enrol) - same_speaker_log_density(plda, [test])


def write_set(folder, vectors, labels=None, prefix="utt"):
    """Writes vectors.ark and, given labels, utt2spk. Returns the ids."""
    folder.mkdir(exist_ok=True)
    ids = [f"{prefix}{row:05d}" for row in range(len(vectors))]
    write_vectors(str(folder / "vectors.ark"), [Vectors(ids, vectors)])
    if labels is not None:
        lines = (f"{name} spk{label}\n" for name, label in zip(ids, labels, strict=True))
        (folder / "utt2spk").write_text("".join(lines))
    return ids
