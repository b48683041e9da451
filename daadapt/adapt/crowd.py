"""One speaker who owns much of the pool, such as the agent in every call.

Such a crowd draws the pool's mean toward itself, and then breaks into many small clusters.
"""

import numpy as np

from daadapt.adapt.channels import clean_splits
from daadapt.adapt.pool import Pool
from daadapt.adapt.settings import Settings
from daadapt.adapt.start import Start
from daadapt.arrays import Bools, Ints
from daadapt.cluster.gap import gap_clusters


def find_crowd(
    start: Start, labels: Ints, settings: Settings, random: np.random.Generator
) -> Bools | None:
    """One side of a clean split, if it varies as one speaker does and has no clusters of its own.

    The spread is taken before length normalisation, which stretches the crowd.
    """
    vectors, rows, starting = start.utterances.vectors, start.utterances.rows, settings.starting
    for split in clean_splits(start.pool, settings.splitting):
        for side in split.is_upper, ~split.is_upper:
            own, others = (np.flatnonzero(one)[: starting.sample_size] for one in (side, ~side))
            if min(len(own), len(others)) < starting.fewest_vectors:
                continue
            rest = Pool.of_points(vectors[rows[others]])
            many, one = np.trace(rest.cov), np.trace(rest.within_cov([labels[others]]))
            if one and vectors[rows[own]].var(axis=0).sum() < (one + many) / 2:
                units = start.pool.subset(own).coordinates(start.plda, as_units=True)
                if gap_clusters(units, random)[1] < starting.trusted_gap:
                    return side & (start.utterances.hints.speakers < 0)
    return None
