"""Average linkage with its search of all pairs split over jobs."""

from collections.abc import Iterable
from dataclasses import astuple, replace
from hashlib import sha256

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.backend.factors import Factors
from daadapt.backend.model import Model
from daadapt.cluster.average.linkage import search_share
from daadapt.cluster.average.neighbours import Neighbours
from daadapt.cluster.methods import cluster_by_linkage, prepared
from daadapt.cluster.settings import Ahc
from daadapt.cluster.similarity import chosen_similarity, model_for, similarity_factors
from daadapt.cluster.stopping import Clustering
from daadapt.order import value_order


class SplitSearch:
    """The jobs know nothing of the stop, so the model is recentred whatever the calibration."""

    def __init__(self, method: Ahc, model: Model | None, vectors: Floats) -> None:
        self._method, self._given_model, self._vectors = method, model, vectors
        self._model = model and model_for(model, vectors)
        self._similarity = chosen_similarity(method.similarity, model)

    def fingerprint(self) -> str:
        """A digest of what the search depends on, including the order in which it takes vectors.

        It leaves out the score factors, whose last bits may differ from one kind of CPU to another.
        """
        model, factors = self._model, self._factors()
        digest = sha256(f"{self._similarity} {model and model.scoring}".encode())
        arrays = [self._vectors, value_order(factors.u, factors.q)]
        if model:
            arrays += [model.plda.mean, model.plda.transform, model.plda.psi]
            arrays += [value for step in model.chain for value in vars(step).values()]
            arrays += astuple(model.calibration) if model.calibration else ()
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def part(self, job: int, num_jobs: int) -> Neighbours:
        """Jobs count from 1."""
        return search_share(self._factors(), job - 1, num_jobs)

    def joined(self, parts: Iterable[Neighbours], calibration: Calibration | None) -> Clustering:
        _, origin = prepared(self._method, self._given_model, self._vectors, calibration)
        clustering = cluster_by_linkage(self._method, self._model, self._vectors, parts)
        return replace(clustering, origin=origin)

    def _factors(self) -> Factors:
        return similarity_factors(self._similarity, self._model, self._vectors)
