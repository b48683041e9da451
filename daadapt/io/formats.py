"""The table of file formats: how each is recognised, what it holds, and who reads and writes it.

Reading, `info`, `convert` and the guard on outputs all ask this table. A format of vectors is
added as one module and one row of `FORMATS`.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from daadapt.arrays import Floats
from daadapt.errors import DaadaptError
from daadapt.io import numpy_files
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.hdf5 import trials as hdf5_trials
from daadapt.io.hdf5 import vectors as hdf5_vectors
from daadapt.io.kaldi import archives, scp
from daadapt.io.kaldi.archives import Run
from daadapt.io.kaldi.objects import read_array, starts_with_frames
from daadapt.io.streams.scanner import HEAD_BYTES, Scanner, scan
from daadapt.io.streams.specifiers import Source, Target
from daadapt.io.text import vector_rows
from daadapt.io.text.heads import Head, peek_head
from daadapt.io.text.roles import Naming, held_value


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
WESPEAKER_DATASETS = ("mu", "transform", "psi")
VBX_DATASETS = ("mean1", "lda", "mean2")

_OUR_HDF5_LABEL = re.compile(rb"daadapt-(model|vectors|dendrogram)")
_CORNER = 8  # the rows and columns of an archive in which symmetry is looked for
_MOST_VALUES_SEEN = 1 << 22


@dataclass(frozen=True)
class Format:
    """`start` is a pattern for the first bytes, or a test that uses none of them up.

    `holds` is a kind, or a function that looks further and lists the possible kinds, the likeliest
    first. `read` and `write` are for vectors; an output's suffix chooses the writer. A format that
    is not read has a `remedy` instead, in which FILE stands for the file's name.
    """

    name: str
    start: bytes | Callable[[Scanner, Source], object]
    holds: Kind | Callable[[Scanner, Source], list[Kind]] = Kind.VECTORS
    read: Callable[[Scanner, Source], Iterator[Run]] | None = None
    write: Callable[[Target, Iterable[Run]], None] | None = None
    suffixes: tuple[str, ...] = ()
    remedy: str = ""

    def is_at(self, scanner: Scanner, source: Source) -> bool:
        if isinstance(self.start, bytes):
            return bool(scanner.match(re.compile(self.start, re.DOTALL)))
        return bool(self.start(scanner, source))

    def kinds(self, scanner: Scanner, source: Source) -> list[Kind]:
        if self.remedy:
            raise self._refusal(scanner)
        return [self.holds] if isinstance(self.holds, Kind) else self.holds(scanner, source)

    def runs(self, scanner: Scanner, source: Source) -> Iterator[Run]:
        if not self.read:
            raise self._refusal(scanner)
        return self.read(scanner, source)

    def _refusal(self, scanner: Scanner) -> DaadaptError:
        remedy = self.remedy.replace("FILE", repr(scanner.name))
        return scanner.error(
            f"this is {self.name}, from which daadapt reads no vectors. "
            + (remedy or "Check the order of the arguments")
        )


def format_of(scanner: Scanner, source: Source) -> Format:
    return next(one for one in FORMATS if one.is_at(scanner, source))


def format_for(target: Target) -> Format:
    """The format in which vectors are written: by a plain name's suffix, or else an archive."""
    suffix = "h5" if target.hdf5 else target.suffix
    return next((one for one in FORMATS if suffix in one.suffixes), ARCHIVE)


def rereadable(source: Source) -> Source:
    return source if _is_cosine(source) else source.kept()


def identify(source: Source, columns: Sequence[Naming] = ()) -> Kind:
    """What a rereadable source holds. The reader of that kind finds any fault further in."""
    if _is_cosine(source):
        return Kind.MODEL
    if os.path.isdir(source):
        is_model = any(os.path.isfile(os.path.join(source, one)) for one in ("plda", "plda.npz"))
        is_vectors = not is_model and any(numpy_files.npy_files(source.name))
        return Kind.VECTORS if is_vectors else Kind.MODEL_FOLDER
    with scan(source) as scanner:
        if not scanner.peek(1):
            raise DaadaptError(f"{source} is empty; check the step that made it")
        found = format_of(scanner, source)
        kind = found.kinds(scanner, source)[0]
    if found is not TABLE or not columns:
        return kind
    named = {role for naming in columns for role in naming}
    if "score" in named or "label" in named:
        return Kind.SCORES if "score" in named else Kind.KEY
    return kind if kind in (Kind.SCORES, Kind.KEY) else Kind.TRIALS


def table_kind(head: Head) -> Kind:
    if vector_rows.holds_score_matrix(head):
        return Kind.SCORE_MATRIX
    if vector_rows.holds_vectors(head):
        return Kind.VECTORS
    return {"score": Kind.SCORES, "label": Kind.KEY, None: Kind.TABLE}[held_value(head)]


def _is_cosine(source: Source) -> bool:
    return source.name == "cosine" and not os.path.exists(source)


def _table_kinds(scanner: Scanner, _: Source) -> list[Kind]:
    vector_rows.refuse_vectors_in_cells(scanner)
    return [table_kind(peek_head(scanner))]


def _table_runs(scanner: Scanner, source: Source) -> Iterator[Run]:
    """Text without numbers can only be an scp file whose places are whole files."""
    if vector_rows.has_rows_of_numbers(scanner):
        return vector_rows.vector_runs(scanner)
    return scp.read_runs(scanner, source)


def _hdf5_kinds(scanner: Scanner, _: Source) -> list[Kind]:
    # Our label can be found in a file that is too damaged, or too new, to be opened.
    if label := _OUR_HDF5_LABEL.search(scanner.peek(HEAD_BYTES)):
        return [Kind(label[1].decode())]
    with hdf5.read_hdf5(scanner) as reader:
        if reader.has(hdf5_trials.SCORES):
            return [Kind.SCORE_MATRIX if hdf5_trials.is_whole_matrix(reader) else Kind.SCORES]
        if reader.kind:
            return [Kind(reader.kind) if reader.kind in set(Kind) else Kind.OTHER_HDF5]
        if reader.has(hdf5_trials.TRIAL_MASK):
            is_key = any((rows < 0).any() for rows in reader.row_blocks(hdf5_trials.TRIAL_MASK))
            return [Kind.KEY if is_key else Kind.TRIALS]
        for datasets, kind in (
            (WESPEAKER_DATASETS, Kind.WESPEAKER_PLDA),
            (VBX_DATASETS, Kind.VBX_TRANSFORM),
            (("leftids", "rightids"), Kind.ID_MAP),
        ):
            if reader.has(*datasets):
                return [kind]
        return [Kind.VECTORS if hdf5_vectors.holds_vectors(reader) else Kind.OTHER_HDF5]


def _kaldi_kinds(scanner: Scanner, source: Source) -> list[Kind]:
    """By the entries of an archive or scp file, up to any damage."""

    def read(scanner: Scanner) -> Floats | None:
        return None if starts_with_frames(scanner) else read_array(scanner)

    corner: list[Floats] = []
    count, width = 0, -1
    with suppress(DaadaptError):
        for count, (_, array) in enumerate(scp.read_entries(scanner, source, read), 1):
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


def _unread(name: str, start: bytes, holding: str, line: str) -> Format:
    remedy = f"If it holds {holding}, this line of Python saves them as .npz:\n  {line}"
    return Format(name, start, remedy=remedy)


_BY_ID = "a vector for each id"
_SAVE_BY_ID = "numpy.savez('vectors.npz', ids=list(d), vectors=[{} for v in d.values()])"
_SAVE_DICT = "numpy.savez('vectors.npz', ids=list(d), vectors=list(d.values()))"

HDF5 = Format(
    "HDF5",
    lambda scanner, _: hdf5.is_hdf5(scanner),
    _hdf5_kinds,
    hdf5_vectors.hdf5_runs,
    hdf5_vectors.write_ours,
    ("h5",),
)
ARCHIVE = Format(
    "a Kaldi archive",
    lambda scanner, _: scp.is_archive(scanner),
    _kaldi_kinds,
    scp.read_runs,
    archives.write_archive,
)
SCP = Format("an scp file", scp.is_scp, _kaldi_kinds, scp.read_runs)
TABLE = Format("a table", b"", _table_kinds, _table_runs, vector_rows.write_rows, ("csv", "tsv"))

# The first that fits is taken. A zip file's first member has its name at byte 30.
FORMATS = (
    Format(
        "an .npy file",
        lambda scanner, source: source.id_list or numpy_files.is_npy(scanner),
        read=numpy_files.npy_runs,
        write=numpy_files.write_npy,
        suffixes=("npy",),
    ),
    _unread(
        "a MATLAB file",
        rb"MATLAB 7\.3 MAT-file",
        "a matrix `vectors` with a row for each",
        "import h5py, numpy; numpy.savez('vectors.npz', vectors=h5py.File(FILE)['vectors'][:].T)",
    ),
    HDF5,
    _unread(
        "a PyTorch file",
        rb"PK\x03\x04.{26}[^\0]{0,255}/data\.pkl|\x80\x02\x8a\x0al\xfc\x9cF",
        f"{_BY_ID} and you trust it",
        "import numpy, torch; d = torch.load(FILE, map_location='cpu'); "
        + _SAVE_BY_ID.format("v.tolist()"),
    ),
    Format("a model", rb"PK\x03\x04.{26}(?:mean[12]|lda|mu|tr|psi)\.npy", Kind.PYANNOTE_PART),
    Format(
        "an .npz file",
        rb"PK\x03\x04|PK\x05\x06",
        read=numpy_files.npz_runs,
        write=numpy_files.write_npz,
        suffixes=("npz",),
    ),
    Format("a model", rb"(?:\0B|\s*)<Plda>", Kind.KALDI_PLDA),
    Format("a Kaldi object", rb"\0B|\s*\[\s++[-+.\w]*+[\s\]]", Kind.ARRAY, scp.read_runs),
    Format("a calibration", rb'\s*\{.*"(?:scale|offset)"\s*:\s*[^\s[{]', Kind.CALIBRATION),
    Format("a table of counts", rb"\s*\S+ \0B\x04.{4}(?:[^\0- ]++ \0B|\Z)", Kind.COUNTS),
    Format("an image", rb"\x89PNG|%PDF-|%!PS|\xff\xd8\xff|<\?xml.*<svg", Kind.IMAGE),
    _unread(
        "a pickle",
        rb"\x80[\x02-\x05]|\([dl]p[01]\n|[}\]]q[\0\x01]|c(?:numpy\.[\w.]+|copy_reg)\n_reconstruct",
        f"{_BY_ID} and you trust it",
        "import numpy, pickle; d = pickle.load(open(FILE, 'rb')); " + _SAVE_DICT,
    ),
    _unread(
        "a MATLAB file",
        rb"MATLAB [0-9.]+ MAT-file",
        "a matrix with a vector a row, and perhaps their ids",
        "import numpy, scipy.io; d = scipy.io.loadmat(FILE, simplify_cells=True); "
        "numpy.savez('vectors.npz', **{k: numpy.array(d[k]).tolist() for k in d if k[0] != '_'})",
    ),
    _unread(
        "safetensors",
        rb".{4}\0{4}\{",
        _BY_ID,
        "import numpy, safetensors.numpy; d = safetensors.numpy.load_file(FILE); " + _SAVE_DICT,
    ),
    _unread(
        "Parquet",
        rb"PAR1\x15",
        "the columns `id` and `embedding`",
        "import numpy, pyarrow.parquet; d = pyarrow.parquet.read_table(FILE).to_pydict(); "
        "numpy.savez('vectors.npz', ids=d['id'], vectors=d['embedding'])",
    ),
    _unread(
        "JSON",
        rb'\s*+(?:\{\s*"|\[\s*+(?:[\[{"]|[-+.0-9eE]++\s*,\s*[-0-9.]++[0-9eE+-]*+\s*[,\]]))',
        _BY_ID,
        "import json, numpy; d = json.load(open(FILE)); "
        + _SAVE_BY_ID.format("v['embedding'] if 'embedding' in v else v"),
    ),
    ARCHIVE,
    SCP,
    TABLE,
)
