"""Moving a model's mean to the new domain."""

from dataclasses import dataclass, replace

import numpy as np

from daadapt.adapt.pool import Pool, effective_speakers
from daadapt.adapt.sample import Sample
from daadapt.adapt.settings import Weighing
from daadapt.adapt.weights import mean_weight, one_sided_shift, share_at_home, speaker_size_by_shape
from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import LengthNormalise, Subtract

LENGTH_SAMPLE = 10_000


@dataclass(frozen=True, eq=False)
class Recentred:
    """The model with its mean moved `weight` of the way to the pool's, and the pool after it."""

    model: Model
    pool: Pool
    weight: float
    at_home: float  # the share of the pool that is from the model's own domain
    beyond_chance: float  # the share of the shift
    doubt: Floats  # the covariance of the mean, where its place is uncertain


def recentre(model: Model, sample: Sample, settings: Weighing) -> Recentred:
    """Moves the mean by the share of its shift that neither chance nor a few voices explain.

    If part of the pool is from the model's own domain, it stays. Wherever its place is in doubt,
    the shift counts as noise, and scores that ignore that direction are right either way.
    """
    vectors, rows, size = sample.vectors, sample.rows, sample.speaker_size
    pool = Pool.of(model, vectors, rows)
    shift = pool.mean - model.plda.mean
    if sample.trust < 0.5:
        size = max(size, speaker_size_by_shape(model, pool, settings))
    at_home = 0.0 if model.knows_no_domain else share_at_home(model.plda, pool)
    stays = float(np.interp(at_home, settings.at_home, (0, 1)))
    beyond_chance = mean_weight(model.plda, pool, size, settings)
    weight = beyond_chance * (1 - stays)
    speakers = sample.trust * effective_speakers(sample.labels)
    doubt = max(float(np.interp(speakers, settings.few_speakers, (1, 0))), stays * at_home)
    doubt_cov = beyond_chance * doubt * np.outer(shift, shift)
    if not weight:
        return Recentred(model, pool, weight, at_home, beyond_chance, doubt_cov)

    if weight > 0.5 and model.chain and isinstance(model.chain[0], Subtract):
        # The new mean has the pool's scale. Normalising first lets other vectors have their own,
        # but where lengths vary much it would turn them into a feature.
        lengths = np.linalg.norm(vectors[rows[:LENGTH_SAMPLE]], axis=1)
        if lengths.std() < settings.even_lengths * lengths.mean():
            model = replace(model, chain=(LengthNormalise(float(lengths.mean())), *model.chain))
    unmoved = (1 - weight) * shift + weight * one_sided_shift(model.plda, pool, settings)
    model = model.recentred(vectors, weight, rows)
    pool = Pool.of(model, vectors, rows)
    plda = replace(model.plda, mean=pool.mean - unmoved)
    return Recentred(replace(model, plda=plda), pool, weight, at_home, beyond_chance, doubt_cov)
