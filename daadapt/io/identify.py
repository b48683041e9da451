"""Telling what a file holds from its start."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io.foreign.folders import is_model_folder
from daadapt.io.foreign.models import VBX_DATASETS, WESPEAKER_DATASETS
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5.trials import SCORES, TRIAL_MASK, is_whole_matrix, read_hdf5_trials
from daadapt.io.hdf5.vectors import holds_vectors
from daadapt.io.kaldi.archives import KEY_PATTERN, KEYLESS_START
from daadapt.io.kaldi.containers import is_archive, looks_like_scp, read_entries
from daadapt.io.kaldi.objects import read_array
from daadapt.io.kaldi.posteriors import starts_with_frames
from daadapt.io.models import KALDI_PLDA_START
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.signatures import refuse_unread_format
from daadapt.io.streams.specifiers import Source
from daadapt.io.text.roles import Naming
from daadapt.io.text.trial_lists import list_value
from daadapt.io.vector_forms import names_vectors, starts_like_vectors


class Kind(StrEnum):
    VECTORS = "vectors"
    POSTERIORS = "frame posteriors"
    ARRAY = "Kaldi vector or matrix"
    MODEL = "model"
    MODEL_FOLDER = "model folder"
    KALDI_PLDA = "Kaldi PLDA"
    WESPEAKER_PLDA = "WeSpeaker PLDA"
    VBX_TRANSFORM = "VBx transform"
    PYANNOTE_PART = "part of a pyannote PLDA"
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
    FEATURES = "Kaldi feature matrices"
    ID_MAP = "SIDEKIT IdMap"
    IMAGE = "image"


MODEL_KINDS = (Kind.MODEL, Kind.MODEL_FOLDER, Kind.KALDI_PLDA, Kind.WESPEAKER_PLDA)
VECTOR_KINDS = (Kind.VECTORS, Kind.ARRAY, Kind.POSTERIORS)
SCORE_KINDS = (Kind.SCORES, Kind.SCORE_MATRIX, Kind.KALDI_MATRICES)

_SIGNATURES = {
    Kind.KALDI_PLDA: KALDI_PLDA_START,
    # A zip file's first member has its name at byte 30.
    Kind.PYANNOTE_PART: re.compile(rb"PK\x03\x04.{26}(?:mean[12]|lda|mu|tr|psi)\.npy", re.DOTALL),
    Kind.ARRAY: KEYLESS_START,
    Kind.CALIBRATION: re.compile(rb'\s*\{.*"(?:scale|offset)"\s*:\s*[^\s[{]', re.DOTALL),
    Kind.COUNTS: re.compile(rb"\s*\S+ \0B\x04.{4}(?:%b \0B|\Z)" % KEY_PATTERN, re.DOTALL),
    Kind.IMAGE: re.compile(rb"\x89PNG|%PDF-|%!PS|\xff\xd8\xff|<\?xml.*<svg", re.DOTALL),
}
_CORNER = 8  # the rows and columns in which symmetry is looked for
_MOST_VALUES_SEEN = 1 << 22


def rereadable(source: Source) -> Source:
    return source if _is_cosine(source) else source.kept()


def _is_cosine(source: Source) -> bool:
    return source.name == "cosine" and not os.path.exists(source)


def identify(source: Source, columns: Sequence[Naming] = ()) -> Kind:
    """`source` must be rereadable. The reader of that kind finds any fault further in."""
    if _is_cosine(source):
        return Kind.MODEL
    if not is_model_folder(source) and names_vectors(source):
        return Kind.VECTORS
    if os.path.isdir(source):
        return Kind.MODEL_FOLDER
    with scan(source) as scanner:
        if not scanner.peek(1):
            raise DaadaptError(f"{source} is empty; check the step that made it")
        if hdf5.is_hdf5(scanner):
            with hdf5.read_hdf5(scanner) as reader:
                kind = hdf5_kind(reader)
                if kind is Kind.SCORES and is_whole_matrix(reader):
                    return Kind.SCORE_MATRIX
            is_key = kind is Kind.TRIALS and read_hdf5_trials(source).is_target is not None
            return Kind.KEY if is_key else kind
        if signed := kind_by_signature(scanner):
            return signed
        refuse_unread_format(scanner)
        if not columns and source.kind != "scp" and starts_like_vectors(scanner):
            return Kind.VECTORS
        is_scp = source.kind == "scp" or source.name.endswith(".scp") or looks_like_scp(scanner)
        if is_scp or is_archive(scanner):
            return archive_kinds(scanner, source)[0]
    return _table_kind(source, columns)


def kind_by_signature(scanner: Scanner) -> Kind | None:
    return next((kind for kind, start in _SIGNATURES.items() if scanner.match(start)), None)


def hdf5_kind(reader: hdf5.Hdf5Reader) -> Kind:
    """By the names of its datasets alone."""
    if reader.kind:
        return Kind(reader.kind) if reader.kind in set(Kind) else Kind.OTHER_HDF5
    for paths, kind in (
        ((SCORES,), Kind.SCORES),
        ((TRIAL_MASK,), Kind.TRIALS),
        (WESPEAKER_DATASETS, Kind.WESPEAKER_PLDA),
        (("leftids", "rightids"), Kind.ID_MAP),
        (VBX_DATASETS, Kind.VBX_TRANSFORM),
    ):
        if reader.has(*paths):
            return kind
    return Kind.VECTORS if holds_vectors(reader) else Kind.OTHER_HDF5


def archive_kinds(scanner: Scanner, source: Source) -> list[Kind]:
    """What an archive may hold, the likeliest first, by its entries up to any damage."""

    def read(scanner: Scanner) -> Floats | None:
        return None if starts_with_frames(scanner) else read_array(scanner)

    corner: list[Floats] = []
    count, width = 0, -1
    with suppress(DaadaptError):
        for count, (_, array) in enumerate(read_entries(scanner, source, read), 1):
            if array is None:
                return [Kind.POSTERIORS]
            if array.ndim == 2 and (len(array) > 1 or array.size == 1):
                return [Kind.KALDI_MATRICES if len(array) == array.shape[1] else Kind.FEATURES]
            if not array.size and not corner:
                return [Kind.SCORE_MATRIX]
            width = array.size
            if count <= _CORNER:
                corner.append(array.ravel()[:_CORNER])
            elif count > width:
                break
            elif count * width > _MOST_VALUES_SEEN:
                count = width  # too wide to count the rows, or to be common embeddings
                break
    # The rows of a set's scores against itself differ from embeddings only by their symmetry,
    # and lose even that if enrolment and test differ.
    if count <= width and _is_symmetric(corner):
        return [Kind.SCORE_MATRIX]
    return [Kind.VECTORS, Kind.SCORE_MATRIX] if count == width else [Kind.VECTORS]


def _is_symmetric(rows: list[Floats]) -> bool:
    if len(rows) < 2 or any(len(row) < len(rows) for row in rows):
        return False
    square = np.array([row[: len(rows)] for row in rows], np.float64)
    with np.errstate(all="ignore"):
        tolerance = 1e-4 * np.abs(square).max()
        return bool(square.all() and np.allclose(square, square.T, 1e-4, tolerance))


def _table_kind(source: Source, columns: Sequence[Naming]) -> Kind:
    named = {role for naming in columns for role in naming}
    value = next((role for role in ("score", "label") if role in named), None) or list_value(source)
    if value is None:
        return Kind.TRIALS if columns else Kind.TABLE
    return Kind.SCORES if value == "score" else Kind.KEY
