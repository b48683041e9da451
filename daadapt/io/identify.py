"""Telling what a file holds from its start."""

import re
from contextlib import suppress
from enum import StrEnum
from io import BytesIO
from itertools import islice

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.foreign.models import VBX_DATASETS, WESPEAKER_DATASETS
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.trials import SCORES, TRIAL_MASK, is_whole_matrix, read_hdf5_trials
from daadapt.io.hdf5.vectors import holds_vectors
from daadapt.io.kaldi.archives import KEY_PATTERN, KEYLESS_START
from daadapt.io.kaldi.containers import is_archive, looks_like_scp, read_entries
from daadapt.io.kaldi.objects import read_array
from daadapt.io.kaldi.posteriors import read_posteriors, starts_with_frames
from daadapt.io.models import KALDI_PLDA_START
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner, scan
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.trial_lists import read_key_list, read_score_list


class Kind(StrEnum):
    VECTORS = "vectors"
    POSTERIORS = "frame posteriors"
    ARRAY = "Kaldi vector or matrix"
    MODEL = "model"
    KALDI_PLDA = "Kaldi PLDA"
    WESPEAKER_PLDA = "WeSpeaker PLDA"
    VBX_TRANSFORM = "VBx transform"
    SCORE_MATRIX = "score matrix"
    KALDI_MATRICES = "Kaldi matrices"
    SCORES = "scores"
    KEY = "key"
    TRIALS = "trials"
    COUNTS = "counts"
    TABLE = "table"
    DENDROGRAM = "dendrogram"
    CALIBRATION = "calibration"
    OTHER_HDF5 = "HDF5"


_JSON_START = re.compile(rb'\s*\{\s*"')
_BINARY_COUNTS = re.compile(rb"\s*\S+ \0B\x04.{4}(?:%b \0B|\Z)" % KEY_PATTERN, re.DOTALL)
_ENTRIES_TO_SEE = 8


def identify(source: Source) -> Kind:
    """`source` must be rereadable. The reader of that kind finds any fault further in."""
    with scan(source) as scanner:
        if not scanner.peek(1):
            raise DaadaptError(f"{source} is empty; check the step that made it")
        if hdf5.is_hdf5(scanner):
            with hdf5.read_hdf5(scanner) as reader:
                kind = _hdf5_kind(reader)
            is_key = kind is Kind.TRIALS and read_hdf5_trials(source).is_target is not None
            return Kind.KEY if is_key else kind
        for pattern, kind in (
            (KALDI_PLDA_START, Kind.KALDI_PLDA),
            (KEYLESS_START, Kind.ARRAY),
            (_JSON_START, Kind.CALIBRATION),
            (_BINARY_COUNTS, Kind.COUNTS),
        ):
            if scanner.match(pattern):
                return kind
        is_scp = source.kind == "scp" or source.name.endswith(".scp") or looks_like_scp(scanner)
        if is_scp or is_archive(scanner):
            return _archive_kind(scanner, source)
        return _table_kind(scanner)


def _hdf5_kind(reader: hdf5.Hdf5Reader) -> Kind:
    if reader.has(SCORES) and reader.kind in (None, "scores"):
        return Kind.SCORE_MATRIX if is_whole_matrix(reader) else Kind.SCORES
    if reader.kind:
        return Kind(reader.kind) if reader.kind in set(Kind) else Kind.OTHER_HDF5
    for paths, kind in (
        ((TRIAL_MASK,), Kind.TRIALS),
        (WESPEAKER_DATASETS, Kind.WESPEAKER_PLDA),
        (VBX_DATASETS, Kind.VBX_TRANSFORM),
    ):
        if reader.has(*paths):
            return kind
    return Kind.VECTORS if holds_vectors(reader) else Kind.OTHER_HDF5


def _archive_kind(scanner: Scanner, source: Source) -> Kind:
    def read(scanner: Scanner) -> Floats | None:
        if not starts_with_frames(scanner):
            return read_array(scanner)
        read_posteriors(scanner)
        return None

    entries = read_entries(scanner, source, read)
    found = [array for _, array in islice(entries, _ENTRIES_TO_SEE)]
    arrays = [array for array in found if array is not None]
    if len(arrays) < len(found):
        return Kind.POSTERIORS
    if any(array.ndim == 2 and (len(array) > 1 or array.size == 1) for array in arrays):
        return Kind.KALDI_MATRICES
    if arrays and not arrays[0].size:
        return Kind.SCORE_MATRIX
    if len(arrays) < 2 or any(array.size < len(arrays) for array in arrays):
        return Kind.VECTORS
    # The rows of a set's scores against itself differ from embeddings only by their symmetry.
    corner = np.array([array.ravel()[: len(arrays)] for array in arrays], np.float64)
    with np.errstate(all="ignore"):
        symmetric = np.allclose(corner, corner.T, 1e-4, 1e-4 * np.abs(corner).max())
    return Kind.SCORE_MATRIX if symmetric and corner.all() else Kind.VECTORS


def _table_kind(scanner: Scanner) -> Kind:
    head = scanner.peek(HEAD_BYTES)
    if len(head) == HEAD_BYTES:
        head = head.rpartition(b"\n")[0]
    sample = Source(scanner.name, copy=BytesIO(head))
    with suppress(DaadaptError):
        # A key's labels 1 and 0 would do as scores, and scores may have labels beside them.
        if not np.isin(read_score_list(sample)[1], (-1, 0, 1)).all():
            return Kind.SCORES
    with suppress(DaadaptError):
        read_key_list(sample)
        return Kind.KEY
    return Kind.TABLE
