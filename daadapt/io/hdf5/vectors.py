"""The ways in which vectors are laid out in HDF5: ours, SIDEKIT's and Hyperion's."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate

import numpy as np

from daadapt.arrays import Floats, numbered
from daadapt.errors import DaadaptError, blaming
from daadapt.io.hdf5.files import Hdf5Reader, StreamedMatrix, encode_strings, read_hdf5, write_hdf5
from daadapt.io.ids import as_ids, samples
from daadapt.io.kaldi.archives import Run, as_row
from daadapt.io.runs import Spool
from daadapt.io.streams.scanner import Scanner
from daadapt.io.streams.specifiers import Source, Target

IDS, VALUES = "ids", "vectors"
_SEGMENTS = "segset"
# The datasets of the ids and of the matrix: ours, DCA-PLDA's, and a SIDEKIT StatServer's.
_LAYOUTS = ((IDS, VALUES), ("ids", "data"), (_SEGMENTS, "stat1"))


def holds_vectors(reader: Hdf5Reader) -> bool:
    """Whether another program's file is in one of the layouts."""
    paths = reader.dataset_paths()
    return bool(_matrix_paths(reader, paths)) or _are_vectors(reader, paths)


def hdf5_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    with read_hdf5(scanner) as reader:
        yield from _runs(reader, source.is_read_whole)


def write_ours(target: Target, runs: Iterable[Run]) -> None:
    with Spool.of(runs) as spool:
        matrix = StreamedMatrix(VALUES, spool.shape, spool.dtype, (rows for _, rows in spool))
        write_hdf5(target.name, "vectors", {IDS: encode_strings(spool.ids)}, matrix)


def write_sidekit(target: Target, runs: Iterable[Run]) -> None:
    """A StatServer in which each vector is its own model."""
    with Spool.of(runs) as spool:
        ids, whole = encode_strings(spool.ids), np.full(len(spool.ids), -1, np.int32)
        datasets = {"modelset": ids, "segset": ids, "start": whole, "stop": whole}
        datasets["stat0"] = np.ones((len(ids), 1), np.float32)
        matrix = StreamedMatrix("stat1", spool.shape, np.float32, (rows for _, rows in spool))
        write_hdf5(target.name, None, datasets, matrix)


def write_hyperion(target: Target, runs: Iterable[Run]) -> None:
    """A dataset for each vector, named by its id; a slash in the id makes a group."""
    datasets: dict[str, Floats] = {}
    for ids, rows in runs:
        datasets.update(zip(ids, rows.astype(np.float32), strict=True))
    for key in datasets:
        parts = key.split("/")
        groups = accumulate(parts[:-1], lambda group, part: f"{group}/{part}")
        if "" in parts or "." in parts or any(group in datasets for group in groups):
            raise DaadaptError(f"the id {key!r} cannot name an HDF5 dataset; use --format hdf5")
    write_hdf5(target.name, None, datasets)


def _runs(reader: Hdf5Reader, whole: bool) -> Iterator[Run]:
    if reader.kind not in (None, "vectors"):
        raise reader.error(f"this is a {reader.kind} file, but vectors are needed")
    # `dataset_paths` passes over links, so our own names are asked for first, to report one.
    paths = [IDS] if reader.has(IDS, VALUES) else reader.dataset_paths()
    found = _matrix_paths(reader, paths)
    if len(found) > 1:
        raise reader.error(f"it holds several sets of vectors ({found}); save one a file")
    if found:
        return _matrix_runs(reader, *found[0], whole)
    if not _are_vectors(reader, paths):
        raise reader.error(
            f"its datasets ({samples(paths)}) are not vectors; store the datasets {IDS!r} and "
            f"{VALUES!r}, or see `daadapt info` for this file"
        )
    return _dataset_runs(reader, paths)


def statserver_models(reader: Hdf5Reader) -> dict[str, list[str]]:
    """The vectors' ids for each model of a SIDEKIT StatServer. Other files have none."""
    models: dict[str, list[str]] = {}
    for path, _ in _matrix_paths(reader, [] if reader.kind else reader.dataset_paths()):
        prefix = path.removesuffix(_SEGMENTS)
        if prefix != path and reader.has(f"{prefix}modelset"):
            names, ids = reader.ids(f"{prefix}modelset"), _segment_ids(reader, prefix)
            for model, member in dict.fromkeys(zip(names, ids, strict=True)):
                models.setdefault(model, []).append(member)
    return models


def _matrix_paths(reader: Hdf5Reader, paths: list[str]) -> list[tuple[str, str]]:
    candidates = [
        (path, path.removesuffix(ids) + values)  # SIDEKIT lets a prefix stand before the names
        for ids, values in _LAYOUTS
        for path in paths
        if path.endswith(ids)
    ]
    return [(ids, values) for ids, values in candidates if reader.has(values)]


def _are_vectors(reader: Hdf5Reader, paths: list[str]) -> bool:
    """Judges Hyperion's layout, a dataset for each vector, by the first few."""
    return bool(paths) and all(
        dataset.dtype.kind == "f" and dataset.shape and dataset.shape[:-1] in ((), (1,))
        for dataset in map(reader.file.get, paths[:10])
    )


def _matrix_runs(reader: Hdf5Reader, ids_path: str, values_path: str, whole: bool) -> Iterator[Run]:
    prefix = ids_path.removesuffix(_SEGMENTS)
    is_statserver = prefix != ids_path
    ids = _segment_ids(reader, prefix) if is_statserver else reader.ids(ids_path)
    if len(ids) != (count := len(reader.dataset(values_path, 2))):
        raise reader.error(f"it holds {len(ids):,} ids for {count:,} vectors; make it again")
    row_blocks = (
        [reader.floats(values_path, 2)] if whole and ids else reader.row_blocks(values_path)
    )
    runs = ((ids[rows], block) for rows, block in numbered(row_blocks))
    return _without_copies(runs, _repeated(ids)) if is_statserver else runs


def _segment_ids(reader: Hdf5Reader, prefix: str) -> list[str]:
    """Where a StatServer has several stretches of a segment, each is `segment-start-stop`."""
    ids, paths = reader.ids(prefix + _SEGMENTS), (f"{prefix}start", f"{prefix}stop")
    if not _repeated(ids) or not reader.has(*paths):
        return ids
    starts, stops = (reader.dataset(path, 1)[()].tolist() for path in paths)
    stretches = list(zip(ids, starts, stops, strict=True))
    divided = _repeated([name for name, _, _ in set(stretches)])
    return [
        f"{name}-{start}-{stop}" if name in divided and max(start, stop) >= 0 else name
        for name, start, stop in stretches
    ]


def _repeated(ids: list[str]) -> set[str]:
    return {name for name, count in Counter(ids).items() if count > 1}


def _without_copies(runs: Iterator[Run], repeated: set[str]) -> Iterator[Run]:
    """A segment that enrols several models has a row for each; those that are equal count once."""
    firsts: dict[str, Floats] = {}
    for ids, rows in runs:
        kept = []
        for index, name in enumerate(ids):
            if name in firsts and _are_alike(firsts[name], rows[index]):
                continue
            kept.append(index)
            if name in repeated:
                firsts[name] = rows[index].copy()
        if kept:
            yield [ids[index] for index in kept], rows[kept]


def _are_alike(first: Floats, second: Floats) -> bool:
    """Equal but for the rounding of a second extraction."""
    with np.errstate(all="ignore"):
        return bool(np.abs(first - second).max() <= 1e-4 * np.abs(first).max())


def _dataset_runs(reader: Hdf5Reader, paths: list[str]) -> Iterator[Run]:
    for name, path in zip(as_ids(paths, reader.name), paths, strict=True):
        values = reader.floats(path, 1, 2)
        with blaming(f"{reader.name}: {path!r}"):
            row = as_row(values, DaadaptError)
        yield [name], row
