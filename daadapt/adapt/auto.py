"""Adaptation without labels or settings. docs/adaptation.md explains and measures each step."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from daadapt.adapt.covariance import moments_of
from daadapt.adapt.result import Adaptation
from daadapt.adapt.rounds import Rounds
from daadapt.adapt.screening import is_copy, is_surplus
from daadapt.adapt.weights import covariance_weight, mean_weight
from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.factors import Formula
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import with_length
from daadapt.backend.sides import Side
from daadapt.cluster.gap import SPEAKERLESS_GAP, gap_clusters
from daadapt.cluster.gibbs import redraw_labels
from daadapt.inputs import as_vectors
from daadapt.linalg import diagonalise, from_axes
from daadapt.order import value_order
from daadapt.plda.shrinkage import shrunk_cov
from daadapt.plda.statistics import Moments

log = logging.getLogger(__name__)

FEWEST_VECTORS_TO_CLUSTER = 40
# Clusters earn no trust at the first gap and all at the second.
GAP_RANGE = (SPEAKERLESS_GAP, 0.03)
CERTAIN_GAP_RANGE = (0.03, 0.08)
# Sampling errors assume at least this many vectors a speaker, found or not.
LEAST_SPEAKER_SIZE = 10
LEAST_ALPHA = 0.05  # a smaller one is not worth its risk


@dataclass(frozen=True)
class Settings:
    """The constants of `adapt`, named so that the accuracy benchmark can vary them."""

    speaker_size_for_excess: float = 5.0  # a larger one counts less variance as the channel's
    temperature: float = 1.6  # real vectors are not Gaussian, so PLDA's odds are too sure
    sweeps: int = 4
    most_rounds: int = 8
    vectors_per_dimension: float = 6.0
    shrinkage_share: float = 0.7  # of the training shrinkage, for the in-domain covariances


DEFAULT_SETTINGS = Settings()


def adapt(model: Model, vectors: ArrayLike, settings: Settings = DEFAULT_SETTINGS) -> Model:
    """The model adapted to these raw vectors. Its notes record what was chosen."""
    return adaptation(model, as_vectors(vectors), settings).model


def adaptation(
    model: Model, pool: Floats, settings: Settings = DEFAULT_SETTINGS, seed: int = 0
) -> Adaptation:
    random = np.random.default_rng(seed)
    model = model.as_plda(pool.shape[1])
    report: dict[str, Any] = {"method": "auto", "vectors": len(pool)}
    # With the rows in an order that their values decide, the draws ignore the input's order.
    order = value_order(pool)
    rows = order[_screened(model, pool[order], random, report)]
    vectors = pool[rows]
    cautious, found, gap = _first_clusters(model, vectors, settings, random, report)
    model = _with_moved_mean(model, vectors, found, gap, report)
    points = model.preprocess(vectors)
    if blend := _chosen_blend(model, points, found, gap, settings, report):
        plda, found = _refined(blend, cautious, points, found, settings, random, report)
        model = replace(model, plda=plda)
    labels = np.full(len(pool), -1)
    labels[rows] = found
    return Adaptation.of(model, report, labels)


def _first_clusters(
    model: Model,
    vectors: Floats,
    settings: Settings,
    random: np.random.Generator,
    notes: dict[str, Any],
) -> tuple[Plda, Ints, float]:
    if len(vectors) < FEWEST_VECTORS_TO_CLUSTER:
        return model.plda, np.arange(len(vectors)), 0.0
    points = model.recentred(vectors).preprocess(vectors)
    cautious = _with_excess_as_channel(model.plda, Moments.of([points]), settings, notes)
    u = _coordinates(cautious, points) * np.sqrt(
        Formula(cautious.psi[: cautious.rank]).cross_weights()
    ).astype("f")
    labels, gap = gap_clusters(with_length(u), random)
    notes |= {"gap": round(gap, 4), "first_clusters": int(labels.max()) + 1}
    log.info(
        "Ward's linkage gives %d clusters, which explain %.1f%% more variance than chance",
        *(labels.max() + 1, 100 * gap),
    )
    return cautious, labels, gap


def _speaker_size(labels: Ints) -> float:
    return float(np.bincount(labels)[labels].mean())


def _with_moved_mean(
    model: Model, vectors: Floats, labels: Ints, gap: float, notes: dict[str, Any]
) -> Model:
    before = moments_of(model, vectors)
    # A few unclear clusters are broad groups such as the genders, which leave the mean well known.
    certain_size = _speaker_size(labels) * float(np.interp(gap, CERTAIN_GAP_RANGE, (0, 1)))
    weight = mean_weight(model.plda, before, max(certain_size, LEAST_SPEAKER_SIZE))
    log.info("%.0f%% of the mean's shift is beyond chance; moving it that far", 100 * weight)
    notes["mean_weight"] = round(weight, 4)
    model = model.recentred(vectors, weight)
    mean = moments_of(model, vectors).mean - (1 - weight) * (before.mean - model.plda.mean)
    return replace(model, plda=replace(model.plda, mean=mean))


def _chosen_blend(
    model: Model,
    points: Floats,
    labels: Ints,
    gap: float,
    settings: Settings,
    notes: dict[str, Any],
) -> "_Blend | None":
    data, size = Moments.of([points]), max(_speaker_size(labels), LEAST_SPEAKER_SIZE)
    trust = float(np.interp(gap, GAP_RANGE, (0, 1)))
    alpha = trust * covariance_weight(
        model.plda, data, size, model.shrinkage, settings.vectors_per_dimension
    )
    notes |= {"trust": round(trust, 4), "alpha": round(alpha, 4) if alpha >= LEAST_ALPHA else 0}
    if alpha >= LEAST_ALPHA:
        log.info("alpha %.2f, from the mismatch, the set's size and the clusters' clarity", alpha)
        return _Blend(model.plda, data.cov, alpha, model.shrinkage * settings.shrinkage_share)
    if trust == 1:
        log.info("the covariances differ little more than by chance, so only the mean is adapted")
    else:
        log.warning(
            "these %d vectors do not support clustering (too few, or speakers do not clearly "
            "recur), so only the mean is adapted",
            len(points),
        )
    return None


@dataclass(frozen=True)
class _Blend:
    """Interpolation with in-domain covariances that add up to the in-domain total."""

    out_of_domain: Plda
    total_cov: Floats
    alpha: float
    shrinkage: float

    def __call__(self, within_cov: Floats) -> Plda:
        old, alpha = self.out_of_domain, self.alpha
        return Plda.from_covariances(
            old.mean,
            alpha * shrunk_cov(self.total_cov - within_cov, self.shrinkage)
            + (1 - alpha) * old.between_cov,
            alpha * shrunk_cov(within_cov, self.shrinkage) + (1 - alpha) * old.within_cov,
        )


def _screened(
    model: Model, vectors: Floats, random: np.random.Generator, notes: dict[str, Any]
) -> Ints:
    z = Side.of(replace(model, scoring=ScoringMode.TEXTBOOK), vectors, dtype=np.float32).z
    psi = model.plda.psi[: model.plda.rank]
    distinct = np.flatnonzero(~is_copy(z, psi))
    kept = distinct[~is_surplus(z[distinct], psi, random)]
    notes |= {"copies": len(z) - len(distinct), "crowded": len(distinct) - len(kept)}
    if notes["copies"]:
        log.info("leaving out %d vectors that are all but copies of others", notes["copies"])
    if notes["crowded"]:
        log.info("leaving out %d vectors of a crowd that looks like one speaker", notes["crowded"])
    return kept


def _with_excess_as_channel(
    plda: Plda, data: Moments, settings: Settings, notes: dict[str, Any]
) -> Plda:
    """The model for the first clustering, which must not take a new channel for speakers."""
    to_axes, ratios = diagonalise(plda.total_cov, data.cov)
    # The largest ratio that sampling alone gives (Marchenko and Pastur).
    by_chance = (1 + np.sqrt(settings.speaker_size_for_excess * plda.dim / data.count)) ** 2
    notes["excess_directions"] = int(np.sum(ratios > by_chance))
    log.info(
        "%d directions have over %.1f times the model's variance; taking that as noise at first",
        *(notes["excess_directions"], by_chance),
    )
    excess = from_axes(plda.total_cov @ to_axes.T, np.maximum(ratios - by_chance, 0))
    return Plda.from_covariances(data.mean, plda.between_cov, plda.within_cov + excess)


def _refined(
    blend: _Blend,
    plda: Plda,
    points: Floats,
    labels: Ints,
    settings: Settings,
    random: np.random.Generator,
    notes: dict[str, Any],
) -> tuple[Plda, Ints]:
    """Stochastic EM: redraw the labels under the model, and the model from the labels."""
    rounds, estimates = Rounds(), []
    for number in range(1, settings.most_rounds + 1):
        z, psi = _coordinates(plda, points), plda.psi[: plda.rank]
        draws = [labels]
        for _ in range(settings.sweeps):
            draws.append(labels := redraw_labels(z, psi, labels, settings.temperature, random))
        within_cov = np.mean(
            [_within_cov(points, blend.total_cov, draw) for draw in draws[1:] or draws], axis=0
        )
        estimates.append(within_cov)
        notes |= {"rounds": number, "clusters": len(np.unique(labels))}
        log.info("round %d: %d clusters", number, notes["clusters"])
        if rounds.is_last(plda, within_cov, len(points) - notes["clusters"]):
            log.info("the estimate has settled; more rounds would feed on their own errors")
            break
        plda = blend(within_cov)
    # The first round still follows the cautious model; averaging the rest smooths the draws.
    return blend(np.mean(estimates[1:] or estimates, axis=0)), labels


def _coordinates(plda: Plda, points: Floats) -> Floats:
    # Kaldi's rescaling keeps noisy utterances from forming clusters of their own.
    return Side.of(Model(plda, scoring=ScoringMode.KALDI), points, dtype=np.float32).z


def _within_cov(points: Floats, total_cov: Floats, labels: Ints) -> Floats:
    _, sizes, sums = sum_by_label(points, labels)
    weighted = (sums - np.outer(sizes, sums.sum(axis=0) / len(points))) / np.sqrt(sizes)[:, None]
    return (len(points) * total_cov - weighted.T @ weighted) / (len(points) - len(sizes))
