"""Maximum-likelihood PLDA by expectation-maximisation.

Each pass works in the current model's diagonal space (within = I, between = diag(psi)). There a
speaker with n vectors of mean z has the posterior N(n v z, diag(v)), v = psi / (n psi + 1), so the
E-step is elementwise, and the matrices stay well conditioned however singular the data are.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daadapt.arrays import Floats, blocks
from daadapt.backend.model import Plda
from daadapt.errors import DaadaptError
from daadapt.plda.settings import EM_PASSES
from daadapt.plda.statistics import SpeakerStats
from daadapt.threads import parallel_map

log = logging.getLogger(__name__)

SPEAKERS_PER_BLOCK = 800


def fit_plda(
    stats: SpeakerStats,
    rank: int | None = None,
    passes: int = EM_PASSES,
    start: Plda | None = None,
) -> Plda:
    """Two-covariance PLDA or, given a rank, simplified PLDA with a speaker subspace of that size.

    Without `start`, it begins as Kaldi does, from between = within = I.
    """
    _require_speakers(stats)
    if start is None:
        start = Plda(stats.centre, np.eye(stats.dim), np.ones(stats.dim))
    plda = replace(start, mean=stats.centre)
    # Rounding may leave a null direction of the scatter just below zero. Simplified PLDA finds
    # within_cov as a difference, which rounds more.
    floor = np.diag(np.diag(stats.within_scatter)) * (1e-13 if rank is None else 1e-8)
    stats = replace(stats, within_scatter=stats.within_scatter + floor)
    if rank is not None:
        plda = truncated(_two_covariance_pass(stats, plda), rank)
    for number in range(1, passes + 1):
        plda = (_two_covariance_pass if rank is None else _simplified_pass)(stats, plda)
        if log.isEnabledFor(logging.DEBUG):
            average = log_likelihood(stats, plda) / stats.num_vectors
            log.debug("EM pass %d: log-likelihood %.6f a vector", number, average)
    return plda


def truncated(plda: Plda, rank: int) -> Plda:
    """The model with speaker variance in its `rank` most discriminative directions only."""
    return replace(plda, psi=np.where(np.arange(plda.dim) < rank, plda.psi, 0.0))


def log_likelihood(stats: SpeakerStats, plda: Plda) -> float:
    """log p(vectors | speaker labels), with the speakers' latent variables integrated out."""
    log_det = np.linalg.slogdet(plda.transform)[1]
    total = stats.num_vectors * (plda.dim * np.log(2 * np.pi) - 2 * log_det)
    total += np.sum((plda.transform @ stats.within_scatter) * plda.transform)

    def terms(counts: Floats, z: Floats) -> tuple[Floats, ...]:
        spread = counts * plda.psi + 1
        return (np.sum(np.log(spread) + counts * z**2 / spread, axis=0),)

    return float(-0.5 * (total + _sum_over_speakers(stats, plda, terms)[0].sum()))


def _require_speakers(stats: SpeakerStats) -> None:
    found = f"{stats.num_vectors} vectors of {stats.num_speakers} speaker(s)"
    if stats.num_speakers < 2:
        raise DaadaptError(f"the labels give {found}; PLDA needs at least two speakers")
    if not stats.within_scatter.any():
        raise DaadaptError(
            f"the labels give {found}, and no speaker has two different vectors; "
            "PLDA needs some that do, to learn how a speaker varies"
        )


def _sum_over_speakers(
    stats: SpeakerStats, plda: Plda, terms: Callable[[Floats, Floats], tuple[Floats, ...]]
) -> tuple[Floats, ...]:
    """Adds up `terms` of blocks of speakers: their counts, as a column, and their means' z."""

    def of_block(rows: slice) -> tuple[Floats, ...]:
        counts = stats.counts[rows, None].astype(np.float64)
        return terms(counts, (stats.means[rows] - plda.mean) @ plda.transform.T)

    results = parallel_map(of_block, blocks(stats.num_speakers, SPEAKERS_PER_BLOCK))
    sums = next(results)
    for result in results:
        for total, term in zip(sums, result, strict=True):
            total += term
    return sums


def _two_covariance_pass(stats: SpeakerStats, plda: Plda) -> Plda:
    # between = mean over speakers of E[y y'];  within = mean over vectors of E[(x - y)(x - y)'].
    def terms(counts: Floats, z: Floats) -> tuple[Floats, ...]:
        residual_shares = 1 / (counts * plda.psi + 1)
        residuals = z * residual_shares
        z -= residuals
        residuals *= np.sqrt(counts)
        weights = np.hstack([np.ones_like(counts), counts])
        return z.T @ z, residuals.T @ residuals, weights.T @ residual_shares * plda.psi

    between, within, variances = _sum_over_speakers(stats, plda, terms)
    between[np.diag_indices(plda.dim)] += variances[0]
    within[np.diag_indices(plda.dim)] += variances[1]
    within += plda.transform @ stats.within_scatter @ plda.transform.T
    return plda.with_diagonal_space_covariances(
        between / stats.num_speakers, within / stats.num_vectors
    )


def _simplified_pass(stats: SpeakerStats, plda: Plda) -> Plda:
    # x = V y + noise with y ~ N(0, I) (Dey et al. 2016, equation 1); here V = sqrt(psi) on top.
    rank = plda.rank
    psi = plda.psi[:rank]

    def terms(counts: Floats, z: Floats) -> tuple[Floats, ...]:
        """z E[y]' and E[y y'] summed over vectors, and E[y y'] summed over speakers."""
        variances = 1 / (counts * psi + 1)
        factors = counts * variances * np.sqrt(psi) * z[:, :rank]
        weighted = counts * factors
        return (
            z.T @ weighted,
            factors.T @ weighted + np.diag(counts[:, 0] @ variances),
            factors.T @ factors + np.diag(variances.sum(axis=0)),
        )

    cross, by_vector, by_speaker = _sum_over_speakers(stats, plda, terms)
    loadings = np.linalg.solve(by_vector, cross.T).T
    within = plda.transform @ stats.total_cov @ plda.transform.T
    within -= loadings @ cross.T / stats.num_vectors
    # The minimum-divergence step: folding the factors' own covariance into V speeds EM up.
    between = loadings @ by_speaker @ loadings.T / stats.num_speakers
    return truncated(plda.with_diagonal_space_covariances(between, within), rank)
