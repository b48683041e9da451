"""One set of in-domain vectors and trials, on which any labelling can be tried."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from records import DEFAULT_ADAPT, FIXED_ALPHA, Point

from daadapt import Backend
from daadapt.adapt.interpolation import fit_in_domain, interpolate
from daadapt.arrays import Bools, Floats, Ints
from daadapt.backend.model import Model, Plda
from daadapt.errors import DaadaptError
from daadapt.evaluation.clustering import adjusted_rand, fragmentation, purity
from daadapt.evaluation.detection import Roc
from daadapt.io.ids import rows_of
from daadapt.io.labels import labels_for
from daadapt.io.trials import Trials, read_key
from daadapt.io.vectors import read_vectors
from daadapt.plda.statistics import SpeakerStats

Rows = Ints | slice
ALL_ROWS = slice(None)


def metrics_of(roc: Roc) -> dict[str, float]:
    """By the names of `Point`'s fields."""
    return {
        "eer_percent": 100 * roc.eer,
        "min_dcf_0_01": roc.min_dcf(0.01),
        "min_dcf_0_001": roc.min_dcf(0.001),
    }


@dataclass(frozen=True)
class Evaluation:
    """A prepared folder's trials, with their vectors."""

    trials: Trials
    is_target: Bools
    enrol: Floats
    test: Floats

    @classmethod
    def read(cls, folder: Path) -> Self:
        trials, is_target = read_key(folder / "trials")
        sides = []
        for name, ids in (("enrol.ark", trials.enrol_ids), ("test.ark", trials.test_ids)):
            data = read_vectors(folder / name)
            sides.append(data.values[rows_of(ids, data.ids)])
        return cls(trials, is_target, *sides)

    def preprocessed(self, model: Model) -> Self:
        return replace(self, enrol=model.preprocess(self.enrol), test=model.preprocess(self.test))

    def scores(self, model: Model) -> Floats:
        rows = self.trials.enrol, self.trials.test
        return Backend(model).score_trials(self.enrol, self.test, *rows)

    def measured(self, point: Point, scores: Floats) -> Point:
        """`point` with the error rates of these scores of the trials."""
        metrics = metrics_of(Roc.from_scores(scores, self.is_target))
        return replace(point, **metrics)  # type: ignore[arg-type]


class Testbed:
    """Adapts `model` to a prepared folder's in-domain vectors, or to some rows of them."""

    def __init__(self, folder: Path, model: Model, alphas: Iterable[float] = ()) -> None:
        self.vectors = read_vectors(folder / "vectors.ark", dim=model.input_dim)
        self.true_labels = labels_for(str(folder / "utt2spk"), self.vectors.ids)
        self.num_speakers = int(self.true_labels.max()) + 1
        self.evaluation = Evaluation.read(folder)
        self.model = model.recentred(self.vectors.values)
        self._alphas = sorted({*alphas, FIXED_ALPHA, 1.0})
        # Interpolation leaves the preprocessing alone, so that is done once for all labellings.
        self._preprocessed = self.model.preprocess(self.vectors.values)
        self._preprocessed_evaluation = self.evaluation.preprocessed(self.model)

    def fitted(self, labels: Ints, rows: Rows = ALL_ROWS) -> Plda:
        """The in-domain PLDA of these labels."""
        return fit_in_domain(self.model.plda, SpeakerStats.of(self._preprocessed[rows], labels))

    def scores(self, in_domain: Plda, alpha: float) -> Floats:
        """What the model of `daadapt adapt --labels --alpha` gives the trials."""
        plda = interpolate(self.model.plda, in_domain, alpha)
        return self._preprocessed_evaluation.scores(Model(plda, scoring=self.model.scoring))

    def adapted(self, point: Point, labels: Ints, rows: Rows = ALL_ROWS) -> Iterator[Point]:
        """`point` at each alpha, after adapting to these labels of the vectors in `rows`."""
        point = self._with_clusters(point, labels, rows)
        try:
            in_domain = self.fitted(labels, rows)
            for alpha in self._alphas:
                point = replace(point, alpha=alpha)
                yield self.evaluation.measured(point, self.scores(in_domain, alpha))
        except DaadaptError as error:  # one cluster, or none with two vectors
            yield replace(point, failure=str(error))

    def adapted_by_default(
        self, point: Point, model: Model, rows: Rows = ALL_ROWS
    ) -> tuple[Point, Model | None]:
        """`point` after `daadapt adapt` with no options, and its model unless it refused."""
        point = replace(point, system=DEFAULT_ADAPT)
        try:
            result = Backend(model).adaptation(self.vectors.values[rows])
        except DaadaptError as error:
            return replace(point, failure=str(error)), None
        if result.labels is not None:
            point = self._with_clusters(point, result.labels, rows)
        return self.evaluation.measured(point, self.evaluation.scores(result.model)), result.model

    def _with_clusters(self, point: Point, labels: Ints, rows: Rows) -> Point:
        used = labels >= 0
        labels, truth = labels[used], self.true_labels[rows][used]
        return replace(
            point,
            clusters=len(np.unique(labels)),
            purity=purity(labels, truth),
            fragmentation=fragmentation(labels, truth),
            adjusted_rand=adjusted_rand(labels, truth),
        )
