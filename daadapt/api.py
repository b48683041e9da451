"""`Backend`, the public face of the library. The verbs call it too."""

# Without this, `inspect.signature` fails on the names that only the type checker imports.
from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daadapt.arrays import Floats, Ints
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda
from daadapt.backend.normalisation import (
    cohort_stats,
    normalise_blocks,
    normalise_in_place,
    normalise_trials,
)
from daadapt.backend.preprocessing import Subtract
from daadapt.backend.scorer import score_blocks, score_matrix, score_sides
from daadapt.backend.sides import Side, both_sides, trial_sides
from daadapt.calibration.settings import PRIOR, check_prior
from daadapt.errors import DaadaptError
from daadapt.inputs import (
    Names,
    as_cohort,
    as_covariance,
    as_enrolled,
    as_integers,
    as_labels,
    as_numbers,
    as_vectors,
)
from daadapt.options import Given, check_number, check_rescaling, check_whole
from daadapt.plda.settings import EM_PASSES, check_training_options

if TYPE_CHECKING:
    from daadapt.adapt.result import Adaptation
    from daadapt.adapt.thinning import Thinned
    from daadapt.calibration.record import CheckedCalibration
    from daadapt.io.streams.files import Name
    from daadapt.plda.training import VectorSource
    from daadapt.service.drift import Check
    from daadapt.service.gallery import Gallery, Identification


def _returning_backend[**Parameters](
    adaptation: Callable[Concatenate[Backend, Parameters], Adaptation],
) -> Callable[Concatenate[Backend, Parameters], Backend]:
    """`adapt`, with the signature and the docstring of `adaptation`."""

    @wraps(adaptation, assigned=["__doc__"])
    def adapt(self: Backend, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Backend:
        return type(self)(adaptation(self, *args, **kwargs).model)

    return adapt


def _screen(model: Model, *sides: ArrayLike | Side) -> None:
    """Warns of raw vectors that are plainly unlike those that the model was fitted to."""
    if model.thresholds or model.pool:
        from daadapt.service.drift import warn_of_drift

        for side in {id(side): side for side in sides if not isinstance(side, Side)}.values():
            if warn_of_drift(model, as_vectors(side)):
                return


@dataclass(frozen=True, eq=False)
class Backend:
    """Turns raw embeddings into scores. It never changes: `adapt` returns a new one.

    Vectors are anything that `numpy.asarray` makes a (vectors, dimension) array of. Bad input
    raises `DaadaptError`.
    """

    model: Model

    @classmethod
    def cosine(cls) -> Self:
        """Plain cosine scoring, of any dimension."""
        return cls(Model.cosine())

    @classmethod
    def train(
        cls,
        vectors: VectorSource,
        speakers: Names,
        *,
        lda_dim: int | None = None,
        shrinkage: float | None = None,
        rank: int | None = None,
        whiten: bool = False,
        whiten_on: VectorSource | None = None,
        num_em_iters: int = EM_PASSES,
        format: str = "hdf5",
        calibrate: bool = False,
    ) -> Self:
        """A PLDA back end, from (N, D) vectors and their N speakers, as `daadapt train-plda` gives.

        In place of an array too large to hold, give a function that yields its chunks afresh.

        lda_dim: the dimension to which LDA reduces the vectors first.
        shrinkage: from 0 to 1, toward a multiple of the identity; by default cross-validated.
        rank: of the speaker subspace, for simplified PLDA.
        whiten, whiten_on: whiten on the training vectors, or on these (M, D) others.
        format: "kaldi" for ivector-compute-plda's estimate, with none of the above.
        calibrate: give such a Kaldi model a calibration too, as ours have by default.
        """
        from daadapt.plda import training

        check_training_options(
            Given.of(
                lda_dim=lda_dim,
                shrinkage=shrinkage,
                rank=rank,
                whiten=whiten,
                whiten_on=whiten_on,
                num_em_iters=num_em_iters,
                format=format,
                calibrate=calibrate,
            )
        )
        if format == "kaldi":
            return cls(training.train_kaldi_plda(vectors, speakers, num_em_iters, calibrate))
        moments = None if whiten_on is None else training.moments_of(whiten_on)
        options = training.TrainingOptions(rank, lda_dim, whiten, moments, shrinkage, num_em_iters)
        return cls(training.train_model(vectors, speakers, options))

    @classmethod
    def from_covariances(
        cls, mean: ArrayLike, between_cov: ArrayLike, within_cov: ArrayLike
    ) -> Self:
        """The textbook PLDA with this (D,) mean and these (D, D) covariances of raw vectors."""
        mean = as_numbers(mean, "the mean's values").astype(np.float64)
        between = as_covariance(between_cov, mean, "between_cov")
        within = as_covariance(within_cov, mean, "within_cov", is_definite=True)
        return cls(
            Model(Plda.from_covariances(np.zeros_like(mean), between, within), (Subtract(mean),))
        )

    @classmethod
    def load(cls, path: Name) -> Self:
        """A model file of ours or of Kaldi's."""
        from daadapt.io.models import read_model

        try:
            return cls(read_model(path)[0])
        except OSError as error:
            raise DaadaptError(f"cannot read {path}: {error.strerror}") from error

    def save(self, path: Name) -> None:
        """Writes an HDF5 model file. It never replaces a file of another kind."""
        from daadapt.io.models import write_model
        from daadapt.io.outputs import Output, check_outputs

        check_outputs((path, Output.MODEL))
        write_model(path, self.model)

    @property
    def thresholds(self) -> dict[float, float]:
        """From a false-accept rate to the score at which to accept. Empty if none were learned."""
        return dict(self.model.thresholds)

    def adaptation(
        self,
        pool: ArrayLike | Thinned,
        method: str | None = None,
        *,
        labels: Names | None = None,
        same_speaker: Names | None = None,
        domains: Names | None = None,
        seed: int | None = None,
        alpha: float | None = None,
        clusterer: str | None = None,
        similarity: str | None = None,
        num_clusters: int | None = None,
        threshold: float | None = None,
        stop: str | None = None,
        rounds: int | None = None,
        within_covar_scale: float | None = None,
        between_covar_scale: float | None = None,
        mean_diff_scale: float | None = None,
    ) -> Adaptation:
        """Adapts to the domain of an (N, D) pool, as `daadapt adapt` does.

        `adapt` returns the new back end. `adaptation` returns its model, with a report and the
        pool's pseudo-speakers. An option that is None has the verb's default.

        method: by default "auto", or the method that the other options belong to.
        labels, same_speaker, domains: N values each, with None where unknown: the speakers, groups
            that each have one speaker, and channels for scores to ignore.
        alpha: for "interpolate", the in-domain model's weight.
        clusterer, similarity, num_clusters, threshold, stop, rounds: how "interpolate" clusters.
        within_covar_scale, between_covar_scale, mean_diff_scale: as in Kaldi's ivector-adapt-plda.
        """
        from daadapt.adapt.methods import adapt_by

        return adapt_by(
            self.model,
            pool,
            method,
            labels=labels,
            same_speaker=same_speaker,
            domains=domains,
            seed=seed,
            alpha=alpha,
            clusterer=clusterer,
            similarity=similarity,
            num_clusters=num_clusters,
            threshold=threshold,
            stop=stop,
            rounds=rounds,
            within_covar_scale=within_covar_scale,
            between_covar_scale=between_covar_scale,
            mean_diff_scale=mean_diff_scale,
        )

    adapt = _returning_backend(adaptation)

    def rescaling(
        self, normalize_length: bool | None = None, simple_length_normalization: bool | None = None
    ) -> Self:
        """The back end that scores as Kaldi does with these options, which drop the calibration."""
        check_rescaling(normalize_length, simple_length_normalization)
        model = self.model.with_kaldi_rescaling(normalize_length, simple_length_normalization)
        return type(self)(model)

    def enrol(
        self,
        vectors: ArrayLike,
        speakers: Names | None = None,
        *,
        counts: ArrayLike | None = None,
        exact: bool | None = None,
    ) -> Side:
        """Vectors made ready to score, for either side. It saves work when they are scored again.

        With `speakers`, each speaker gets one row, in order of first appearance: the mean of their
        vectors or, if `exact`, all of them as independent evidence. By default the model
        says which. `counts` says how many utterances each row averages, as Kaldi's --num-utts does.
        """
        vectors = as_vectors(vectors)
        numbers = None if counts is None else as_integers(counts, "counts", 1)
        if exact and (speakers is None or counts is not None):
            raise DaadaptError("exact enrolment needs speakers, and counts their vectors itself")
        _screen(self.model, vectors)
        if speakers is None:
            return Side.of(self.model, vectors, numbers)
        labels, _ = as_enrolled(speakers, len(vectors))
        return Side.enrolled(self.model, vectors, labels, numbers, exact)

    def score(
        self,
        enrol: ArrayLike | Side,
        test: ArrayLike | Side,
        *,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
        normalize_length: bool | None = None,
        simple_length_normalization: bool | None = None,
    ) -> Floats:
        """The (E, T) scores of (E, D) enrolment vectors against (T, D) test vectors.

        cohort: (C, D) vectors for S-norm.
        cohort_top: use only each vector's so many highest cohort scores (adaptive S-norm).
        normalize_length, simple_length_normalization: Kaldi's options, for sides of raw vectors.
            To `enrol` with them, call `rescaling` first.
        """
        model = self.rescaling(normalize_length, simple_length_normalization).model
        _screen(model, enrol, test)
        enrol, test = both_sides(model, enrol, test)
        stats = cohort_stats(model, enrol, test, cohort, cohort_top)
        scores = score_matrix(model, enrol, test)
        return normalise_in_place(scores, *stats) if stats else scores

    def score_blocks(
        self,
        enrol: ArrayLike | Side,
        test: ArrayLike | Side,
        *,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
        normalize_length: bool | None = None,
        simple_length_normalization: bool | None = None,
        dtype: DTypeLike = np.float32,
    ) -> Iterator[Floats]:
        """The matrix of `score` as consecutive blocks of rows, for one too large to hold."""
        model = self.rescaling(normalize_length, simple_length_normalization).model
        _screen(model, enrol, test)
        enrol, test = both_sides(model, enrol, test)
        stats = cohort_stats(model, enrol, test, cohort, cohort_top)
        row_blocks = score_blocks(model, enrol, test, dtype)
        return normalise_blocks(row_blocks, *stats) if stats else row_blocks

    def score_trials(
        self,
        enrol: ArrayLike | Side,
        test: ArrayLike | Side,
        enrol_rows: ArrayLike,
        test_rows: ArrayLike,
        *,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
        normalize_length: bool | None = None,
        simple_length_normalization: bool | None = None,
    ) -> Floats:
        """As `score`, but only enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
        model = self.rescaling(normalize_length, simple_length_normalization).model
        _screen(model, enrol, test)
        enrol, test, enrol_rows, test_rows = trial_sides(model, enrol, test, enrol_rows, test_rows)
        scores = score_sides(model, enrol, test, enrol_rows, test_rows)
        if stats := cohort_stats(model, enrol, test, cohort, cohort_top):
            return normalise_trials(scores, *stats, enrol_rows, test_rows)
        return scores

    def identify(
        self,
        enrol: ArrayLike,
        test: ArrayLike,
        speakers: Names | None = None,
        *,
        fa_rate: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
    ) -> Identification:
        """The enrolled speaker of each of (T, D) test vectors, or None, as `daadapt identify` says.

        speakers: of the (E, D) enrolment vectors. Without them, each is named by its row number.
        fa_rate: the share of strangers who may get a name; by default 0.01.
        threshold: the least score that gives a name, in place of `fa_rate`.
        top: how many of the best speakers to list. If no threshold can be set, they are still
            listed, and nobody is named.
        """
        gallery = self.gallery(enrol, speakers, fa_rate=fa_rate, threshold=threshold, top=top)
        return gallery.identify(test)

    def gallery(
        self,
        enrol: ArrayLike,
        speakers: Names | None = None,
        *,
        fa_rate: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
    ) -> Gallery:
        """The enrolled side of `identify`, prepared once. Call its `identify(test)` many times."""
        from daadapt.service.gallery import Gallery

        Given.of(fa_rate=fa_rate, threshold=threshold).at_most_one("fa_rate", "threshold")
        check_number("fa_rate", fa_rate, 1e-9, 0.5)
        check_number("threshold", threshold)
        check_whole("top", top)
        vectors = as_vectors(enrol, "the enrolment vectors")
        labels, names = as_enrolled(speakers, len(vectors))
        return Gallery(self.model, vectors, labels, names, fa_rate, threshold, top)

    def check(self, vectors: ArrayLike) -> Check:
        """Whether the thresholds hold on (N, D) unlabelled vectors, as `daadapt check` says."""
        from daadapt.service.drift import check

        return check(self.model, as_vectors(vectors))

    def score_recordings(
        self, vectors: ArrayLike, recordings: Names, target_energy: float = 1.0
    ) -> Iterator[Floats]:
        """For each recording, in order of first appearance, the float32 scores among its vectors.

        `recordings` names the recording of each of the (N, D) vectors. A `target_energy` below 1
        first projects each recording on the principal axes that hold that share of its variance,
        as Kaldi's ivector-plda-scoring-dense does. Such scores are not calibrated.
        """
        from daadapt.backend.dense import scores_by_recording

        vectors = as_vectors(vectors)
        labels = as_labels(recordings, len(vectors), "recordings")
        return scores_by_recording(self.model, vectors, labels, target_energy)

    def transform(
        self,
        vectors: ArrayLike,
        side: str,
        dtype: DTypeLike = np.float64,
        *,
        speakers: Names | None = None,
    ) -> Floats:
        """Rows such that the dot product of an "enrol" row and a "test" row is their score.

        With `speakers`, the "enrol" side has a row for each speaker, as `enrol` gives.
        """
        from daadapt.backend.inner_products import query_rows, stored_rows

        if side not in ("enrol", "test"):
            raise DaadaptError(f'the side must be "enrol" or "test", not {side!r}')
        if speakers is None:
            prepared = Side.of(self.model, as_vectors(vectors), dtype=dtype)
            _screen(self.model, vectors)
        elif side == "enrol":
            prepared = self.enrol(vectors, speakers)
        else:
            raise DaadaptError('only the "enrol" side takes speakers')
        rows = stored_rows(prepared) if side == "enrol" else query_rows(prepared)
        return rows.astype(dtype, copy=False)

    def cluster(
        self,
        vectors: ArrayLike,
        *,
        num_clusters: int | None = None,
        min_clusters: int | None = None,
        max_clusters: int | None = None,
        threshold: float | None = None,
        stop: str | None = None,
        calibration: Calibration | None = None,
        linkage: str | None = None,
        similarity: str | None = None,
        recordings: Names | None = None,
    ) -> Ints:
        """The (N,) clusters of (N, D) vectors, from 0: those of `daadapt cluster-ahc`, less 1.

        Merging stops at `num_clusters`, at a score of `threshold` (an LLR, with a `calibration`),
        or by the rule `stop`, which is "auto" by default. `min_clusters` and `max_clusters` bound
        the last two. With `recordings`, one name a vector, each recording is clustered on its own
        and numbers its clusters from 0.
        """
        from daadapt.cluster.methods import cluster
        from daadapt.cluster.recordings import label_each
        from daadapt.cluster.settings import Ahc, check_ahc_options, method_from
        from daadapt.cluster.stopping import Stop

        given = Given.of(
            model=self.model,
            num_clusters=num_clusters,
            min_clusters=min_clusters,
            max_clusters=max_clusters,
            threshold=threshold,
            stop=stop,
            calibration=calibration,
            linkage=linkage,
            similarity=similarity,
        )
        check_ahc_options(given)
        method, where = method_from(Ahc, given), Stop.of(given, calibration)
        if recordings is not None:
            return label_each(method, self.model, vectors, recordings, where, calibration)
        clustering = cluster(method, self.model, vectors, calibration)
        return clustering.labels(where.count(clustering))

    def calibrate(
        self,
        vectors: ArrayLike,
        *,
        key: tuple[ArrayLike, ArrayLike, ArrayLike] | None = None,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
        prior: float = PRIOR,
    ) -> CheckedCalibration:
        """The map from scores to LLRs on vectors like these (N, D), as `daadapt calibrate` learns.

        Call the result on scores that were made with the same `cohort` and `cohort_top`.

        key: each trial's enrolment row, test row and whether it is a target, as three arrays.
            Without it, pseudo-speakers are the key.
        prior: the targets' weight in the logistic regression.
        """
        from daadapt.adapt.self_calibration import calibrate_vectors
        from daadapt.calibration.fusion import Fusion
        from daadapt.calibration.origin import Origin
        from daadapt.calibration.record import CheckedCalibration, Record

        check_prior(prior)
        vectors, cohort = as_vectors(vectors), as_cohort(cohort, cohort_top)
        origin = Origin.of(self.model, cohort, cohort_top)
        if key is None:
            learned = calibrate_vectors(self.model, vectors, cohort, cohort_top, prior)
            record = Record(origin, learned.extent)
            return CheckedCalibration.of(learned.calibration, record, learned.notes)
        if len(key) != 3:
            raise DaadaptError("key must be three arrays: enrolment rows, test rows and is_target")
        scores = self.score_trials(vectors, vectors, *key[:2], cohort=cohort, cohort_top=cohort_top)
        return Fusion.fit([scores], key[2], prior, origins=[origin]).calibration
