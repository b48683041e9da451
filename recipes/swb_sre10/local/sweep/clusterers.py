"""The clusterer that a pinned option file describes."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from daadapt.arrays import Floats
from daadapt.backend.model import Model
from daadapt.cli.jobs.clustering import method_from
from daadapt.cli.main import load_verb
from daadapt.cluster.methods import cluster
from daadapt.cluster.stopping import Clustering
from daadapt.errors import DaadaptError

Clusterer: TypeAlias = Callable[[Model | None, Floats], Clustering]


def read_clusterer(verb: str, conf: str) -> Clusterer:
    """Parsed by the verb itself. The file's stop is not applied: the sweeps try every one."""
    context = load_verb(verb).make_context(verb, [f"--config={conf}", "VECTORS", "LABELS"])
    if context.params.get("refine_passes"):
        raise DaadaptError(f"{conf}: the sweeps cut saved dendrograms, so set --refine-passes=0")
    return partial(cluster, method_from(context.params))
