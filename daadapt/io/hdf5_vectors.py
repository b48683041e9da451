"""The ways in which vectors are laid out in HDF5: ours, SIDEKIT's and Hyperion's."""

from collections.abc import Iterator

from daadapt.io.archives import Run, as_row
from daadapt.io.hdf5 import Hdf5Reader

IDS, VALUES = "ids", "vectors"
# The datasets of the ids and of the matrix: ours, DCA-PLDA's, and a SIDEKIT StatServer's.
_LAYOUTS = ((IDS, VALUES), ("ids", "data"), ("segset", "stat1"))


def hdf5_runs(reader: Hdf5Reader) -> Iterator[Run]:
    if reader.kind not in (None, "vectors"):
        raise reader.error(f"this is a {reader.kind} file, but vectors are needed")
    paths = reader.dataset_paths()
    for ids_path, values_path in _LAYOUTS:
        # SIDEKIT lets a prefix stand before the names.
        prefixes = [path.removesuffix(ids_path) for path in paths if path.endswith(ids_path)]
        prefixes = [prefix for prefix in prefixes if reader.has(prefix + values_path)]
        if len(prefixes) > 1:
            raise reader.error(f"it holds several sets of vectors ({prefixes}); save one a file")
        if prefixes:
            return _matrix_runs(reader, prefixes[0] + ids_path, prefixes[0] + values_path)
    return _dataset_runs(reader, paths)


def _matrix_runs(reader: Hdf5Reader, ids_path: str, values_path: str) -> Iterator[Run]:
    ids, count = reader.ids(ids_path), len(reader.dataset(values_path, 2))
    if len(ids) != count:
        raise reader.error(f"it holds {len(ids):,} ids for {count:,} vectors; make it again")
    start = 0
    for rows in reader.row_blocks(values_path):
        yield ids[start : start + len(rows)], rows
        start += len(rows)


def _dataset_runs(reader: Hdf5Reader, paths: list[str]) -> Iterator[Run]:
    """Hyperion's layout: a dataset for each vector, named by its id."""
    for path in reader.checked_ids(paths):
        values = reader.floats(path, 1, 2)
        yield [path], as_row(values, lambda problem: reader.error(f"{path!r}: {problem}"))  # noqa: B023
