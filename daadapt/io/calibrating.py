"""From the files that `calibrate` is given to a learned map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.backend.normalisation import cohort_stats, normalise_trials
from daadapt.backend.scorer import score_sides
from daadapt.backend.sides import Side
from daadapt.calibration.fusion import Fusion
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import Record
from daadapt.calibration.square import PairScores
from daadapt.errors import DaadaptError, blaming
from daadapt.io.calibrated_scores import read_durations
from daadapt.io.calibrations import read_origin
from daadapt.io.identify import Kind, identify
from daadapt.io.ids import rows_of
from daadapt.io.models import read_model
from daadapt.io.pair_scores import read_pair_scores
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.roles import Naming
from daadapt.io.trials import Trials, read_key, read_scored_key, scores_for
from daadapt.io.vectors import Vectors, read_vectors

SCORE_KINDS = (Kind.SCORES, Kind.SCORE_MATRIX, Kind.KALDI_MATRICES, Kind.KEY)


@dataclass(frozen=True, eq=False)
class Scoring:
    """A model, and any S-norm."""

    model: Model
    cohort: Floats | None
    cohort_top: int | None

    @classmethod
    def read(cls, model_name: str, cohort: Source | None, cohort_top: int | None) -> Self:
        model, _ = read_model(model_name)
        vectors = read_vectors(cohort, dim=model.input_dim).values if cohort else None
        return cls(model, vectors, cohort_top)

    @cached_property
    def origin(self) -> Origin:
        return Origin.of(self.model, self.cohort, self.cohort_top)

    def vectors(self, source: Source) -> Vectors:
        return read_vectors(source, dim=self.model.input_dim)

    def score(self, trials: Trials, key: str, source: Source) -> Floats:
        trials.require_ids(key)
        vectors = self.vectors(source)
        enrol = rows_of(trials.enrol_ids, vectors.ids, key, str(source))[trials.enrol]
        test = rows_of(trials.test_ids, vectors.ids, key, str(source))[trials.test]
        side = Side.of(self.model, vectors.values)
        scores = score_sides(self.model, side, side, enrol, test)
        stats = cohort_stats(self.model, side, side, self.cohort, self.cohort_top)
        return normalise_trials(scores, *stats, enrol, test) if stats else scores


def learn_with_key(
    sources: Sequence[Source],
    key: str,
    scoring: Scoring | None,
    prior: float,
    duration_tables: Sequence[str] = (),
    max_duration: float = np.inf,
    columns: Sequence[Naming] = (),
) -> Fusion:
    """Each source is a system's scores or, with `scoring`, may be vectors."""
    first, *others = sources = [source.kept() for source in sources]
    if scoring and _holds_vectors(first):
        trials, is_target = read_key(key, columns)
        scores = [scoring.score(trials, key, first)]
    else:
        trials, first_scores, is_target = read_scored_key(first, key, columns)
        scores = [first_scores, *(scores_for(trials, source, key, columns) for source in others)]
    durations = read_durations(duration_tables, trials, key)
    origins = [_origin(source, scoring) for source in sources]
    with blaming(", ".join(map(str, sources))):
        return Fusion.fit(scores, is_target, prior, durations, max_duration, origins)


def learn_without_key(
    source: Source,
    scoring: Scoring | None,
    method: str,
    prior: float,
    columns: Sequence[Naming] = (),
) -> tuple[Fusion, dict[str, Any]]:
    """The map, and notes on how it was learned."""
    from daadapt.adapt.self_calibration import calibrate_scores, calibrate_vectors

    source = source.kept()
    origin = _origin(source, scoring)
    if scoring and _holds_vectors(source):
        if method == "tied-gaussians" or columns:
            option = "--columns" if columns else "--method tied-gaussians"
            raise DaadaptError(f"{option} does not apply to vectors, which {source} holds")
        vectors = scoring.vectors(source).values
        with blaming(str(source)):
            learned = calibrate_vectors(
                scoring.model, vectors, scoring.cohort, scoring.cohort_top, prior
            )
    else:
        pairs = _read_pairs(source, columns)
        with blaming(str(source)):
            learned = calibrate_scores(pairs, method, prior, origin)
    return Fusion.of(learned.calibration, Record(origin, learned.extent)), learned.notes


def _read_pairs(source: Source, columns: Sequence[Naming]) -> PairScores:
    try:
        return read_pair_scores(source, columns)
    except DaadaptError as error:
        if identify(source) is Kind.VECTORS:
            raise DaadaptError(f"{source} holds vectors; give --model, or their scores") from error
        raise


def _holds_vectors(source: Source) -> bool:
    return identify(source) not in SCORE_KINDS


def _origin(source: Source, scoring: Scoring | None) -> Origin | None:
    """By the options or by the file, which must agree."""
    stored = read_origin(source)
    if not scoring:
        return stored
    if stored and (difference := scoring.origin.difference(stored)):
        raise DaadaptError(
            f"{source} records its own model and cohort, and the options describe {difference}; "
            "leave out --model and --cohort"
        )
    return stored or scoring.origin
