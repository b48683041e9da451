"""The work of `cluster-ahc`, once its options are known to fit together."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from daadapt.arrays import Floats
from daadapt.backend.factors import Factors
from daadapt.backend.model import Model
from daadapt.cli.jobs.ahc_matrices import MatrixInput
from daadapt.cli.jobs.clustering import (
    Recording,
    cluster_each,
    cluster_whole,
    read_input,
    read_saved,
    rows_by_recording,
)
from daadapt.cluster.average.linkage import scan_share
from daadapt.cluster.methods import Ahc, Linkage, cluster, cluster_factors
from daadapt.cluster.similarity import chosen_similarity, similarity_factors
from daadapt.cluster.stopping import Clustering, Stop
from daadapt.errors import DaadaptError
from daadapt.io.calibrations import read_calibration
from daadapt.io.hdf5.scan_parts import ScanFolder, fingerprint
from daadapt.io.ids import samples
from daadapt.io.labels import read_counts
from daadapt.order import value_order

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AhcJob:
    """The fields are the verb's options."""

    source: str
    model: str | None
    linkage: str
    similarity: str | None
    scores: bool
    from_dendrogram: bool
    num_clusters: int | None
    threshold: float | None
    stop: str
    calibration: str | None
    save_dendrogram: str | None
    reco2utt: str | None
    reco2num_spk: str | None
    read_costs: bool
    max_spk_fraction: float
    first_pass_max_utterances: int | None
    scan_dir: str | None
    num_jobs: int
    job: int

    def cluster(self, labels: str) -> None:
        stop = self._stop()
        if self.reco2utt:
            counts = read_counts(self.reco2num_spk) if self.reco2num_spk else None
            cluster_each(self._recordings(stop), partial(self._stop_for, stop, counts), labels)
        else:
            (whole,) = self._recordings(stop)
            cluster_whole(whole, stop, labels, self.save_dendrogram)

    def scan(self) -> None:
        """Writes one job's part of the scan, unless it is there already."""
        _, factors, parts = self._split_scan()
        if parts.is_done(self.job):
            log.info("part %d of %d in %s is already done", self.job, self.num_jobs, parts.folder)
            return
        parts.write(self.job, scan_share(factors, self.job - 1, self.num_jobs))
        log.info("wrote part %d of %d to %s", self.job, self.num_jobs, parts.folder)

    def _recordings(self, stop: Stop) -> Iterator[Recording]:
        if self.from_dendrogram:
            saved = read_saved(self.source)
            if self.calibration and saved.cluster().has_costs:
                raise DaadaptError(
                    f"{self.source} merges by a cost, not by scores, so --calibration does not "
                    "apply; stop at a count or by a rule"
                )
            yield saved
        elif self.scores:
            calibrate = stop.rule == "calibration"
            matrices = MatrixInput(self.source, self.read_costs, calibrate)
            yield from matrices.recordings(self.reco2utt)
        elif self.scan_dir:
            ids, factors, parts = self._split_scan()
            scans = map(parts.read, range(1, self.num_jobs + 1))
            yield Recording(self.source, ids, partial(cluster_factors, factors, scans))
        else:
            data, model = read_input(self.source, self.model)
            for name, ids, rows in rows_by_recording(self.reco2utt, data.ids, self.source):
                yield Recording(name, ids, partial(self._cluster_vectors, model, data.values[rows]))

    def _cluster_vectors(self, model: Model | None, vectors: Floats) -> Clustering:
        method = Ahc(Linkage(self.linkage), chosen_similarity(self.similarity, model))
        return cluster(method, model, vectors)

    def _split_scan(self) -> tuple[list[str], Factors, ScanFolder]:
        data, model = read_input(self.source, self.model)
        similarity = chosen_similarity(self.similarity, model)
        factors = similarity_factors(similarity, model, data.values)
        inputs = fingerprint(similarity, model, data.values, value_order(factors.u, factors.q))
        return data.ids, factors, ScanFolder(Path(str(self.scan_dir)), self.num_jobs, inputs)

    def _stop(self) -> Stop:
        if self.calibration:
            return Stop(threshold=read_calibration(self.calibration).score_at(self.threshold or 0))
        if self.threshold is not None:
            return Stop(threshold=-self.threshold if self.read_costs else self.threshold)
        return Stop(self.num_clusters, rule=self.stop)

    def _stop_for(self, common: Stop, counts: dict[str, int] | None, recording: Recording) -> Stop:
        """Kaldi's recipes always pass its two limits, so they fail only where they would act."""
        name, size = recording.name, len(recording.ids)
        if size > (self.first_pass_max_utterances or size):
            raise DaadaptError(
                f"{name} has {size} utterances, which Kaldi would cluster approximately, in two "
                "passes; daadapt is always exact, so remove --first-pass-max-utterances"
            )
        if counts is not None and name not in counts:
            raise DaadaptError(
                f"{self.reco2num_spk} has counts for {samples(counts)} but not for {name!r}; add it"
            )
        count = common.num_clusters if counts is None else counts[name]
        if count and 1 / count <= self.max_spk_fraction < 1:
            raise DaadaptError(
                f"--max-spk-fraction would limit the size of the clusters in {name}, which "
                "daadapt cannot do; set it to 1"
            )
        return common if counts is None else Stop(num_clusters=min(counts[name], size))
