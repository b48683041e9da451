"""Cutting a pool that is too large for memory down to a part, as it streams past.

A random sample would leave no speaker two vectors. The part is instead all that lies on one side
of a few planes, which separate few vectors from the rest of their speaker's. Once the speakers are
found, mirroring some of them in the planes gives the part the whole pool's mean and covariance.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from daadapt.arrays import Bools, Floats, blocks, sum_by_label
from daadapt.backend.model import Model
from daadapt.cluster.pool import Pool, dealt
from daadapt.cluster.speakers import Speakers
from daadapt.inputs import as_vectors
from daadapt.linalg import symmetric_power
from daadapt.order import steady_order, value_keys
from daadapt.progress import progress
from daadapt.threads import parallel_map

# A function that starts a new pass over the chunks of a set of raw vectors.
type Passes = Callable[[], Iterable[Floats]]


@dataclass(frozen=True, eq=False)
class Thinned:
    """The raw vectors with (x - whole.mean) . normal > 0 for each column of `normals`.

    Those products are uncorrelated, and have unit variance, in the whole pool of `count` vectors.
    """

    vectors: Floats
    count: int
    whole: Pool  # a random sample of raw vectors
    normals: Floats
    to_label: Floats | None = None  # all the vectors, if they are to get labels

    def mirrored(self, speakers: Speakers) -> Floats:
        """The vectors, with each speaker on a side of every plane that is as good as random.

        Only a speaker's mean is mirrored, since mirrored vectors would vary in other directions.
        """
        vectors, planes = self.vectors, self.normals.shape[1]
        labels = speakers.draws[-1][speakers.place_of]
        sides = dealt(speakers.draws[-1], 2**planes)[speakers.place_of]
        is_flipped = (sides[:, None] >> np.arange(planes)) & 1
        heights = vectors @ self.normals.astype(vectors.dtype) - self.whole.mean @ self.normals
        _, sizes, sums = sum_by_label(heights, labels)
        steps = (2 * is_flipped * (sums / sizes[:, None])[labels]).astype(vectors.dtype)
        moved: Floats = vectors - steps @ (self.whole.cov @ self.normals).T.astype(vectors.dtype)
        return moved


@dataclass(frozen=True)
class Thinning:
    """A streamed pool of more than `most_vectors` is cut down to at most about `part_size`."""

    most_vectors: int = 1_000_000
    part_size: int = 500_000
    sample_size: int = 50_000


def thinned(model: Model, passes: Passes, settings: Thinning | None = None) -> Thinned | Floats:
    """A pool for `Backend.adapt`, after three passes: all of it if it is small, or else a part."""
    settings = settings or Thinning()
    count = sum(len(chunk) for chunk in passes())
    if count <= settings.most_vectors:
        return np.concatenate([as_vectors(chunk) for chunk in passes()])

    def chosen(name: str, is_chosen: Callable[[Floats], Bools]) -> Floats:
        parts, chunks = [], map(as_vectors, passes())
        with progress(name, count) as advance:
            for size, part in parallel_map(lambda one: (len(one), one[is_chosen(one)]), chunks):
                parts.append(part)
                advance(size)
        return np.concatenate(parts)

    def is_drawn(vectors: Floats) -> Bools:
        # The last digits of a key are as good as random, and ignore the order of the input.
        digits = np.frexp(value_keys(vectors))[0] * 2**16 % 1
        drawn: Bools = digits < settings.sample_size / count
        return drawn

    sample = chosen("sampling", is_drawn)
    sample = sample[steady_order(sample)]
    whole = Pool.of_points(sample)
    planes = math.ceil(math.log2(count / settings.part_size))
    normals = _speaker_directions(model, sample, whole)[:, :planes]
    normals = normals @ symmetric_power(normals.T @ whole.cov @ normals, -0.5)
    part = chosen("thinning", lambda one: (one @ normals - whole.mean @ normals).min(axis=1) > 0)
    return Thinned(part, count, whole, normals)


def thinned_for_labels(model: Model, vectors: Floats) -> Thinned | Floats:
    """A pool that gives the model of the streamed vectors, and labels for all of them."""
    settings = Thinning()
    if len(vectors) <= settings.most_vectors:
        return vectors
    pool = thinned(model, lambda: (vectors[rows] for rows in blocks(len(vectors), 4096)), settings)
    assert isinstance(pool, Thinned)
    return replace(pool, to_label=vectors)


def _speaker_directions(model: Model, sample: Floats, whole: Pool) -> Floats:
    """Columns of weights on raw vectors, those that vary most by speaker first."""
    if model.is_cosine:  # the widest axes may be channels
        axes: Floats = np.linalg.eigh(whole.cov)[1][:, ::-1]
        return axes[:, len(axes) // 8 :]
    z = model.linear().recentred(sample).preprocess(sample) @ model.plda.transform.T
    weights: Floats = np.linalg.lstsq(whole.cov, whole.points.T @ z / len(z), rcond=1e-8)[0]
    return weights
