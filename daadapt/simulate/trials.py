"""Drawing same-gender trials, in time and memory linear in their number."""

import numpy as np

from daadapt.arrays import Bools, Ints, blocks
from daadapt.errors import DaadaptError
from daadapt.simulate.sizes import Sizes
from daadapt.simulate.vectors import Part


def draw_trials(part: Part, sizes: Sizes, rng: np.random.Generator) -> tuple[Ints, Ints, Bools]:
    """Distinct pairs of rows. The part is sorted by gender and speaker, so partners are ranges."""
    labels = part.labels
    speaker_end = np.searchsorted(labels, labels, side="right")
    rows_by_gender = np.split(np.arange(len(labels)), [np.count_nonzero(part.male[labels])])
    pairs = []
    for rows, targets, others in zip(rows_by_gender, sizes.targets, sizes.nontargets, strict=True):
        pairs.append(_sample_pairs(rows, rows + 1, speaker_end[rows], targets, rng))
        pairs.append(_sample_pairs(rows, speaker_end[rows], rows[-1:] + 1, others, rng))
    codes = np.concatenate(pairs)
    codes.sort()
    enrol, test = (codes >> 32).astype(np.int32), codes.astype(np.int32)
    return enrol, test, labels[enrol] == labels[test]


def _sample_pairs(
    rows: Ints, starts: Ints, stops: Ints, count: int, rng: np.random.Generator
) -> Ints:
    """`count` codes (row << 32) + partner, the partner being in the row's [start, stop)."""
    ends = np.cumsum(stops - starts)
    if count > ends[-1]:
        raise DaadaptError(
            f"{len(rows)} evaluation vectors of one gender give {ends[-1]} pairs of a kind of "
            f"which {count} are needed; ask for more evaluation vectors or fewer trials"
        )
    codes = np.empty(count, np.int64)
    # One pair from each of `count` equal runs of the possible pairs, so none comes twice.
    for block in blocks(count, 2**20):
        edges = (np.arange(block.start, block.stop + 1) * (ends[-1] / count)).astype(np.int64)
        picks = rng.integers(edges[:-1], np.maximum(edges[1:], edges[:-1] + 1))
        owner = np.searchsorted(ends, picks, side="right")
        partners = np.broadcast_to(stops, ends.shape)[owner] - (ends[owner] - picks)
        codes[block] = (rows[owner] << 32) + partners
    return codes
