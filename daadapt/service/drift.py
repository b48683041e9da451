"""Whether a model's thresholds hold on unlabelled vectors.

The vectors are grouped into pseudo-speakers. Pairs across them are impostors, and the share of
those that reach a threshold is the false-accept rate to expect.
"""

import logging
import math
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import ROWS_PER_BLOCK, Floats, Ints, blocks, sum_by_label
from daadapt.backend.factors import Factors, plda_factors
from daadapt.backend.model import Model
from daadapt.backend.scorer import score_matrix
from daadapt.backend.sides import Side
from daadapt.errors import DaadaptError
from daadapt.order import value_order

log = logging.getLogger(__name__)

MOST_VECTORS = 4000
# One speaker's vectors also fall into a few clusters, though not into clear ones.
FEWEST_SPEAKERS, FEWEST_CLEAR_SPEAKERS = 10, 6
ONE_SPEAKERS_VARIANCE = 0.7  # of the pool's; real speakers' vectors mostly have less
SPLIT_LIKENESS = 0.7  # of the way from the score across clusters to that within one
VECTORS_A_SPEAKER = 20  # one who has more weighs as this many
TOLERANCE = 2  # a rate holds up to this multiple of the promise
STANDARD_ERRORS = 2  # by which a rate must exceed the promise for chance not to explain it
JUNK_LENGTH = 0.5  # of the usual

REMEDY = (
    "Make sure that these vectors come from the pool's extractor, and were centred and scaled as "
    "the pool was. If so, adapt again on the old pool and these together."
)

# The quick test before scoring.
SCREENED = 64
FEWEST_CLUSTERED, MOST_CLUSTERED = 50, 600
ALARMING_EXCESS = 5


@dataclass(frozen=True, eq=False)
class Check:
    """What `Backend.check` found."""

    holds: bool | None  # None if the speakers are too few to tell
    fa_rates: dict[float, float]  # from each promised rate to the one to expect; empty if too few
    speakers: int  # the pseudo-speakers among the vectors that were sampled
    junk: Ints  # the rows that look like junk
    verdict: str
    advice: list[str]


def check(model: Model, vectors: Floats) -> Check:
    if not model.thresholds:
        raise DaadaptError("the model has no thresholds to check; adapt it to a larger pool")
    model.preprocess(vectors[:1])  # checks the dimension
    passes, can_tell = _clustered_passes(model, vectors, MOST_VECTORS)
    lengths = _relative_lengths(model, vectors)
    rates = dict(zip(model.thresholds, passes.rates.tolist(), strict=True)) if can_tell else {}
    usual, junk = float(np.median(lengths)), np.flatnonzero(lengths < JUNK_LENGTH)
    is_scaled = not JUNK_LENGTH <= usual <= 1 / JUNK_LENGTH
    holds: bool | None
    if can_tell and (broken := passes.broken(model, TOLERANCE)):
        holds, rate, advice = False, max(broken), [REMEDY]
        verdict = (
            f"The thresholds do not hold: about {100 * rates[rate]:.2g}% of impostors will pass "
            f"where {100 * rate:g}% should."
        )
    elif can_tell:
        holds, verdict, advice = True, "The thresholds hold on these vectors.", []
    elif is_scaled:
        holds, advice = False, []
        verdict = "The thresholds do not hold: these vectors are unlike the pool's."
    else:
        holds, advice = None, ["Give several vectors each of a dozen speakers or more."]
        verdict = "There are too few speakers to tell whether the thresholds hold."
    if is_scaled:
        advice.append(f"They are {usual:.2g} times as long as the pool's; scale both alike.")
    if len(junk):
        advice.append(
            f"{len(junk)} of the {len(vectors)} vectors are under half the usual length. They may "
            "be silence or noise, which match each other; if so, leave them out."
        )
    return Check(holds, rates, passes.speakers, junk, verdict, advice)


def warn_of_drift(model: Model, vectors: Floats) -> bool:
    """Warns if the thresholds will be several times off, and says whether it did.

    Usually a few pairs show that they are not. If many of those pass, the set may just be of few
    speakers, and only then is a small sample clustered.
    """
    few = vectors[:: max(1, len(vectors) // SCREENED)]
    model.preprocess(few[:1])  # checks the dimension
    if not model.check_like_pool(few):
        return True
    if not model.thresholds or len(vectors) < FEWEST_CLUSTERED:
        return False
    if is_drift := _pass_too_often(model, Side.of(model, few), vectors):
        log.warning(
            "these vectors are unlike those that the model's thresholds were set on, and several "
            "times as many impostors will pass; `daadapt check` says how many, and what to do"
        )
    return is_drift


def _pass_too_often(model: Model, few: Side, vectors: Floats) -> bool:
    rate, scores = max(model.thresholds), score_matrix(model, few, few)
    passing = scores[np.triu_indices(len(few), 1)] >= model.thresholds[rate]
    if passing.mean() < ALARMING_EXCESS * rate:
        return False
    passes, can_tell = _clustered_passes(model, vectors, MOST_CLUSTERED)
    return can_tell and rate in passes.broken(model, ALARMING_EXCESS)


def _relative_lengths(model: Model, vectors: Floats) -> Floats:
    """Beside the usual length in the model's pool, or else among these vectors."""
    squares = np.vecdot(vectors, vectors)
    usual = model.pool.energy if model.pool else float(np.median(squares))
    lengths: Floats = np.sqrt(squares / usual)
    return lengths


@dataclass(frozen=True, eq=False)
class Passes:
    """For each of a model's thresholds, the share of impostors that pass and its standard error."""

    speakers: int
    rates: Floats
    errors: Floats

    @classmethod
    def of(cls, model: Model, vectors: Floats, labels: Ints) -> Passes:
        sizes, factors = np.bincount(labels), plda_factors(model, vectors, np.float32)
        weights = np.minimum(1, VECTORS_A_SPEAKER / sizes[labels])
        passing = np.empty((len(model.thresholds), len(vectors)))
        for rows in blocks(len(vectors), ROWS_PER_BLOCK):
            scores = factors[rows].scores(factors)
            scores[labels[rows, None] == labels] = -np.inf
            for place, threshold in enumerate(model.thresholds.values()):
                passing[place, rows] = (scores >= threshold) @ weights
        # The speakers are independent, and the pairs are not: each pair has two speakers.
        own_weights = np.bincount(labels, weights)
        pairs = own_weights * (weights.sum() - own_weights)
        passed = np.array([np.bincount(labels, weights * row) for row in passing])
        total = max(pairs.sum(), 1)
        rates = passed.sum(axis=1) / total
        errors = 2 * np.linalg.vector_norm(passed - np.outer(rates, pairs), axis=1) / total
        # Among few speakers, a pair of look-alikes may account for all that pass.
        speakers = int(np.count_nonzero(sizes))
        least = np.sqrt(np.abs(rates * (1 - rates)) / max(math.comb(speakers, 2), 1))
        return cls(speakers, rates, np.maximum(errors, least))

    def broken(self, model: Model, excess: float) -> list[float]:
        """The promised rates that are exceeded so many times, and by more than chance."""
        promised = np.array(list(model.thresholds))
        is_sure = self.rates - STANDARD_ERRORS * self.errors > promised
        broken: list[float] = promised[is_sure & (self.rates > excess * promised)].tolist()
        return broken


def _clustered_passes(model: Model, vectors: Floats, most: int) -> tuple[Passes, bool]:
    """Of a sample's pseudo-speakers, and whether they are enough to go by."""
    from daadapt.cluster.speakers import find_speakers

    sample = vectors[value_order(vectors)[:most]]
    found = find_speakers(model, sample)
    passes = Passes.of(model, sample, _without_splits(model, sample, found.labels))
    if passes.broken(model, TOLERANCE):  # not by split speakers, so the joins only hide impostors
        passes = Passes.of(model, sample, found.labels)
    if found.are_clear:
        return passes, passes.speakers >= FEWEST_CLEAR_SPEAKERS
    variance = float(sample.var(axis=0, dtype=np.float64).sum())
    may_be_one = model.pool and variance < ONE_SPEAKERS_VARIANCE * model.pool.variance
    return passes, passes.speakers >= FEWEST_SPEAKERS and not may_be_one


def _without_splits(model: Model, vectors: Floats, labels: Ints) -> Ints:
    """Joins clusters that score against each other nearly as they do within themselves.

    A speaker who owns much of a set may be cut into parts, whose pairs would pass for impostors.
    """
    factors = plda_factors(model, vectors)
    _, sizes, sums = sum_by_label(factors.u, labels)
    means = Factors(sums / sizes[:, None], np.bincount(labels, factors.q) / sizes)
    if len(sizes) < 2 or sizes.max() < 2:
        return labels
    scores = means.scores(means)  # the mean of each pair of clusters
    with_self = np.bincount(labels, np.vecdot(factors.u, factors.u) + 2 * factors.q)
    within = (sizes**2 * scores.diagonal() - with_self).sum() / (sizes @ (sizes - 1))
    across = np.quantile(scores, 0.25)
    bar = max(across + SPLIT_LIKENESS * (within - across), min(model.thresholds.values()))
    groups = np.arange(len(sizes))
    for cluster in np.argsort(-sizes, stable=True):
        if groups[cluster] == cluster:
            groups[(scores[cluster] > bar) & (sizes <= sizes[cluster])] = cluster
    return groups[labels]
