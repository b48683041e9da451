"""A seeded corpus of speaker embeddings, shaped like the 2013 domain adaptation challenge."""

from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Bools, Ints
from daadapt.simulate.sizes import CHALLENGE, Size, Sizes
from daadapt.simulate.trials import draw_trials
from daadapt.simulate.vectors import PRESETS, Part, Population, draw_domains, draw_part

__all__ = ["CHALLENGE", "PRESETS", "Corpus", "Part", "Population", "Size", "Sizes", "simulate"]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Three parts with no speaker in common, and same-gender trials among `evaluation`'s rows."""

    out_domain: Part
    in_domain: Part
    evaluation: Part
    enrol: Ints
    test: Ints
    is_target: Bools


def simulate(
    sizes: Sizes = CHALLENGE,
    dim: int = 600,
    seed: int = 0,
    population: Population = PRESETS["challenge"],
) -> Corpus:
    """A corpus. Each part depends only on its own size, `dim`, `seed` and `population`."""
    old, new = draw_domains(population, dim, np.random.default_rng((seed, 0)))
    evaluation = draw_part(sizes.evaluation, new, (seed, 3))
    return Corpus(
        draw_part(sizes.out_domain, old, (seed, 1)),
        draw_part(sizes.in_domain, new, (seed, 2), shuffled=True),
        evaluation,
        *draw_trials(evaluation, sizes, np.random.default_rng((seed, 4))),
    )
