"""Calibration without labels: two tied Gaussians, fitted to the scores by maximum likelihood.

The method is Brümmer and Garcia-Romero's (2014). With one variance for both classes the LLR is
affine, and the mixture's log density at a score x is, up to a constant,

    log(1 + exp(slope x + intercept)) + b x + a x^2,

where slope x + intercept is the posterior log odds of a target. That form is fitted here, by
Fisher scoring: EM needs thousands of steps when targets are rare.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.calibration.histogram import Histogram
from daadapt.errors import DaadaptError
from daadapt.evaluation.settings import bayes_threshold


class Mixture:
    """How the fit is sought, and when it is believed. Gains are in nats, over all the scores."""

    starting_shares = (0.9, 0.5, 0.1, 1e-2, 1e-3, 1e-4)
    most_steps = 150
    free_degree = 8  # of the polynomial whose gain over a x^2 + b x measures the misfit
    chance_gain = 15.0  # six more parameters gain this much by chance once in 25,000 fits
    decisive_gain = 200.0  # with this much gain from the second Gaussian, a real misfit would show
    fewest_in_a_class = 10

    # A fit to scores that are not quite Gaussian is used only within these limits.
    most_target_share = 0.25
    clear_separation = 4.5  # components this far apart may have any shares
    most_misfit = 0.1  # as a share of what the second Gaussian gains
    # With rare targets the second Gaussian gains little, so any misfit is large relative to it.
    rare_share = 0.01
    rare_separation = 3.5
    most_misfit_if_rare = 0.6

    # A map that is kept must also pass `require_speakers`.
    most_misfit_a_target = 0.25  # copies and segments gave 0.57 and more, clean sets under 0.06
    least_indecisive_separation = 3.0  # sets without targets gave about 2
    fewest_speakers = 5  # fewer are more often genders or channels


class DegenerateFitError(DaadaptError):
    """The best fit's two components are not targets and non-targets."""


@dataclass(frozen=True)
class MixtureFit:
    calibration: Calibration
    target_share: float
    separation: float  # d': the distance between the two means, in standard deviations
    gain: float  # of two Gaussians over one, in nats
    misfit: float  # what a freer shape gains beyond chance, in nats a target

    @property
    def is_gaussian(self) -> bool:
        return self.misfit == 0

    def __str__(self) -> str:
        return (
            f"the best two-Gaussian fit calls {self.target_share:.2%} of the scores targets, "
            f"{self.separation:.1f} deviations above the rest"
        )


class _State(NamedTuple):
    parameters: Floats  # slope, intercept, then a weight for each row of the basis
    log_likelihood: float
    mass: Floats  # of each bin
    posterior: Floats  # of a target, in each bin


def fit_tied_gaussians(histogram: Histogram) -> MixtureFit:
    """The best fit from several starts. DegenerateFitError gives the cause if it is of no use."""
    if (distinct := np.count_nonzero(histogram.counts)) <= Mixture.free_degree + 2:
        raise DegenerateFitError(
            f"the {histogram.total} scores are constant or nearly so ({distinct} distinct values), "
            "which two Gaussians cannot describe"
        )
    # Empty bins on both sides tell the fit that no score lies there.
    padded = histogram.padded(len(histogram.counts) // 4)
    counts, centres = padded.counts.astype(np.float64), padded.centres
    mean = np.average(centres, weights=counts)
    deviation = np.sqrt(np.average((centres - mean) ** 2, weights=counts))
    x = (centres - mean) / deviation

    basis = np.array([x, x * x])
    starts = [_start(x, counts, share) for share in Mixture.starting_shares]
    peaks = [_climb(x, counts, basis, start) for start in starts]
    best = max(peaks, key=lambda s: s.log_likelihood)
    every_degree = np.polynomial.chebyshev.chebvander(
        np.linspace(-1, 1, len(x)), Mixture.free_degree
    )
    polynomials = every_degree.T[3:]  # the basis already reaches degree 2
    start = np.pad(best.parameters, (0, len(polynomials)))
    free = _climb(x, counts, np.vstack([basis, polynomials]), start)
    single = _state(x, counts, basis, np.array([0, 0, 0, -0.5]))
    gain = best.log_likelihood - single.log_likelihood
    misfit = free.log_likelihood - best.log_likelihood

    slope, intercept, _, curvature = best.parameters
    share = float(best.mass @ best.posterior)
    if slope < 0:  # the same mixture with the components' names swapped
        slope, intercept, share = -slope, -intercept, 1 - share
    if gain < Mixture.chance_gain or curvature >= 0:
        raise DegenerateFitError(
            f"two Gaussians describe the {histogram.total} scores no better than one, so there are "
            "no targets, or too few to stand out"
        )
    if min(share, 1 - share) * histogram.total < Mixture.fewest_in_a_class:
        raise DegenerateFitError(
            f"one of the two Gaussians holds only a few outliers among the {histogram.total} scores"
        )
    scale = float(slope / deviation)
    fit = MixtureFit(
        Calibration(scale, float(intercept + bayes_threshold(share) - scale * mean)),
        share,
        separation=float(slope / np.sqrt(-2 * curvature)),
        gain=gain,
        misfit=max(misfit - Mixture.chance_gain, 0) / (share * histogram.total),
    )
    if not fit.is_gaussian or gain < Mixture.decisive_gain:
        _check_shape(fit, (misfit - Mixture.chance_gain) / gain)
    return fit


def require_speakers(fit: MixtureFit, scores: int, utterances: int) -> None:
    """Refuses a fit whose upper Gaussian probably holds copies, genders or channels."""
    speaker_size = 1 + 2 * fit.target_share * scores / utterances
    if utterances / speaker_size < Mixture.fewest_speakers:
        cause = "that would be a few groups, such as genders, and not speakers"
    elif fit.misfit > Mixture.most_misfit_a_target:
        cause = "their shape suggests copies, or segments of one recording, and not speakers"
    elif fit.gain < Mixture.decisive_gain and fit.separation < Mixture.least_indecisive_separation:
        cause = "so few scores cannot tell that from a skew of the non-targets"
    else:
        return
    raise DegenerateFitError(f"{fit}, but {cause}")


def _check_shape(fit: MixtureFit, relative_misfit: float) -> None:
    if fit.target_share > Mixture.most_target_share and fit.separation < Mixture.clear_separation:
        raise DegenerateFitError(
            f"{fit}: it models the non-targets' skew, or groups such as genders, not speakers"
        )
    are_rare = fit.target_share < Mixture.rare_share and fit.separation > Mixture.rare_separation
    if relative_misfit > (Mixture.most_misfit_if_rare if are_rare else Mixture.most_misfit):
        raise DegenerateFitError(
            f"{fit}, but the scores are too skewed or heavy-tailed for it: a freer shape gains "
            f"{relative_misfit:.0%} as much again as the second Gaussian did"
        )


def _start(x: Floats, counts: Floats, share: float) -> Floats:
    """The parameters if the highest `share` of the standardised scores were the targets."""
    targets_so_far = np.maximum(np.cumsum(counts) / counts.sum() - (1 - share), 0)
    high = np.diff(targets_so_far, prepend=0) @ x / share
    low = -high * share / (1 - share)
    variance = max(1 - share * high**2 - (1 - share) * low**2, 1e-6)
    slope = (high - low) / variance
    intercept = -slope * (high + low) / 2 - bayes_threshold(share)
    return np.array([slope, intercept, low / variance, -0.5 / variance])


def _state(x: Floats, counts: Floats, basis: Floats, parameters: Floats) -> _State:
    odds = parameters[0] * x + parameters[1]
    softplus = np.logaddexp(0, odds)
    log_mass = softplus + parameters[2:] @ basis
    log_mass -= log_mass.max()
    mass = np.exp(log_mass)
    log_likelihood = float(counts @ (log_mass - np.log(mass.sum())))
    return _State(parameters, log_likelihood, mass / mass.sum(), np.exp(odds - softplus))


def _climb(x: Floats, counts: Floats, basis: Floats, start: Floats) -> _State:
    """The nearest maximum, by Fisher scoring within a trust region."""
    from scipy.optimize import minimize

    def slopes(state: _State) -> Floats:
        terms = np.vstack([state.posterior * x, state.posterior, basis])
        centred: Floats = terms - (terms @ state.mass)[:, None]
        return centred

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        state = _state(x, counts, basis, parameters)
        return -state.log_likelihood, -slopes(state) @ counts

    def information(parameters: Floats) -> Floats:
        state = _state(x, counts, basis, parameters)
        matrix: Floats = counts.sum() * (slopes(state) * state.mass) @ slopes(state).T
        return matrix

    options: Any = {"maxiter": Mixture.most_steps}
    peak = minimize(
        loss_and_gradient, start, method="trust-exact", jac=True, hess=information, options=options
    )
    return _state(x, counts, basis, peak.x)
