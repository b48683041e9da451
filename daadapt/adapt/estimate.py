"""The new domain's covariances and channels, given the pool's pseudo-speakers."""

from dataclasses import dataclass, replace

import numpy as np

from daadapt.adapt.blend import Blend
from daadapt.adapt.channels import Split, between_domains, unexpected_splits
from daadapt.adapt.recentring import Recentred
from daadapt.adapt.sample import Sample
from daadapt.adapt.settings import Settings
from daadapt.adapt.weights import covariance_weight
from daadapt.backend.model import Model, ScoringMode


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    blend: Blend
    channels: list[Split]  # splits that speakers cross
    doubtful: list[Split]  # those that they do not, which may be genders


def fit_covariances(recentred: Recentred, sample: Sample, settings: Settings) -> Fit:
    """Blends in the pool's covariances, and makes scores blind to channels."""
    model, pool, labels = recentred.model, recentred.pool, sample.labels
    to_ignore = settings.weighing.nuisance_weight
    blend = Blend(model, to_ignore * between_domains(pool, sample.domains), settings.blending, 0.0)
    channels: list[Split] = []
    doubtful: list[Split] = []
    if sample.trust:
        for split in unexpected_splits(pool, labels, blend.unadapted(), settings.splitting):
            is_crossed = split.straddling(labels) > settings.splitting.straddling
            (channels if is_crossed else doubtful).append(split)
    nuisance = blend.nuisance + recentred.doubt + to_ignore * sum(one.cov for one in channels)

    # Alpha already allows for few speakers, so their size counts only by half here.
    size = np.sqrt(sample.speaker_size * settings.starting.usual_speaker_size)
    mismatch = covariance_weight(model, pool, size)
    # The model suits vectors from its own domain as it is, and a change costs them its square. But
    # a pool that lies at the model's mean with plainly other covariances has only been centred.
    is_unclear = float(np.interp(mismatch, settings.weighing.plain_mismatch, (1, 0)))
    at_home = recentred.at_home * max(recentred.beyond_chance, is_unclear)
    weight = sample.trust * mismatch * (1 - at_home) ** 2
    blend = replace(blend, nuisance=nuisance, weight=weight)
    if blend.alpha(labels) >= settings.weighing.least_alpha:
        plda = blend(pool.cov, pool.within_cov(sample.draws), labels)
        # Kaldi's rescaling makes up for shrunk covariances. Well-known ones do better without it.
        if model.is_isotropic and blend.shrinkage(labels) < settings.blending.textbook_shrinkage:
            model = replace(model, scoring=ScoringMode.TEXTBOOK)
    else:
        blend = replace(blend, weight=0.0)
        plda = blend.unadapted()

    if not model.chain:  # Kaldi's format has no room for a step
        return Fit(replace(model, plda=plda), blend, channels, doubtful)
    steps = [one.as_step(pool, plda, one.penalty(model, settings.splitting)) for one in doubtful]
    return Fit(replace(model, plda=plda, chain=(*model.chain, *steps)), blend, channels, doubtful)
