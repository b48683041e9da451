"""`Backend`, the public face of the library. The verbs call it too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daadapt.arrays import Floats, Ints, numbered
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.backend.normalisation import cohort_stats, normalise_blocks, normalise_trials
from daadapt.backend.scorer import score_blocks, score_sides
from daadapt.backend.sides import Side, both_sides, trial_sides
from daadapt.errors import DaadaptError
from daadapt.inputs import Names, as_integers, as_labels, as_vectors
from daadapt.options import Given

if TYPE_CHECKING:
    from daadapt.adapt.result import Adaptation
    from daadapt.adapt.thinning import Thinned
    from daadapt.io.streams.files import Name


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
    def train(cls, vectors: ArrayLike, speakers: Names, **options: Any) -> Self:
        """A PLDA back end, from one speaker a vector. The options are `daadapt train-plda`'s."""
        from daadapt.plda.training import TrainingOptions, train_model

        return cls(train_model(vectors, speakers, TrainingOptions.of(**options)))

    @classmethod
    def load(cls, path: "Name") -> Self:
        """A model file of ours or of Kaldi's."""
        from daadapt.io.models import read_model

        try:
            return cls(read_model(path)[0])
        except OSError as error:
            raise DaadaptError(f"cannot read {path}: {error.strerror}") from error

    def save(self, path: "Name") -> None:
        """Writes an HDF5 model file. It never replaces a file of another kind."""
        from daadapt.io.models import write_model
        from daadapt.io.outputs import Output, check_outputs

        check_outputs((path, Output.MODEL))
        write_model(path, self.model)

    @property
    def thresholds(self) -> dict[float, float]:
        """From a false-accept rate to the score at which to accept. Empty if none were learned."""
        return dict(self.model.thresholds)

    def adapt(self, pool: "ArrayLike | Thinned", method: str | None = None, **options: Any) -> Self:
        """The back end adapted to the pool's domain. The options are `daadapt adapt`'s."""
        return type(self)(self.adaptation(pool, method, **options).model)

    def adaptation(
        self, pool: "ArrayLike | Thinned", method: str | None = None, **options: Any
    ) -> "Adaptation":
        """As `adapt`, but the result also has the pool's pseudo-speakers and a report."""
        from daadapt.adapt.methods import adapt_by

        return adapt_by(self.model, pool, method, **options)

    def enrol(
        self,
        vectors: ArrayLike,
        speakers: Names | None = None,
        *,
        counts: ArrayLike | None = None,
        exact: bool = False,
    ) -> Side:
        """Vectors made ready to score, for either side. It saves work when they are scored again.

        With `speakers`, each speaker gets one row, in order of first appearance: the mean of their
        vectors or, if `exact`, all of them as independent evidence. `counts` says how many
        utterances each row averages, as Kaldi's --num-utts does.
        """
        vectors = as_vectors(vectors)
        numbers = None if counts is None else as_integers(counts, "counts", 1)
        if exact and (speakers is None or counts is not None):
            raise DaadaptError("exact enrolment needs speakers, and counts their vectors itself")
        if speakers is None:
            return Side.of(self.model, vectors, numbers)
        labels = as_labels(speakers, len(vectors))
        if labels.min() < 0:
            raise DaadaptError(f"enrolment vector {labels.argmin()} has no speaker; leave it out")
        return Side.enrolled(self.model, vectors, labels, numbers, exact)

    def score(
        self,
        enrol: ArrayLike | Side,
        test: ArrayLike | Side,
        *,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
    ) -> Floats:
        """The (len(enrol), len(test)) matrix of scores, S-normalised if there is a `cohort`."""
        enrol, test = both_sides(self.model, enrol, test)
        scores = np.empty((len(enrol), len(test)))
        parts = self.score_blocks(enrol, test, cohort=cohort, cohort_top=cohort_top, dtype=float)
        for rows, block in numbered(parts):
            scores[rows] = block
        return scores

    def score_blocks(
        self,
        enrol: ArrayLike | Side,
        test: ArrayLike | Side,
        *,
        cohort: ArrayLike | None = None,
        cohort_top: int | None = None,
        dtype: DTypeLike = np.float32,
    ) -> Iterator[Floats]:
        """The same matrix as consecutive blocks of rows, for one too large to hold."""
        enrol, test = both_sides(self.model, enrol, test)
        stats = cohort_stats(self.model, enrol, test, cohort, cohort_top)
        row_blocks = score_blocks(self.model, enrol, test, dtype)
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
    ) -> Floats:
        """The score of enrol[enrol_rows[i]] against test[test_rows[i]], for each i."""
        enrol, test, enrol_rows, test_rows = trial_sides(
            self.model, enrol, test, enrol_rows, test_rows
        )
        scores = score_sides(self.model, enrol, test, enrol_rows, test_rows)
        if stats := cohort_stats(self.model, enrol, test, cohort, cohort_top):
            return normalise_trials(scores, *stats, enrol_rows, test_rows)
        return scores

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
