"""The folder in which the jobs of a split search of all pairs leave their parts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.factors import Factors
from daadapt.backend.model import Model
from daadapt.cluster.average.neighbours import NEIGHBOURS, Neighbours
from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source
from daadapt.order import value_order


def fingerprint(similarity: str, model: Model | None, vectors: Floats, factors: Factors) -> str:
    """A digest of what a search depends on, the order in which it takes the vectors included.

    It leaves out the score factors, whose last bits may differ from one kind of CPU to another.
    """
    from hashlib import sha256

    digest = sha256(f"{similarity} {model and model.scoring}".encode())
    arrays = [vectors, value_order(factors.u, factors.q)]
    if model:
        arrays += [model.plda.mean, model.plda.transform, model.plda.psi]
        arrays += [value for step in model.chain for value in vars(step).values()]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@dataclass(frozen=True)
class PartsFolder:
    """Parts are labelled with the `fingerprint` of their inputs. Jobs count from 1."""

    folder: Path
    num_jobs: int
    fingerprint: str

    def write(self, job: int, part: Neighbours) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._path(job).unlink(missing_ok=True)  # a stale part was read, and inputs are protected
        label = hdf5.encode_strings([self._label(job)])
        hdf5.write_hdf5(self._path(job), "scan", {"made_from": label, **vars(part)})

    def read(self, job: int) -> Neighbours:
        path = self._path(job)
        remedy = f"run --job {job} --num-jobs {self.num_jobs} with this command's inputs"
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

    def is_done(self, job: int) -> bool:
        try:
            self.read(job)
        except DaadaptError:
            return False
        return True

    def _path(self, job: int) -> Path:
        return self.folder / f"scan.{job}.h5"

    def _label(self, job: int) -> str:
        return f"{self.fingerprint}:{job}/{self.num_jobs}"
