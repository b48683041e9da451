"""NumPy's .npz: a zip file of named .npy arrays."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import numpy as np
from numpy.typing import ArrayLike

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.arrays.npy import Header, encode_npy, read_header, read_npy
from daadapt.io.streams.files import Name, open_output
from daadapt.io.streams.scanner import Scanner, seekable_file

if TYPE_CHECKING:
    from zipfile import ZipFile

_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")  # a member, and the end of an empty file
# Embeddings shrink a few times at best. Past both of these, the file is taken for a zip bomb.
MOST_COMPRESSION = 200
BYTES_ALWAYS_UNPACKED = 1 << 26
_ZIP_ERRORS = (zlib.error, struct.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


class NpzReader:
    def __init__(self, archive: "ZipFile", name: str, size: int) -> None:
        from zipfile import ZIP_DEFLATED, ZIP_STORED

        self.name, self._archive = name, archive
        self._allowance = max(BYTES_ALWAYS_UNPACKED, MOST_COMPRESSION * size)
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        for member in members:
            is_numpys = member.compress_type in (ZIP_STORED, ZIP_DEFLATED)
            if not (is_numpys and member.filename.endswith(".npy")):
                raise self.error(
                    f"this is a zip file but not an .npz, as {member.filename[:200]!r} in it "
                    "shows; unpack it, or save its arrays with numpy.savez"
                )
        self._members = {member.filename.removesuffix(".npy"): member for member in members}
        self.names = list(self._members)
        if len(self.names) < len(members):
            raise self.error("two of its arrays have one name; save it again")

    def error(self, problem: str) -> DaadaptError:
        return DaadaptError(f"{self.name}: {problem}")

    def place(self, name: str) -> str:
        return f"{self.name}, array {name[:200]!r}"

    def header(self, name: str) -> Header:
        with self.scan(name) as scanner:
            return read_header(scanner)

    def floats(self, name: str) -> Floats:
        if name not in self._members:
            raise self.error(f"the array {name!r} is missing")
        self.charge([name])
        with self.scan(name) as scanner:
            return read_npy(scanner)

    def head(self, name: str, count: int) -> bytes:
        """Up to `count` bytes of an array, its header included."""
        with self._archive.open(self._members[name]) as member:
            return member.read(count)

    @contextmanager
    def scan(self, name: str) -> Iterator[Scanner]:
        with self._archive.open(self._members[name]) as member:
            yield Scanner(cast(BinaryIO, member), self.place(name))

    def charge(self, names: Iterable[str]) -> None:
        """To call before unpacking these arrays of numbers."""
        self._allowance -= sum(self._members[name].file_size for name in names)
        if self._allowance < 0:
            raise self.error(
                f"it unpacks to over {MOST_COMPRESSION} times its size, which no embeddings do; "
                "if it is sound, save it with numpy.savez, which does not compress"
            )


def is_npz(scanner: Scanner) -> bool:
    """Whether a zip file starts here."""
    return scanner.peek(4) in _SIGNATURES


@contextmanager
def read_npz(scanner: Scanner) -> Iterator[NpzReader]:
    """Opens the file that `scanner` is at the start of. A pipe is copied to disk first."""
    from zipfile import BadZipFile, ZipFile

    with seekable_file(scanner, from_start=True) as (file, _):
        try:
            with ZipFile(file) as archive:
                yield NpzReader(archive, scanner.name, file.seek(0, os.SEEK_END))
        except (BadZipFile, *_ZIP_ERRORS) as error:
            raise scanner.error(f"cannot read this .npz file ({error}); save it again") from error


def write_npz(name: Name, arrays: Mapping[str, ArrayLike]) -> None:
    whole = {key: np.asarray(array) for key, array in arrays.items()}
    write_members(name, {key: encode_npy(it.shape, it.dtype, [it]) for key, it in whole.items()})


def write_members(name: Name, arrays: Mapping[str, Iterable[bytes | memoryview]]) -> None:
    """Writes arrays from `encode_npy`, uncompressed and without time stamps."""
    from zipfile import ZipFile, ZipInfo

    with open_output(name) as output:
        # Given no way to seek, which an output cannot do, zipfile puts each size after its data.
        forward: Any = SimpleNamespace(write=output.write, flush=output.flush)
        with ZipFile(forward, "w") as archive:
            for key, pieces in arrays.items():
                with archive.open(ZipInfo(f"{key}.npy"), "w", force_zip64=True) as member:
                    member.writelines(pieces)
