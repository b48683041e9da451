"""One set of in-domain vectors and trials, on which any labelling can be tried."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from records import FIXED_ALPHA, Point

from daadapt.adapt.interpolation import fit_in_domain, interpolate
from daadapt.arrays import Ints
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.evaluation.clustering import adjusted_rand, fragmentation, purity
from daadapt.evaluation.detection import Roc
from daadapt.io.ids import rows_of
from daadapt.io.labels import labels_for
from daadapt.io.trials import read_key
from daadapt.io.vectors import read_vectors
from daadapt.plda.scoring import score_trials
from daadapt.plda.statistics import SpeakerStats


class Evaluation:
    """A prepared folder's trials, with their vectors after one model's preprocessing."""

    def __init__(self, folder: Path, model: Model) -> None:
        trials, self._is_target = read_key(folder / "trials")
        self._sides = []
        for name, ids in (("enrol.ark", trials.enrol_ids), ("test.ark", trials.test_ids)):
            data = read_vectors(folder / name, dim=model.input_dim)
            self._sides.append(model.preprocess(data.values[rows_of(ids, data.ids)]))
        self._rows = trials.enrol, trials.test

    def measured(self, point: Point, model: Model) -> Point:
        """`point` with the error rates of a model that has the same preprocessing."""
        enrol, test = self._sides
        scores = score_trials(replace(model, chain=()), enrol, test, *self._rows)
        roc = Roc.from_scores(scores, self._is_target)
        return replace(
            point,
            eer_percent=100 * roc.eer,
            min_dcf_0_01=roc.min_dcf(0.01),
            min_dcf_0_001=roc.min_dcf(0.001),
        )


class Testbed:
    """Adapts as `daadapt adapt --labels` does, but preprocesses once for all labellings."""

    def __init__(self, folder: Path, model: Model, alphas: Iterable[float]) -> None:
        self.vectors = read_vectors(folder / "vectors.ark", dim=model.input_dim)
        self.true_labels = labels_for(str(folder / "utt2spk"), self.vectors.ids)
        self.num_speakers = int(self.true_labels.max()) + 1
        self.model = model.recentred(self.vectors.values)
        self._alphas = sorted({*alphas, FIXED_ALPHA, 1.0})
        self._preprocessed = self.model.preprocess(self.vectors.values)
        self._evaluation = Evaluation(folder, self.model)

    def adapted(
        self, point: Point, labels: Ints, rows: Ints | slice = slice(None)
    ) -> Iterator[Point]:
        """`point` at each alpha, after adapting to these labels of the vectors in `rows`."""
        truth = self.true_labels[rows]
        stats = SpeakerStats.of(self._preprocessed[rows], labels)
        point = replace(
            point,
            clusters=stats.num_speakers,
            purity=purity(labels, truth),
            fragmentation=fragmentation(labels, truth),
            adjusted_rand=adjusted_rand(labels, truth),
        )
        try:
            in_domain = fit_in_domain(self.model.plda, stats)
            for alpha in self._alphas:
                point = replace(point, alpha=alpha)
                model = replace(self.model, plda=interpolate(self.model.plda, in_domain, alpha))
                yield self._evaluation.measured(point, model)
        except DaadaptError as error:  # one cluster, or none with two vectors
            yield replace(point, failure=str(error))
