"""The ways in which vectors are laid out in HDF5: ours, SIDEKIT's and Hyperion's."""

from collections.abc import Iterator
from functools import partial

from daadapt.arrays import numbered
from daadapt.errors import DaadaptError
from daadapt.io.hdf5.files import Hdf5Reader
from daadapt.io.ids import samples
from daadapt.io.kaldi.archives import Run, as_row

IDS, VALUES = "ids", "vectors"
# The datasets of the ids and of the matrix: ours, DCA-PLDA's, and a SIDEKIT StatServer's.
_LAYOUTS = ((IDS, VALUES), ("ids", "data"), ("segset", "stat1"))


def holds_vectors(reader: Hdf5Reader) -> bool:
    """Whether another program's file is in one of the layouts."""
    paths = reader.dataset_paths()
    return bool(_matrix_paths(reader, paths)) or _are_vectors(reader, paths)


def hdf5_runs(reader: Hdf5Reader) -> Iterator[Run]:
    if reader.kind not in (None, "vectors"):
        raise reader.error(f"this is a {reader.kind} file, but vectors are needed")
    # Named outright, so that a link in their place is reported rather than passed over.
    paths = [IDS] if reader.has(IDS, VALUES) else reader.dataset_paths()
    found = _matrix_paths(reader, paths)
    if len(found) > 1:
        raise reader.error(f"it holds several sets of vectors ({found}); save one a file")
    if found:
        return _matrix_runs(reader, *found[0])
    if not _are_vectors(reader, paths):
        raise reader.error(
            f"its datasets ({samples(paths)}) are not vectors; store the datasets {IDS!r} and "
            f"{VALUES!r}, or see `daadapt info` for this file"
        )
    return _dataset_runs(reader, paths)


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


def _matrix_runs(reader: Hdf5Reader, ids_path: str, values_path: str) -> Iterator[Run]:
    ids, count = reader.ids(ids_path), len(reader.dataset(values_path, 2))
    if len(ids) != count:
        raise reader.error(f"it holds {len(ids):,} ids for {count:,} vectors; make it again")
    for rows, block in numbered(reader.row_blocks(values_path)):
        yield ids[rows], block


def _dataset_runs(reader: Hdf5Reader, paths: list[str]) -> Iterator[Run]:
    for path in reader.checked_ids(paths):
        yield [path], as_row(reader.floats(path, 1, 2), partial(_dataset_error, reader, path))


def _dataset_error(reader: Hdf5Reader, path: str, problem: str) -> DaadaptError:
    return reader.error(f"{path!r}: {problem}")
