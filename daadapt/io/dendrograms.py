"""Saved dendrograms: HDF5 with the ids, the merges, and the counts that stopping rules chose."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Ints
from daadapt.calibration.origin import Origin
from daadapt.cluster.dendrogram import Dendrogram
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.ids import check_distinct
from daadapt.io.streams.files import Name
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import parse_source


@dataclass(frozen=True, eq=False)
class SavedDendrogram:
    ids: list[str]
    dendrogram: Dendrogram
    counts: Mapping[str, int]  # by rule; the rules need the vectors, which are not saved
    has_costs: bool = False
    origin: Origin | None = None  # of the merge scores; `read_origin` reads it back


def write_dendrogram(name: Name, saved: SavedDendrogram) -> None:
    datasets = {
        "ids": hdf5.encode_strings(saved.ids),
        "merges": saved.dendrogram.merges,
        "merge_scores": saved.dendrogram.scores,
        "rules": hdf5.encode_strings(list(saved.counts)),
        "rule_counts": np.array(list(saved.counts.values()), np.int64),
        **({"has_costs": np.ones(1, np.int8)} if saved.has_costs else {}),
    }
    if saved.origin:
        datasets[hdf5.ORIGIN] = hdf5.encode_strings([saved.origin.encode()])
    hdf5.write_hdf5(name, "dendrogram", datasets)


def read_dendrogram(name: Name) -> SavedDendrogram:
    with scan(parse_source(name)) as scanner:
        if not hdf5.is_hdf5(scanner):
            raise scanner.unexpected("a dendrogram from --save-dendrogram")
        with hdf5.read_hdf5(scanner) as reader:
            if reader.kind != "dendrogram":
                raise reader.error("this is not a dendrogram; make one with --save-dendrogram")
            ids = reader.ids("ids")
            merges = reader.dataset("merges", 2, kinds="iu")[()].astype(np.intp)
            scores = reader.floats("merge_scores", 1)
            counts = reader.dataset("rule_counts", 1, kinds="iu")[()].tolist()
            by_rule = dict(zip(reader.strings("rules"), counts, strict=True))
            has_costs = reader.has("has_costs")
            if len(scores) != len(merges) or np.isnan(scores).any() or not _is_tree(merges, ids):
                raise reader.error("its merges do not make one tree of its ids; cluster again")
    check_distinct(ids, name)
    return SavedDendrogram(ids, Dendrogram(merges, scores), by_rule, has_costs)


def _is_tree(merges: Ints, ids: list[str]) -> bool:
    """Whether all items but one are absorbed, each once, and each by a cluster still there."""
    if merges.shape != (len(ids) - 1, 2) or ((merges < 0) | (merges >= len(ids))).any():
        return False
    steps = np.arange(len(merges))
    absorbed_at = np.full(len(ids), len(ids))
    absorbed_at[merges[:, 1]] = steps
    kept_until, absorbed_until = absorbed_at[merges].T
    return bool((absorbed_until == steps).all() and (kept_until > steps).all())
