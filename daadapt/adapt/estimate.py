"""The new domain's mean and covariances, given the pool's pseudo-speakers."""

from dataclasses import dataclass, replace

import numpy as np

from daadapt.adapt.blend import Blend
from daadapt.adapt.channels import Split, between_domains, find_splits
from daadapt.adapt.pool import Pool, effective_speakers, numbered, places_in_clusters
from daadapt.adapt.settings import Settings
from daadapt.adapt.speakers import Speakers
from daadapt.adapt.weights import covariance_weight, mean_weight
from daadapt.arrays import Floats, Ints
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import LengthNormalise, Subtract


@dataclass(frozen=True, eq=False)
class Sample:
    """The utterances that stand for the domain, with their likeliest and their drawn speakers."""

    vectors: Floats
    rows: Ints
    labels: Ints
    draws: list[Ints]
    domains: Ints
    trust: float
    speaker_size: float  # how many vectors the speaker of an average vector has


@dataclass(frozen=True, eq=False)
class Recentred:
    """The model with its mean moved `weight` of the way to the pool's, and the pool after it."""

    model: Model
    pool: Pool
    weight: float
    shift: Floats  # the whole way, in the PLDA's space


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    blend: Blend
    within_cov: Floats
    channels: list[Split]
    doubtful: list[Split]


def balanced_sample(speakers: Speakers, settings: Settings) -> Sample:
    """No speaker may outweigh the others, and a large pool gives only some of its speakers."""
    labels, utterances = speakers.found.labels, speakers.utterances
    sizes = np.bincount(labels)
    typical = np.median(sizes[sizes > 1]) if sizes.max() > 1 else 1
    is_kept = places_in_clusters(labels) < settings.largest_speaker * typical
    is_kept &= labels % np.ceil(is_kept.sum() / settings.most_vectors) == 0
    kept = np.flatnonzero(is_kept)
    labels = numbered(labels[kept])
    # A few unclear clusters are broad groups such as the genders, which leave the mean well known.
    size = (
        len(kept)
        / effective_speakers(labels)
        * np.interp(speakers.gap, settings.clear_gap_range, (0, 1))
    )
    return Sample(
        utterances.vectors,
        utterances.rows[kept],
        labels,
        [numbered(draw[kept]) for draw in speakers.found.draws],
        utterances.hints.domains[kept],
        speakers.trust,
        max(float(size), settings.least_speaker_size),
    )


def recentre(model: Model, sample: Sample) -> Recentred:
    """Moves the mean by the share of its shift that is beyond sampling error."""
    vectors, rows = sample.vectors, sample.rows
    pool = Pool.of(model, vectors, rows)
    shift = pool.mean - model.plda.mean
    weight = mean_weight(model.plda, shift, len(rows), sample.speaker_size)
    if not weight:
        return Recentred(model, pool, weight, shift)
    if weight > 0.5 and model.chain and isinstance(model.chain[0], Subtract):
        # The new mean has the pool's scale. Normalising first lets other vectors have their own.
        length = np.median(np.linalg.norm(vectors[rows[:10_000]], axis=1))
        model = replace(model, chain=(LengthNormalise(float(length)), *model.chain))
    model = model.recentred(vectors, weight, rows)
    pool = Pool.of(model, vectors, rows)
    plda = replace(model.plda, mean=pool.mean - (1 - weight) * shift)
    return Recentred(replace(model, plda=plda), pool, weight, shift)


def fit_covariances(recentred: Recentred, sample: Sample, settings: Settings) -> Fit:
    """Blends in the pool's covariances, and makes scores blind to channels."""
    model, pool, labels = recentred.model, recentred.pool, sample.labels
    nuisance = settings.nuisance_weight * between_domains(pool, sample.domains)
    channels, doubtful, weight = [], [], 0.0
    if sample.trust:
        expected = Blend(model, nuisance, settings).unadapted()
        for split in find_splits(pool, labels, expected, settings.splitting):
            if split.straddling > settings.splitting.straddling:
                channels.append(split)
                nuisance = nuisance + settings.nuisance_weight * split.cov
            else:
                doubtful.append(split)
        weight = sample.trust * covariance_weight(
            model, pool.cov, len(pool), settings.least_speaker_size
        )
    # The shift may be a few voices and not the domain. Scores that ignore it are right either way.
    speakers = sample.trust * effective_speakers(labels)
    doubt = settings.few_speakers / (settings.few_speakers + speakers) * recentred.weight
    nuisance = nuisance + doubt * np.outer(recentred.shift, recentred.shift)

    blend = Blend(model, nuisance, settings, weight)
    if blend.alpha(labels) < settings.least_alpha:
        blend = replace(blend, weight=0.0)
    within_cov = pool.within_cov(sample.draws)
    plda = blend(pool.cov, within_cov, labels) if blend.weight else blend.unadapted()
    # Speakers never cross a doubtful split, so it may be gender. Other toolkits lack this step.
    steps = [split.as_step(pool, plda, settings.splitting.penalty) for split in doubtful]
    chain = (*model.chain, *steps) if model.chain else ()
    return Fit(replace(model, plda=plda, chain=chain), blend, within_cov, channels, doubtful)
