"""Open-set identification: which enrolled speaker a test vector is, if any."""

import logging
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from daadapt.arrays import Floats, Ints, sum_by_label
from daadapt.backend.inner_products import query_rows, stored_rows
from daadapt.backend.model import Model
from daadapt.backend.sides import Side
from daadapt.errors import DaadaptError
from daadapt.inputs import as_vectors
from daadapt.service.drift import Passes, warn_of_drift
from daadapt.service.naming_threshold import Estimate, Tail, from_both, from_model
from daadapt.service.search import Lookup, highest_products

log = logging.getLogger(__name__)

FA_RATE = 0.01
FEWEST_SPEAKERS, FEWEST_VECTORS = 10, 20  # for a threshold from the enrolled vectors
MOST_PROBES = 500  # enrolled vectors that are tried as strangers
MOST_EXCESS = 3  # enrolled speakers who pass so many times too often discredit the model


@dataclass(frozen=True, eq=False)
class Identification:
    """A row for each test vector."""

    names: NDArray[Any]  # the enrolled speaker, or None for unknown
    scores: Floats  # of the best candidate, named or not
    candidates: NDArray[Any]  # (T, top) names, the best first; None where there are no more
    candidate_scores: Floats
    threshold: float  # infinite if there is none


class Gallery:
    """Enrolled speakers, ready to search. `Backend.gallery` checks the arguments."""

    def __init__(
        self,
        model: Model,
        vectors: Floats,
        labels: Ints,
        names: Sequence[Hashable],
        fa_rate: float | None,
        threshold: float | None,
        top: int | None,
    ) -> None:
        if len(names) == len(vectors):  # the rows need no columns for other counts than one
            model = replace(model, counts_enrolment=False, averages_enrolment=True)
        self._model, self._labels, self._lookup = model, labels, Lookup.of(vectors)
        self._names = np.fromiter([*names, None], object)  # so that -1 gives None
        self._fa_rate, self._top = fa_rate or FA_RATE, min(top or 1, len(names))
        self._may_only_rank = top is not None and fa_rate is None
        self._threshold, self._trusts_model = threshold, threshold is None
        self._stored = stored_rows(Side.enrolled(model, vectors, labels, dtype=np.float32))

    def identify(self, test: ArrayLike) -> Identification:
        """Names (T, D) test vectors. A long stream of them may come a chunk at a time."""
        vectors, dim = as_vectors(test, "the test vectors"), self._lookup.vectors.shape[1]
        if vectors.shape[1] != dim:
            raise DaadaptError(
                f"the test vectors have {vectors.shape[1]} dimensions and the enrolled ones {dim}; "
                "all must come from one extractor"
            )
        if self._trusts_model and warn_of_drift(self._model, vectors):
            self._trusts_model, self._threshold = False, None
        if self._threshold is None:
            self._threshold = self._chosen_threshold()
        speakers, scores = self._candidates(vectors)
        named = np.where(scores[:, 0] >= self._threshold, speakers[:, 0], -1)
        return Identification(
            self._names[named], scores[:, 0], self._names[speakers], scores, self._threshold
        )

    def _queries(self, vectors: Floats) -> Floats:
        return query_rows(Side.of(self._model, vectors, dtype=np.float32)).astype(np.float32)

    def _candidates(self, vectors: Floats) -> tuple[Ints, Floats]:
        queries, rows = self._queries(vectors), self._lookup.rows_of(vectors)
        own = np.where(rows < 0, -1, self._labels[rows])
        speakers, scores = highest_products(queries, self._stored, self._top, own)
        if len(enrolled := np.flatnonzero(rows >= 0)):
            log.info("%d test vectors are enrolled too, and do not match themselves", len(enrolled))
            own_scores = np.full(len(rows), -np.inf, np.float32)
            own_scores[enrolled] = self._scores_without(rows[enrolled], queries[enrolled])
            speakers = np.column_stack([speakers, np.where(np.isfinite(own_scores), own, -1)])
            scores = np.column_stack([scores, own_scores])
            order = np.argsort(-scores, stable=True)[:, : self._top]
            return np.take_along_axis(speakers, order, 1), np.take_along_axis(scores, order, 1)
        return speakers, scores

    def _scores_without(self, rows: Ints, queries: Floats) -> Floats:
        """Of these enrolled vectors against their own speakers' other vectors, if there are any."""
        scores, own = np.full(len(rows), -np.inf), self._labels[rows]
        sizes, sums = self._totals
        if (has_others := sizes[own] > 1).any():
            rows, own = rows[has_others], own[has_others]
            rest = sums[own] - Side.summands(self._model, self._lookup.vectors[rows])
            others = Side.of_sums(self._model, rest, sizes[own] - 1)
            scores[has_others] = np.vecdot(stored_rows(others), queries[has_others])
        return scores

    @cached_property
    def _totals(self) -> tuple[Ints, Floats]:
        points = Side.summands(self._model, self._lookup.vectors)
        return sum_by_label(points, self._labels)[1:]

    def _chosen_threshold(self) -> float:
        count, rate = len(self._stored), self._fa_rate
        order = self._lookup.order
        rows = order[np.linspace(0, len(order) - 1, min(MOST_PROBES, len(order)), dtype=int)]
        tail = None
        if count >= FEWEST_SPEAKERS:
            probes, own = self._queries(self._lookup.vectors[rows]), self._labels[rows]
            tail = Tail.of(highest_products(probes, self._stored, 1, own)[1][:, 0], own, rate)
        of_model = from_model(self._model, rate / count, tail)
        fault = "has too few thresholds" if self._model.thresholds else "has no thresholds"
        if of_model and (not self._trusts_model or self._discredits_model(rows)):
            of_model, fault = None, "does not fit these vectors"
        self._trusts_model &= of_model is not None

        if of_model and tail:
            return self._announced(from_both(of_model, tail, count, rate), "them and the model")
        if of_model:
            return self._announced(of_model, "the model")
        if tail and len(rows) >= FEWEST_VECTORS:
            return self._announced(tail.estimate(rate), f"them alone, as the model {fault}")
        problem = (
            f"no threshold can be set: the model {fault}, and the enrolled speakers give one only "
            f"if they are {FEWEST_SPEAKERS} or more, with {FEWEST_VECTORS} vectors in all. Adapt "
            "to a larger pool of such vectors, enrol more speakers, or give --threshold"
        )
        if not self._may_only_rank:
            raise DaadaptError(f"{problem}; --top ranks the speakers without one")
        log.warning("the candidates are ranked, but nobody is named, because %s", problem)
        return math.inf

    def _discredits_model(self, rows: Ints) -> bool:
        """Whether these enrolled vectors pass for other speakers far more often than promised."""
        passes = Passes.of(self._model, self._lookup.vectors[rows], self._labels[rows])
        return bool(passes.broken(self._model, MOST_EXCESS))

    def _announced(self, estimate: Estimate, source: str) -> float:
        log.info(
            "with %d speakers enrolled, the threshold %.4g should name %g%% of strangers; it is "
            "%s from %s",
            len(self._stored),
            estimate.threshold,
            100 * self._fa_rate,
            "extrapolated" if estimate.is_extrapolated else "estimated",
            source,
        )
        return estimate.threshold
