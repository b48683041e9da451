"""Vectors in an .npz: a matrix beside its ids, or an array for each id."""

import logging
from collections.abc import Iterator

from daadapt.errors import blaming
from daadapt.io.arrays.matrix import labelled, row_numbers
from daadapt.io.arrays.npy import Header, read_header, read_ids, row_blocks
from daadapt.io.arrays.npz import NpzReader
from daadapt.io.arrays.singles import MOST_CROPS, stacked_runs
from daadapt.io.hdf5.vectors import IDS, VALUES
from daadapt.io.ids import samples
from daadapt.io.kaldi.archives import Run
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.vector_checks import as_ids, find_ids

log = logging.getLogger(__name__)

_MATRIX_NAMES = {VALUES, "data", "embeddings", "embedding", "embs", "emb", "embeds", "x"}
_MATRIX_NAMES |= {"xvectors", "ivectors", "features", "feats", "stat1"}
_MOST_ARRAYS_BESIDE_A_MATRIX = 20


def npz_runs(npz: NpzReader, first_row: int) -> Iterator[Run]:
    """Rows without ids are numbered from `first_row`."""
    few = len(npz.names) <= _MOST_ARRAYS_BESIDE_A_MATRIX
    headers = {name: npz.header(name) for name in npz.names} if few else {}
    if not any(_shows_matrix(name, headers) for name in headers):
        npz.charge(npz.names)
        arrays = ((npz.place(name), npz.head(name, MAX_LINE_BYTES)) for name in npz.names)
        yield from stacked_runs(as_ids(npz.names, npz.name), arrays, crops_in=npz.name)
        return
    matrix = _matrix_name(npz, headers)
    npz.charge([matrix])
    with npz.scan(matrix) as scanner:
        rows = row_blocks(scanner, read_header(scanner))
        yield from labelled(_ids(npz, headers, matrix, first_row), rows)


def _shows_matrix(name: str, headers: dict[str, Header]) -> bool:
    """Whether this array cannot be one utterance's vector or crops."""
    header = headers[name]
    if name.lower() in _MATRIX_NAMES and len(header.shape) > 1:
        return True
    if len(header.axes) > 1:
        are_alike = len({other.shape for other in headers.values()}) == 1
        return len(headers) == 1 or not are_alike or header.axes[0] > MOST_CROPS
    has_matrix = any(len(other.axes) > 1 for other in headers.values())
    return header.dtype.kind in "USO" or (header.dtype.kind != "f" and has_matrix)


def _matrix_name(npz: NpzReader, headers: dict[str, Header]) -> str:
    named = [name for name in headers if name.lower() in _MATRIX_NAMES]
    floats = [name for name, header in headers.items() if header.dtype.kind in "fO"]
    found = named or floats
    matrices = [name for name in found if len(headers[name].axes) > 1]
    if len(matrices) == 1:
        # Beside a matrix that has no ids, anything but labels suggests a model's parameters.
        count, *_, dim = headers[matrices[0]].axes
        are_labels = all(headers[name].count == count != dim for name in {*found} - {*matrices})
        if are_labels or find_ids(list(headers)) is not None:
            found = matrices
    if len(found) != 1:
        raise npz.error(
            f"cannot tell which of its arrays ({samples(headers)}) holds the vectors; save them "
            f"as numpy.savez(FILE, {IDS}=ids, {VALUES}=matrix)"
        )
    return found[0]


def _ids(npz: NpzReader, headers: dict[str, Header], matrix: str, first_row: int) -> Iterator[str]:
    """From the array whose name says so, or else the only one with distinct strings."""
    shape = headers[matrix].shape
    with blaming(npz.place(matrix)):
        count = headers[matrix].matrix_shape()[0]
    others = [name for name in headers if name != matrix]
    if (named := find_ids(others)) is not None:
        found = [others[named]]
    else:
        texts = [name for name in others if headers[name].dtype.kind in "USO"]
        found = [name for name in texts if headers[name].count > 1 and _is_distinct(npz, name)]
        if len(found) > 1:
            raise npz.error(f"the ids could be any of {samples(found)}; name their array {IDS!r}")
        if not found:
            return row_numbers(npz.name, first_row, f"save an array {IDS!r} in it")
        log.info("%s: the ids are taken from the array %r", npz.name, found[0])
    if headers[found[0]].count != count:
        raise npz.error(
            f"it holds {headers[found[0]].count:,} ids for a matrix of the shape {shape}; save a "
            "row for each id"
        )
    return _strings(npz, found[0])


def _strings(npz: NpzReader, name: str) -> Iterator[str]:
    with npz.scan(name) as scanner:
        yield from read_ids(scanner, read_header(scanner))


def _is_distinct(npz: NpzReader, name: str) -> bool:
    seen = set()
    for text in _strings(npz, name):
        if text in seen:
            return False
        seen.add(text)
    return True
