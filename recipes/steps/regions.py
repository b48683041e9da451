"""Splits a pool into regions of a model's speaker space, and joins the regions' labels again.

regions.py split MODEL ARK N SEED FOLDER [FOUND...]   writes FOLDER/vectors.1.scp to vectors.N.scp
regions.py join ARK LABELS FOUND...

ARK has its .scp beside it. FOUND is an earlier split's of_rows.npy, and then each region's labels.
The clusters that it holds go to one region each. Another SEED draws other borders, so the parts of
a speaker that one split has cut are likely to meet in the next.
"""

import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from daadapt.arrays import Ints, blocks, numbered
from daadapt.backend.factors import diagonal_coordinates
from daadapt.backend.model import Model
from daadapt.errors import DaadaptError
from daadapt.io.models import read_model
from daadapt.io.outputs import Output, check_outputs
from daadapt.io.streams.specifiers import create_table
from daadapt.io.vectors import read_chunks

DIRECTIONS = 24  # the strongest: a speaker's vectors seldom fall on both sides of a border in these


def split(model: str, archive: str, count: int, seed: int, folder: Path, found: list[str]) -> None:
    clusters = joined(found) if found else np.arange(sum(1 for _ in index_of(archive)))
    regions = regions_of(read_model(model)[0], archive, clusters, count, seed)
    if not np.bincount(regions, minlength=count).all():
        raise DaadaptError(f"the pool has too few speakers for {count} regions; lower --nj")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        names = (folder / f"vectors.{number + 1}.scp" for number in range(count))
        lists = [stack.enter_context(name.open("wb")) for name in names]
        for line, region in zip(index_of(archive), regions, strict=True):
            lists[region].write(line)
    np.save(folder / "of_rows.npy", regions)


def regions_of(model: Model, archive: str, clusters: Ints, count: int, seed: int) -> Ints:
    """For each vector, which of `count` directions its cluster's mean is nearest to."""
    psi = model.plda.psi[: min(model.plda.rank, DIRECTIONS)]
    size = max(count, len(psi))
    axes = np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size)))[0]
    axes = axes[: len(psi), :count]
    # Directions of one length, among coordinates of one variance, give regions of about one size.
    axes = axes / np.linalg.norm(axes, axis=0) / np.sqrt(1 + psi)[:, None]
    sums = np.zeros((clusters.max() + 1, len(psi)), np.float32)
    for rows, vectors in numbered(chunk.values for chunk in read_chunks(archive)):
        z = diagonal_coordinates(model, model.preprocess(vectors), dtype=np.float32)
        np.add.at(sums, clusters[rows], z[:, : len(psi)])
    nearest = [(sums[part] @ axes).argmax(axis=1) for part in blocks(len(sums), 2**14)]
    return np.concatenate(nearest).astype(np.int32)[clusters]


def joined(found: list[str]) -> Ints:
    """Each vector's cluster, from 0. A region's labels count from 1, in the order of its list."""
    regions = np.load(found[0])
    clusters, taken = np.empty(len(regions), np.int64), 0
    for region, name in enumerate(found[1:]):
        with open(name, "rb") as lines:
            own = np.fromiter((int(line.split()[1]) for line in lines), np.int64)
        clusters[regions == region] = taken + own - 1
        taken += int(own.max())
    return clusters


def join(archive: str, name: str, found: list[str]) -> None:
    check_outputs((name, Output.LABELS))
    with create_table(name) as output:
        for line, cluster in zip(index_of(archive), joined(found), strict=True):
            output.write(b"%s %d\n" % (line.partition(b" ")[0], cluster + 1))


def index_of(archive: str) -> Iterator[bytes]:
    with Path(archive).with_suffix(".scp").open("rb") as lines:
        yield from lines


if __name__ == "__main__":
    try:
        match sys.argv[1:]:
            case ["split", model, archive, count, seed, folder, *found]:
                split(model, archive, int(count), int(seed), Path(folder), found)
            case ["join", archive, name, *found]:
                join(archive, name, found)
            case _:
                sys.exit(__doc__)
    except (DaadaptError, OSError) as error:
        sys.exit(f"Error: {error}")
