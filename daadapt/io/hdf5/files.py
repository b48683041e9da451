"""Reading HDF5 files that anyone may have made, and writing ours to any stream.

h5py is only ever handed a Python file object. So HDF5 takes no file locks, which fail on NFS and
between parallel jobs, and it never meets a full disk, from which it does not recover.
"""

import io
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from daadapt.arrays import Floats, blocks
from daadapt.errors import DaadaptError
from daadapt.io.ids import as_ids
from daadapt.io.runs import as_floats
from daadapt.io.streams.files import Name, open_output
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner, scan, seekable_file
from daadapt.io.streams.specifiers import parse_source

# The version in which each kind of file is written. Every earlier one is read too.
VERSIONS = defaultdict(lambda: 1, model=3)
ORIGIN = "origin"  # the dataset that says which model made a file's scores

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_SIGNATURE_OFFSETS = (0, *(512 << power for power in range(16)))
_BEST_COMPRESSION = 1100  # deflate cannot pass 1032 to 1
_VALUES_PER_BLOCK = 1 << 20
_H5PY_ERRORS = (OSError, KeyError, RuntimeError, ValueError, TypeError, OverflowError)


def is_hdf5(scanner: Scanner) -> bool:
    """The signature comes first, or after a user block of 512 bytes times a power of two."""
    head = scanner.peek(HEAD_BYTES)
    if any(head.startswith(_SIGNATURE, at) for at in _SIGNATURE_OFFSETS):
        return True
    later = (at for at in _SIGNATURE_OFFSETS if len(head) <= at < (scanner.size or 0))
    return any(os.pread(scanner.file.fileno(), len(_SIGNATURE), at) == _SIGNATURE for at in later)


@dataclass(frozen=True)
class Hdf5Reader:
    """Checked access to a file's own datasets; nothing outside the file is ever opened."""

    file: Any
    name: str
    size: int

    def error(self, problem: str) -> DaadaptError:
        return DaadaptError(f"{self.name}: {problem}")

    @property
    def kind(self) -> str | None:
        """What one of our files says it is, such as "model"; None for other programs' files."""
        label = self.attribute("format")
        if not label.startswith("daadapt-"):
            return None
        kind, version = label.removeprefix("daadapt-"), self.attribute("version")
        if version not in map(str, range(1, VERSIONS[kind] + 1)):
            raise self.error(
                f"its format version is {version or 'missing'}, and this daadapt reads such files "
                f"up to version {VERSIONS[kind]}; upgrade daadapt"
            )
        return kind

    def attribute(self, name: str) -> str:
        value = self.file.attrs.get(name, "")
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

    def has(self, *paths: str) -> bool:
        return all(self._find(path) is not None for path in paths)

    def dataset_paths(self) -> list[str]:
        import h5py

        paths: list[str] = []

        def note(path: bytes, info: Any) -> None:
            if info.type == h5py.h5o.TYPE_DATASET:
                paths.append(path.decode())

        h5py.h5o.visit(self.file.id, note, info=True)  # the walk follows no links
        return paths

    def dataset(self, path: str, *ndims: int, kinds: str = "fiub") -> Any:
        """A dataset with one of these numbers of axes, whose dtype is of one of these kinds."""
        if (found := self._find(path)) is None:
            raise self.error(f"the dataset {path!r} is missing; see `daadapt info` for this file")
        if found.external or found.is_virtual:
            raise self.error(f"{path!r} is stored in another file; copy its values into this one")
        if found.shape is None or found.ndim not in ndims or found.dtype.kind not in kinds:
            raise self.error(f"{path!r} has the wrong shape or type: {found.shape}, {found.dtype}")
        claimed = math.prod(max(size, 1) for size in found.shape) * found.dtype.itemsize
        if claimed > self.size and (
            claimed > self.size * _BEST_COMPRESSION
            or not found.id.get_create_plist().get_nfilters()  # any filter may shrink the data
        ):
            raise self.error(
                f"{path!r} claims {claimed:,} bytes in a file of {self.size:,}; the file is "
                "corrupt or was never filled, so make it again"
            )
        return found

    def floats(self, path: str, *ndims: int) -> Floats:
        return as_floats(self.dataset(path, *ndims)[()])

    def doubles(self, path: str, ndim: int) -> Floats:
        return as_floats(self.dataset(path, ndim)[()], np.float64)

    def row_blocks(self, path: str) -> Iterator[Floats]:
        matrix = self.dataset(path, 2)
        rows = _VALUES_PER_BLOCK // max(matrix.shape[1], 1)
        if matrix.chunks:  # whole chunks, so that each is unpacked once
            rows = max(rows // matrix.chunks[0], 1) * matrix.chunks[0]
        return (as_floats(matrix[block]) for block in blocks(len(matrix), rows))

    def strings(self, path: str) -> list[str]:
        return [text.decode() for text in self.dataset(path, 1, kinds="SO")[()].tolist()]

    def ids(self, path: str) -> list[str]:
        return as_ids(self.strings(path), self.name)

    def _find(self, path: str) -> Any:
        """The dataset at `path`, or None."""
        import h5py

        # The low-level calls, since Hyperion's files need this for every vector.
        found = self.file.id
        for part in filter(None, path.encode().split(b"/")):
            if not isinstance(found, h5py.h5g.GroupID) or not found.links.exists(part):
                return None
            if found.links.get_info(part).type != h5py.h5l.TYPE_HARD:
                raise self.error(f"{path!r} is a link, which is not followed; store its values")
            found = h5py.h5o.open(found, part)
        return h5py.Dataset(found, readonly=True) if isinstance(found, h5py.h5d.DatasetID) else None


@contextmanager
def read_hdf5(scanner: Scanner) -> Iterator[Hdf5Reader]:
    """Opens the HDF5 file that `scanner` is at the start of. A pipe is copied to disk first."""
    import h5py

    with seekable_file(scanner) as file:
        size = file.seek(0, io.SEEK_END)
        try:
            with h5py.File(file, "r") as opened:
                yield Hdf5Reader(opened, scanner.name, size)
        except (*_H5PY_ERRORS, AttributeError) as error:
            raise scanner.error(f"cannot read this HDF5 file ({error}); make it again") from error


@contextmanager
def open_if_hdf5(name: Name) -> Iterator[Hdf5Reader | None]:
    """None for any other file, and for a pipe unless it is `parse_source(name).kept()`."""
    source = parse_source(name)
    with ExitStack() as stack:
        can_look = source.can_reread and not os.path.isdir(source)
        if can_look and is_hdf5(scanner := stack.enter_context(scan(source))):
            yield stack.enter_context(read_hdf5(scanner))
        else:
            yield None


@dataclass(frozen=True)
class StreamedMatrix:
    """A dataset whose rows are written as they arrive."""

    path: str
    shape: tuple[int, int]
    dtype: DTypeLike
    row_blocks: Iterable[Floats]


def encode_strings(strings: Sequence[str]) -> np.ndarray:
    """Fixed-width UTF-8, which every HDF5 reader takes."""
    return np.array([text.encode() for text in strings], np.bytes_)


def write_hdf5(
    name: Name, kind: str | None, datasets: Mapping[str, Any], matrix: StreamedMatrix | None = None
) -> None:
    """HDF5 lays the file out in memory, leaving a gap for `matrix`. Only ours have a `kind`."""
    import h5py

    image, gap = io.BytesIO(), 0
    with h5py.File(image, "w", libver=("v108", "v108")) as file:  # the first with checksums
        if kind:
            file.attrs.update(format=np.bytes_(f"daadapt-{kind}"), version=VERSIONS[kind])
        for path, values in datasets.items():
            # Unlike assignment, this puts no time stamp on the groups that it makes on the way.
            file.create_dataset(path, data=values)
        if matrix:
            dataset = file.create_dataset(matrix.path, matrix.shape, matrix.dtype)
            dataset[0, 0] = 0  # makes HDF5 choose the place, which is the file's end
            gap = dataset.id.get_offset()
    with open_output(name) as output:
        end = output.write(image.getbuffer()[:gap])
        if matrix:
            for rows in matrix.row_blocks:
                end += output.write(np.ascontiguousarray(rows, matrix.dtype).data)
            if end - gap != math.prod(matrix.shape) * np.dtype(matrix.dtype).itemsize:
                raise ValueError(f"the blocks do not make a matrix of shape {matrix.shape}")
        output.write(image.getbuffer()[end:])
