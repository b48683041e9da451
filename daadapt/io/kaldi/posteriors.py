"""Zeroth-order statistics: given as vectors, or averaged from Kaldi's frame posteriors."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.formats import ARCHIVE, SCP, Format
from daadapt.io.ids import check_distinct
from daadapt.io.kaldi.archives import Run
from daadapt.io.kaldi.objects import FRAMES_START, parse_numbers, read_array
from daadapt.io.kaldi.scp import read_entries
from daadapt.io.runs import checked
from daadapt.io.streams.scanner import Scanner
from daadapt.io.streams.specifiers import Source, Sources, parse_sources, sources_name
from daadapt.io.vectors import Vectors, joined, runs_by_source

MOST_GAUSSIANS = 1 << 16
MOST_BYTES = 128 << 20  # of one utterance: an hour of frames with 20 Gaussians each

_TEXT_START = re.compile(rb"[ \t]*\[[ \t]*[^\s]")  # a matrix breaks the line after its bracket
_FRAME = re.compile(rb"\[([^\[\]]*)\]")
# Each binary count, index and weight is its size in bytes, then its value.
_CELL = np.dtype([("size", "u1"), ("value", "<u4")])
_COUNT = struct.Struct("<BI")


@dataclass(frozen=True)
class FrameMean:
    """The mean of frame posteriors, up to the highest Gaussian that they name."""

    weights: Floats


@dataclass(frozen=True)
class _OneGroup:
    """Text `[ 1 0.5 ]`, which is a vector unless other entries show that it is a frame."""

    numbers: Floats


def read_mean_posteriors(specifiers: Sources) -> Vectors:
    """A vector for each utterance: its own, or the mean of its frames, sparse or in a matrix."""
    is_sparse = False

    def read(form: Format, scanner: Scanner, source: Source) -> Iterator[Run]:
        nonlocal is_sparse
        if form not in (ARCHIVE, SCP):
            yield from form.runs(scanner, source)
            return
        entries = {}
        for key, found in read_entries(scanner, source, read_posteriors):
            if key in entries:
                check_distinct([key, key], source)
            entries[key] = found
            is_sparse |= isinstance(found, FrameMean)
        for key, found in entries.items():
            scanner.key = key
            if isinstance(found, _OneGroup):
                found = _mean_of_pairs(scanner, found.numbers, 1) if is_sparse else found.numbers
            row = found.weights if isinstance(found, FrameMean) else found
            yield [key], row.reshape(1, -1)

    with ExitStack() as stack:
        opened = runs_by_source(parse_sources(specifiers), stack, read)
        parts = [(source, list(runs)) for source, runs in opened]
    if is_sparse:
        width = max(rows.shape[1] for _, runs in parts for _, rows in runs)
        parts = [(source, [_widened(run, width) for run in runs]) for source, runs in parts]
    vectors = joined([Vectors(*run) for run in checked(parts)])
    if len(negative := np.flatnonzero(vectors.values.min(axis=1) < 0)):
        raise DaadaptError(
            f"{sources_name(specifiers)}: {vectors.ids[negative[0]]!r} has a negative value; give "
            "zeroth-order statistics or frame posteriors, not embeddings"
        )
    return vectors


def read_posteriors(scanner: Scanner) -> FrameMean | _OneGroup | Floats:
    """One entry, with its frames averaged at once so that only one utterance's are ever held."""
    if start := scanner.accept(FRAMES_START):
        return _read_binary(scanner, int.from_bytes(start[1], "little"))
    if not scanner.match(_TEXT_START):
        array = read_array(scanner)
        return _mean_of_rows(array) if array.ndim == 2 and array.size else array
    line = scanner.take_through(b"\n", MOST_BYTES)
    if _FRAME.sub(b"", line).strip():
        raise scanner.error("expected frames such as `[ 7 0.9 12 0.1 ] [ 7 1 ]` on one line")
    frames = _FRAME.findall(line)
    numbers = parse_numbers(scanner, [b" ".join(frames)]).ravel()
    return _OneGroup(numbers) if len(frames) == 1 else _mean_of_pairs(scanner, numbers, len(frames))


def _read_binary(scanner: Scanner, num_frames: int) -> FrameMean:
    counts_at, end, held = [], 0, 0
    for _ in range(num_frames):
        if (
            held < end + _COUNT.size
            and (held := scanner.fill(2 * end + _COUNT.size)) < end + _COUNT.size
        ):
            end += _COUNT.size  # for `take` to report
            break
        counts_at.append(end)
        size, num_pairs = _COUNT.unpack_from(scanner.buffer, scanner.position + end)
        end += _COUNT.size * (1 + 2 * num_pairs)
        if size != 4 or end > MOST_BYTES:
            raise scanner.error(f"these frames are corrupt, or over {MOST_BYTES >> 20} MB long")
    cells = np.frombuffer(scanner.take(end), _CELL)
    if (cells["size"] != 4).any():
        raise scanner.error("these are not Kaldi's single-precision frame posteriors")
    values = np.delete(cells["value"], np.array(counts_at, np.intp) // _COUNT.size)
    with np.errstate(invalid="ignore"):
        numbers = values.view("<f4").astype(np.float64)
    numbers[::2] = values[::2]
    return _mean_of_pairs(scanner, numbers, num_frames)


def _mean_of_pairs(scanner: Scanner, numbers: Floats, num_frames: int) -> FrameMean:
    """`numbers` alternates between a Gaussian's index and its weight."""
    indices, weights = numbers[::2], numbers[1::2]
    in_range = (indices >= 0) & (indices < MOST_GAUSSIANS) & (indices == np.floor(indices))
    if len(indices) != len(weights) or not in_range.all() or (weights < 0).any():
        raise scanner.error(
            f"each frame must be pairs of an index below {MOST_GAUSSIANS:,} and a weight that is "
            "not negative"
        )
    sums = np.bincount(indices.astype(np.intp), weights, minlength=1)
    return FrameMean(sums / max(num_frames, 1))


def _mean_of_rows(frames: Floats) -> Floats:
    with np.errstate(all="ignore"):  # the mean is checked later
        mean: Floats = frames.mean(axis=0, dtype=np.float64)
    return mean


def _widened(run: Run, width: int) -> Run:
    ids, rows = run
    wide = np.zeros((len(rows), width))
    wide[:, : rows.shape[1]] = rows
    return ids, wide
