"""Writing the pseudo-speakers that `adapt` found."""

import logging
from collections.abc import Mapping

import numpy as np

from daadapt.arrays import Bools, Ints
from daadapt.io.labels import write_labels
from daadapt.io.outputs import check_label_output
from daadapt.io.streams.files import Name

log = logging.getLogger(__name__)


def write_pseudo_labels(
    name: Name, ids: list[str], labels: Ints, is_kept: Bools, speaker_of: Mapping[str, str]
) -> None:
    """Clusters are numbered from 1, but one that holds a labelled speaker takes their name."""
    clusters = labels.tolist()
    given = {clusters[row]: speaker_of[one] for row, one in enumerate(ids) if one in speaker_of}
    taken = set(given.values())
    numbers = (name for name in map(str, range(1, 2 * len(ids) + 1)) if name not in taken)
    rows = np.flatnonzero(is_kept).tolist()
    kept = sorted({clusters[row] for row in rows})
    names = {cluster: given.get(cluster) or next(numbers) for cluster in kept}
    if taken:
        check_label_output(name, taken)
    write_labels(name, [ids[row] for row in rows], [names[clusters[row]] for row in rows])
    log.info("wrote labels for %d of the %d vectors to %s", len(rows), len(ids), name)
