"""The folder in which the jobs of a split search of all pairs leave their parts."""

from dataclasses import dataclass
from pathlib import Path

from daadapt.cluster.average.neighbours import NEIGHBOURS, Neighbours
from daadapt.errors import DaadaptError
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source


@dataclass(frozen=True)
class PartFolder:
    """Each part carries the fingerprint of its search's inputs. Jobs count from 1."""

    folder: Path
    num_jobs: int
    fingerprint: str

    def has(self, job: int) -> bool:
        try:
            self.read(job)
        except DaadaptError:
            return False
        return True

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

    def _path(self, job: int) -> Path:
        return self.folder / f"scan.{job}.h5"

    def _label(self, job: int) -> str:
        return f"{self.fingerprint}:{job}/{self.num_jobs}"
