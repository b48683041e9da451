"""Training a whole back end, preprocessing included, from labelled vectors."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats, Ints, blocks
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.preprocessing import Chain, LengthNormalise, Project, Subtract, apply_chain
from daadapt.errors import DaadaptError
from daadapt.inputs import Names, as_labels, as_vectors
from daadapt.linalg import diagonalise, principal_axes
from daadapt.order import value_keys
from daadapt.plda.em import fit_plda, truncated
from daadapt.plda.settings import EM_PASSES, VALIDATION
from daadapt.plda.shrinkage import calibrated, cross_validate, held_out_folds, shrunk
from daadapt.plda.statistics import ROWS_PER_SCATTER, Moments, SpeakerStats

log = logging.getLogger(__name__)

# An array, or a function that starts a new pass over the chunks of a set too large for one.
type VectorSource = ArrayLike | Callable[[], Iterable[Floats]]


@dataclass(frozen=True)
class TrainingOptions:
    rank: int | None = None  # of simplified PLDA; None for two-covariance PLDA
    lda_dim: int | None = None
    whiten: bool = False  # on the training vectors
    whiten_on: Moments | None = None  # on another set, whose mean the model then stores
    shrinkage: float | None = None  # None to cross-validate it, and the scoring mode
    num_em_iters: int = EM_PASSES


DEFAULT_OPTIONS = TrainingOptions()


def moments_of(vectors: VectorSource) -> Moments:
    return Moments.of(vectors() if callable(vectors) else [as_vectors(vectors, "whiten_on")])


class _TrainingSet:
    """Vectors that can be read again and again, with speakers numbered from 0."""

    def __init__(self, vectors: VectorSource, speakers: Names) -> None:
        if callable(vectors):
            self._read, labels = vectors, as_labels(speakers)
        else:
            whole = as_vectors(vectors)
            self._read, labels = lambda: [whole], as_labels(speakers, len(whole))
        if not (labels >= 0).any():
            raise DaadaptError("no vector has a speaker")
        self._labelled = labels >= 0
        self._speakers, self.counts = labels, np.bincount(labels[self._labelled])

    def chunks(self, chain: Chain = (), keep: Ints | None = None) -> Iterator[tuple[Floats, Ints]]:
        """The labelled vectors, or those in rows `keep`, after `chain`, with their speakers."""
        wanted = self._labelled if keep is None else np.isin(np.arange(len(self._speakers)), keep)
        start = 0
        for chunk in self._read():
            for rows in blocks(len(chunk), ROWS_PER_SCATTER):
                place = slice(start + rows.start, start + rows.stop)
                vectors = chunk[rows] if wanted[place].all() else chunk[rows][wanted[place]]
                if len(vectors):
                    speakers = self._speakers[place][wanted[place]]
                    yield apply_chain(chain, vectors) if chain else vectors, speakers
            start += len(chunk)

    def mean(self) -> Floats:
        total = np.sum([vectors.sum(axis=0, dtype=np.float64) for vectors, _ in self.chunks()], 0)
        mean: Floats = total / self.counts.sum()
        return mean

    def stats(self, chain: Chain = ()) -> SpeakerStats:
        return SpeakerStats.of_chunks(self.chunks(chain), len(self.counts))

    def sample(self, chain: Chain) -> tuple[Floats, Ints]:
        """All vectors after `chain` or, from a large set, a sample that their values decide."""
        rows = np.flatnonzero(self._labelled)
        if len(rows) > VALIDATION.most_vectors:
            keys = np.concatenate([value_keys(vectors) for vectors, _ in self.chunks()])
            rows = np.sort(rows[_sample_of_speakers(keys, self._speakers[rows])])
        vectors = np.concatenate([v.astype(np.float32) for v, _ in self.chunks(chain, rows)])
        return vectors, self._speakers[rows]


def _sample_of_speakers(keys: Floats, speakers: Ints) -> Ints:
    """Rows at even steps along the order of their keys: speakers first, then each one's rows."""
    counts = np.bincount(speakers)
    sizes = np.minimum(counts, VALIDATION.most_vectors_a_speaker)
    by_key = np.argsort(np.bincount(speakers, keys) / counts)
    chosen = by_key[
        _even_steps(len(counts), len(counts) * VALIDATION.most_vectors // int(sizes.sum()))
    ]
    order, starts = np.lexsort((keys, speakers)), np.cumsum(counts) - counts
    return np.concatenate([order[starts[s] + _even_steps(counts[s], sizes[s])] for s in chosen])


def _even_steps(length: int, most: int) -> Ints:
    count = min(length, most)
    return np.arange(count) * length // count


def train_kaldi_plda(
    vectors: VectorSource, labels: Names, num_em_iters: int = EM_PASSES, calibrate: bool = False
) -> Model:
    """The estimate of Kaldi's ivector-compute-plda: no preprocessing and no shrinkage."""
    data = _TrainingSet(vectors, labels)
    plda = fit_plda(data.stats(), passes=num_em_iters)
    model = Model(plda, scoring=ScoringMode.KALDI, averages_enrolment=True)
    return calibrated(model, held_out_folds(*data.sample(()))) if calibrate else model


def train_model(
    vectors: VectorSource, labels: Names, options: TrainingOptions = DEFAULT_OPTIONS
) -> Model:
    """A back end for raw vectors. `labels` has a speaker for each, or -1 for none."""
    data = _TrainingSet(vectors, labels)
    centre = Subtract(data.mean())
    projection = _whitener_and_lda(data, len(centre.mean), options)
    stats = data.stats((centre, *_normalising(projection, len(centre.mean))))

    # Dropping directions in which no training vector varies leaves those vectors' lengths as they
    # are, so the statistics can be projected instead of gathered again.
    _, axes = principal_axes(stats.total_cov)
    if 0 < axes.shape[1] < stats.dim:
        log.info("the vectors span only %d of %d dimensions", axes.shape[1], stats.dim)
        projection = axes.T if projection is None else axes.T @ projection
        stats = stats.projected(axes.T * np.sqrt(axes.shape[1] / stats.dim))
    normalising = _normalising(projection, len(centre.mean))

    rank = options.rank and _capped("rank", options.rank, stats)
    plda = fit_plda(stats, rank, options.num_em_iters)
    shrinkage, scoring = options.shrinkage, ScoringMode.TEXTBOOK
    folds = []
    if shrinkage is None:
        folds = held_out_folds(*data.sample((centre, *normalising)))
        shrinkage, scoring = cross_validate(folds)
    plda = truncated(shrunk(plda, shrinkage), rank or plda.dim)
    notes = {"vectors": stats.num_vectors, "speakers": stats.num_speakers, "shrinkage": shrinkage}
    log.info(
        "dimension %d, rank %d, shrinkage %g, %s scoring", plda.dim, plda.rank, shrinkage, scoring
    )
    if options.whiten_on is not None:
        centre = Subtract(options.whiten_on.mean)
    model = Model(plda, (centre, *normalising), scoring, {"training": notes}, shrinkage)
    return calibrated(model, folds) if folds else model


def _normalising(projection: Floats | None, input_dim: int) -> Chain:
    # Length sqrt(dim), as in Kaldi, gives unit variance on average, which is where EM starts.
    if projection is None:
        return (LengthNormalise(input_dim**0.5),)
    return Project(projection), LengthNormalise(len(projection) ** 0.5)


def _whitener_and_lda(data: _TrainingSet, dim: int, options: TrainingOptions) -> Floats | None:
    """The one matrix, on centred raw vectors, that does what the options ask for."""
    raw = data.stats() if options.whiten or options.lda_dim else None
    projection = None
    if raw is not None and options.lda_dim:
        projection = _lda(raw, options.lda_dim)
    if options.whiten_on is not None:
        cov, count = options.whiten_on.cov, options.whiten_on.count
        if len(cov) != dim:
            raise DaadaptError(f"the vectors to whiten on have {len(cov)} dimensions, not {dim}")
        if count < (least := 2 * len(cov if projection is None else projection)):
            raise DaadaptError(
                f"{count} vectors are too few to whiten on; give at least {least}, two a "
                "dimension, or do not whiten"
            )
    elif raw is not None and options.whiten:
        cov = raw.total_cov
    else:
        return projection
    if projection is None:
        return _whitener(cov)
    whitened: Floats = _whitener(projection @ cov @ projection.T) @ projection
    return whitened


def _whitener(cov: Floats) -> Floats:
    variances, axes = principal_axes(cov)
    if not len(variances):
        raise DaadaptError("the vectors to whiten on are all the same; give a set that varies")
    whitener: Floats = (axes / np.sqrt(variances)).T
    return whitener


def _lda(stats: SpeakerStats, dim: int) -> Floats:
    """The most discriminative directions, scaled to unit within-speaker variance as Kaldi's are."""
    whitener = _whitener(stats.total_cov)
    white = stats.projected(whitener)
    # With few vectors the within-speaker scatter is singular, and LDA would pick its null space.
    # A ridge on the diagonal prevents that. Its weight vanishes for a set of usual size.
    scarcity = min(1, (white.dim / max(stats.num_vectors - stats.num_speakers, 1)) ** 2)
    ridge = (whitener * np.diag(stats.within_scatter)) @ whitener.T
    within_cov = (white.within_scatter + scarcity * ridge) / white.num_vectors
    directions, _ = diagonalise(within_cov + 1e-9 * np.eye(white.dim), white.between_scatter)
    if (kept := _capped("LDA dimension", dim, white)) < 2:
        raise DaadaptError(
            "length normalisation leaves nothing of one dimension; give LDA at least two "
            "dimensions and three speakers, or leave it out"
        )
    projection: Floats = directions[:kept] @ whitener
    return projection


def _capped(name: str, wanted: int, stats: SpeakerStats) -> int:
    most = max(1, min(stats.dim, stats.num_speakers - 1))
    if wanted > most:
        log.warning(
            "%s %d lowered to %d, the most that %d speakers in %d dimensions support",
            *(name, wanted, most, stats.num_speakers, stats.dim),
        )
    return min(wanted, most)
