"""Kaldi's vectors and matrices: float, double, compressed and text."""

import math
import re
import struct

import numpy as np

from daadapt.arrays import Floats
from daadapt.io.limits import MAX_LINE_BYTES
from daadapt.io.streams.scanner import Scanner

MAX_VECTOR_BYTES = 64 << 20  # room for a row of scores against ten million vectors

BINARY = b"\0B"
# The start of an ordinary binary vector or one-row matrix: its precision and its length.
ROW_HEADER = re.compile(rb"\0B([FD])(?:V |M \x04\x01\0\0\0)\x04(...[\0-\x7f])", re.DOTALL)
PRECISIONS = {b"F": "<f4", b"D": "<f8"}

_DENSE = re.compile(rb"([FD])(?:V \x04(....)|M \x04(....)\x04(....))", re.DOTALL)
_COMPRESSED = re.compile(rb"CM([23]?) (.{16})", re.DOTALL)
_TEXT_BYTES_PER_PART = MAX_LINE_BYTES
FRAMES_START = re.compile(rb"\0B\x04(....)", re.DOTALL)  # binary posteriors, and how many frames
_SECOND_FRAME = re.compile(rb"[ \t]*\[[^\]\n]*\][ \t]*\[")
_OPENING_BRACKET = re.compile(rb"\s*\[")


def read_binary_mark(scanner: Scanner) -> bool:
    """Whether a binary object starts here; if so, moves past the mark that says so."""
    return scanner.peek(2) == BINARY and bool(scanner.take(2))


def starts_with_frames(scanner: Scanner) -> bool:
    """Whether the object here is certainly frame posteriors, rather than a vector or matrix."""
    return bool(scanner.match(FRAMES_START) or scanner.match(_SECOND_FRAME))


def read_array(
    scanner: Scanner, binary: bool | None = None, most_bytes: float = math.inf
) -> Floats:
    """A vector or a matrix. Inside a larger object, `binary` is that object's mode."""
    if not (read_binary_mark(scanner) if binary is None else binary):
        return _read_text(scanner, most_bytes)
    if header := scanner.accept(_DENSE):
        shape = [int.from_bytes(size, "little") for size in header.groups()[1:] if size]
        dtype = PRECISIONS[header[1]]
        _check_size(scanner, shape[-1] * int(dtype[-1]), MAX_VECTOR_BYTES)
        _check_size(scanner, math.prod(shape) * int(dtype[-1]), most_bytes)
        return _read_values(scanner, dtype, *shape)
    if header := scanner.accept(_COMPRESSED):
        least, span, rows, columns = struct.unpack("<ffII", header[2])
        _check_size(scanner, 8 * columns, MAX_VECTOR_BYTES)
        _check_size(scanner, rows * columns, most_bytes)
        with np.errstate(all="ignore"):  # whoever uses the values checks that they are finite
            return _read_compressed(scanner, header[1], least, span, rows, columns)
    raise scanner.unexpected("a Kaldi vector or matrix")


def binary_header(dtype: np.dtype[np.floating], shape: tuple[int, ...]) -> bytes:
    token = (b"F" if dtype == np.float32 else b"D") + (b"V " if len(shape) == 1 else b"M ")
    return token + b"".join(struct.pack("<bi", 4, size) for size in shape)


def encode_file(array: Floats, *, text: bool) -> bytes:
    """A file that holds one vector or matrix, such as mean.vec."""
    return (b"" if text else BINARY) + encode_array(array, text=text)


def encode_array(array: Floats, *, text: bool) -> bytes:
    """A vector or a matrix, without the mark that starts a binary file or entry."""
    if not text:
        return binary_header(array.dtype, array.shape) + array.tobytes()
    # Enough digits to be read back exactly.
    layout = (b"%.9g " if array.dtype == np.float32 else b"%.17g ") * array.shape[-1]
    rows = [layout % tuple(row.tolist()) for row in np.atleast_2d(array)]
    return (b" [ %b]\n" if array.ndim == 1 else b" [\n  %b]\n") % b"\n  ".join(rows)


def parse_numbers(scanner: Scanner, lines: list[bytes]) -> Floats:
    """A matrix with a row for each line that is not blank."""
    if not any(line.strip() for line in lines):
        return np.empty((0, 0))
    try:
        return np.loadtxt(lines, comments=None, ndmin=2, encoding="ascii")
    except ValueError as error:
        cause = re.split(r" to float64|; use", str(error))[0]
        raise scanner.error(f"{cause}; write numbers between [ and ], parted by spaces") from error


def _check_size(scanner: Scanner, size: int, most_bytes: float) -> None:
    if size > most_bytes:
        raise scanner.error(
            f"a vector may take {MAX_VECTOR_BYTES >> 20} MB, and this takes more; it is a matrix, "
            "or the data is corrupt"
        )


def _read_text(scanner: Scanner, most_bytes: float) -> Floats:
    if not scanner.accept(_OPENING_BRACKET):
        raise scanner.unexpected("a Kaldi vector or matrix")
    parts, size, line_count, is_closed = [], 0, 0, False
    # A long matrix is parsed as it comes, so that nonsense is refused before it fills the memory.
    while not is_closed:
        body = scanner.read_through(b"]", _TEXT_BYTES_PER_PART)
        if not body.endswith(b"]"):
            body += scanner.take_through(b"\n", MAX_VECTOR_BYTES)
            body, bracket, rest = body.partition(b"]")
            scanner.position -= len(rest)
            body += bracket
        if not body or b"[" in body:
            raise scanner.error("the closing ] is missing; the data is truncated or corrupt")
        _check_size(scanner, size := size + len(body), most_bytes)
        is_closed = body.endswith(b"]")
        if not is_closed and len(body) >= _TEXT_BYTES_PER_PART and body.isspace():
            raise scanner.too_blank()
        lines = body.removesuffix(b"]").splitlines()
        line_count += len(lines)
        parts.append(parse_numbers(scanner, lines))
    parts = [part for part in parts if part.size] or parts[:1]
    if len({part.shape[1] for part in parts}) > 1:
        raise scanner.error("the rows of this matrix differ in length; the data is corrupt")
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return values if line_count > 1 else values.ravel()


def _read_values(scanner: Scanner, dtype: str, *shape: int) -> Floats:
    if max(shape) >= 1 << 31:
        raise scanner.error("the header holds a negative size; the data is corrupt")
    data = scanner.take(math.prod(shape) * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype).reshape(shape).copy()  # the copy is aligned


def _read_compressed(
    scanner: Scanner, method: bytes, least: float, span: float, rows: int, columns: int
) -> Floats:
    def levels(dtype: str, *shape: int) -> Floats:
        step = np.float32(span / np.iinfo(dtype).max)
        return np.float32(least) + step * _read_values(scanner, dtype, *shape)

    if method:
        return levels("<u2" if method == b"2" else "u1", rows, columns)
    # Each column has four quantiles, and a byte per value that interpolates between them.
    quantiles = levels("<u2", columns, 4)
    codes = _read_values(scanner, "u1", columns, rows)
    knots = np.array([0, 64, 192, 255], np.float32)
    piece = np.searchsorted(knots[1:3], codes)
    low, high = (np.take_along_axis(quantiles, piece + side, axis=1) for side in (0, 1))
    values = low + (high - low) * (codes - knots[piece]) / np.diff(knots)[piece]
    return np.ascontiguousarray(values.T)
