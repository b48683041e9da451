"""The folder in which the jobs of a split search of all pairs leave their parts."""

import logging
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.calibration.record import CheckedCalibration
from daadapt.cluster.average.linkage import search_share
from daadapt.cluster.average.neighbours import NEIGHBOURS, Neighbours
from daadapt.cluster.methods import cluster_by_linkage
from daadapt.cluster.recordings import Recording
from daadapt.cluster.settings import Ahc, Similarity
from daadapt.cluster.similarity import chosen_similarity, model_for, similarity_factors
from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.recordings import checked_origin, read_with_model
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source, Sources, sources_name
from daadapt.order import value_order

log = logging.getLogger(__name__)


def fingerprint(similarity: Similarity, model: Model | None, vectors: Floats) -> str:
    """A digest of what a search depends on, the order in which it takes the vectors included.

    It leaves out the score factors, whose last bits may differ from one kind of CPU to another.
    """
    from hashlib import sha256

    digest = sha256(f"{similarity} {model and model.scoring}".encode())
    factors = similarity_factors(similarity, model, vectors)
    arrays = [vectors, value_order(factors.u, factors.q)]
    if model:
        arrays += [model.plda.mean, model.plda.transform, model.plda.psi]
        arrays += [value for step in model.chain for value in vars(step).values()]
        arrays += astuple(model.calibration) if model.calibration else ()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class SplitSearch:
    """Parts are labelled with the `fingerprint` of their inputs. Jobs count from 1."""

    def __init__(
        self,
        sources: Sources,
        model: str | None,
        method: Ahc,
        folder: str,
        num_jobs: int,
        calibration: CheckedCalibration | None = None,
    ) -> None:
        self._data, back_end = read_with_model(sources, model)
        vectors, self._similarity = (
            self._data.values,
            chosen_similarity(method.similarity, back_end),
        )
        self._origin = checked_origin(method, back_end, vectors, calibration)
        self._model = back_end and model_for(back_end, vectors)
        self._fingerprint = fingerprint(self._similarity, self._model, vectors)
        self._name, self._method = sources_name(sources), method
        self._folder, self._num_jobs = Path(folder), num_jobs

    def write_part(self, job: int) -> None:
        """Unless it is there already."""
        with suppress(DaadaptError):
            self._read(job)
            log.info("part %d of %d in %s is already done", job, self._num_jobs, self._folder)
            return
        factors = similarity_factors(self._similarity, self._model, self._data.values)
        part = search_share(factors, job - 1, self._num_jobs)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._path(job).unlink(missing_ok=True)  # a stale part was read, and inputs are protected
        label = hdf5.encode_strings([self._label(job)])
        hdf5.write_hdf5(self._path(job), "scan", {"made_from": label, **vars(part)})
        log.info("wrote part %d of %d to %s", job, self._num_jobs, self._folder)

    def joined(self) -> Recording:
        shares = map(self._read, range(1, self._num_jobs + 1))
        clustering = cluster_by_linkage(self._method, self._model, self._data.values, shares)
        return Recording(self._name, self._data.ids, clustering, self._origin)

    def _read(self, job: int) -> Neighbours:
        path = self._path(job)
        remedy = f"run --job {job} --num-jobs {self._num_jobs} with this command's inputs"
        if not path.exists():
            raise DaadaptError(f"{path} is missing; {remedy}")
        with scan(Source(str(path))) as scanner, hdf5.read_hdf5(scanner) as reader:
            if reader.kind != "scan" or reader.strings("made_from") != [self._label(job)]:
                raise reader.error(
                    f"this part is stale: its vectors, model or options were different; {remedy}"
                )
            rows = reader.dataset("rows", 1, kinds="i")[()]
            entries = reader.floats("entries", 2)
            if entries.shape != (len(rows), NEIGHBOURS):
                raise reader.error(f"this part is corrupt; {remedy}")
        return Neighbours(rows, entries)

    def _path(self, job: int) -> Path:
        return self._folder / f"scan.{job}.h5"

    def _label(self, job: int) -> str:
        return f"{self._fingerprint}:{job}/{self._num_jobs}"
