"""The work of `score-matrix`: matching ids to rows, scoring, and writing."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Ints, distinct, sum_by_label
from daadapt.backend.model import Model
from daadapt.backend.normalisation import CohortStats, normalise_blocks, normalise_trials
from daadapt.calibration import Calibration
from daadapt.errors import blaming
from daadapt.io.ids import rows_of
from daadapt.io.labels import read_counts, read_groups
from daadapt.io.matrices import write_matrix
from daadapt.io.trials import read_trials, write_scores
from daadapt.io.vectors import Vectors
from daadapt.plda.scoring import Side, score_blocks, score_sides

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScoringJob:
    """The strings name files. `read` reads each set of vectors once, as a pipe requires."""

    model: Model
    enrol: str
    test: str
    read: Callable[[str], Vectors]
    spk2utt: str | None
    exact: bool
    num_utts: str | None
    cohort: str | None
    cohort_top: int | None
    calibration: Calibration | None

    def score_list(self, trials_name: str, scores_name: str) -> int:
        trials = read_trials(trials_name)
        test_rows = self._rows(trials.test_ids, self.test, trials_name)
        if self._sides_are_alike:
            # One set serves both sides, so each vector is transformed once.
            enrol_rows = self._rows(trials.enrol_ids, self.enrol, trials_name)
            used = distinct(np.concatenate([enrol_rows, test_rows]))
            enrol = test = self._side(self.test, used)
            enrol_index: Ints = np.searchsorted(used, enrol_rows)[trials.enrol]
            test_index: Ints = np.searchsorted(used, test_rows)[trials.test]
        else:
            _, enrol = self._enrolled(trials.enrol_ids, trials_name)
            test = self._side(self.test, test_rows)
            enrol_index, test_index = trials.enrol, trials.test
        scores = score_sides(self.model, enrol, test, enrol_index, test_index)
        if cohort_stats := self._cohort_stats(enrol, test):
            scores = normalise_trials(scores, *cohort_stats, enrol_index, test_index)
        write_scores(scores_name, trials, self.calibration(scores) if self.calibration else scores)
        return len(scores)

    def score_all(self, scores_name: str) -> int:
        enrol_ids, enrol = self._enrolled()
        test = enrol if self._sides_are_alike else self._side(self.test)
        row_blocks = score_blocks(self.model, enrol, test)
        if cohort_stats := self._cohort_stats(enrol, test):
            row_blocks = normalise_blocks(row_blocks, *cohort_stats)
        if self.calibration:
            row_blocks = map(self.calibration, row_blocks)
        write_matrix(scores_name, enrol_ids, self.read(self.test).ids, row_blocks)
        return len(enrol) * len(test)

    @property
    def _sides_are_alike(self) -> bool:
        return self.enrol == self.test and not self.spk2utt and not self.num_utts

    def _rows(self, ids: list[str], vectors: str, listed_in: str) -> Ints:
        return rows_of(ids, self.read(vectors).ids, listed_in, vectors)

    def _side(self, vectors: str, rows: Ints | None = None) -> Side:
        return Side.of(self.model, self.read(vectors).values, rows=rows)

    def _enrolled(
        self, wanted: list[str] | None = None, wanted_in: str = ""
    ) -> tuple[list[str], Side]:
        """The ids and the enrolment models that are wanted, or all of them."""
        vectors = self.read(self.enrol)
        if not self.spk2utt:
            ids = wanted or vectors.ids
            rows = self._rows(ids, self.enrol, wanted_in)
            return ids, Side.of(self.model, vectors.values, self._counts(ids), rows)
        groups = read_groups(self.spk2utt)
        ids = wanted or list(groups)
        rows_of(ids, list(groups), wanted_in, self.spk2utt)
        utterances = [utterance for speaker in ids for utterance in groups[speaker]]
        members = vectors.values[self._rows(utterances, self.enrol, self.spk2utt)]
        speakers = np.repeat(np.arange(len(ids)), [len(groups[speaker]) for speaker in ids])
        if self.exact:
            return ids, Side.exact(self.model, members, speakers)
        _, sizes, sums = sum_by_label(members, speakers)
        return ids, Side.of(self.model, sums / sizes[:, None], self._counts(ids))

    def _counts(self, ids: list[str]) -> Ints | None:
        if not self.num_utts:
            return None
        table = read_counts(self.num_utts)
        rows = rows_of(ids, list(table), self.spk2utt or self.enrol, self.num_utts)
        return np.array(list(table.values()))[rows]

    def _cohort_stats(self, enrol: Side, test: Side) -> tuple[CohortStats, CohortStats] | None:
        if not self.cohort:
            return None
        scored = {*self.read(self.enrol).ids, *self.read(self.test).ids}
        if shared := scored.intersection(self.read(self.cohort).ids):
            log.warning("%d cohort ids are also enrolment or test ids", len(shared))
        cohort = self._side(self.cohort)
        if self.cohort_top and self.cohort_top > len(cohort):
            log.warning("--cohort-top takes all %d vectors, which is plain S-norm", len(cohort))
        with blaming(self.cohort):
            by_test = CohortStats.of(self.model, test, cohort, self.cohort_top)
            if enrol is test:
                return by_test, by_test
            return CohortStats.of(self.model, enrol, cohort, self.cohort_top), by_test
