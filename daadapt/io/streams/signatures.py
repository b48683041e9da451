"""Formats that people keep vectors in and that are not read, with the way out of each."""

import re
from dataclasses import dataclass

from daadapt.io.streams.scanner import Scanner


@dataclass(frozen=True)
class _Format:
    """If the file holds what `holding` says, `line` saves it, with FILE standing for its name."""

    name: str
    start: bytes
    holding: str
    line: str


_BY_ID = "a vector for each id"
_SAVE_BY_ID = "numpy.savez('vectors.npz', ids=list(d), vectors=[{} for v in d.values()])"
_SAVE_DICT = "numpy.savez('vectors.npz', ids=list(d), vectors=list(d.values()))"
_FORMATS = (
    _Format(
        "a PyTorch file",
        rb"PK\x03\x04.{26}[^\0]{0,255}/data\.pkl|\x80\x02\x8a\x0al\xfc\x9cF",
        f"{_BY_ID} and you trust it",
        "import numpy, torch; d = torch.load(FILE, map_location='cpu'); "
        + _SAVE_BY_ID.format("v.tolist()"),
    ),
    _Format(
        "a pickle",
        rb"\x80[\x02-\x05]|\([dl]p[01]\n|[}\]]q[\0\x01]|c(?:numpy\.[\w.]+|copy_reg)\n_reconstruct",
        f"{_BY_ID} and you trust it",
        "import numpy, pickle; d = pickle.load(open(FILE, 'rb')); " + _SAVE_DICT,
    ),
    _Format(
        "a MATLAB file",
        rb"MATLAB 7\.3 MAT-file",
        "a matrix `vectors` with a row for each",
        "import h5py, numpy; numpy.savez('vectors.npz', vectors=h5py.File(FILE)['vectors'][:].T)",
    ),
    _Format(
        "a MATLAB file",
        rb"MATLAB [0-9.]+ MAT-file",
        "a matrix with a vector a row, and perhaps their ids",
        "import numpy, scipy.io; d = scipy.io.loadmat(FILE, simplify_cells=True); "
        "numpy.savez('vectors.npz', **{k: numpy.array(d[k]).tolist() for k in d if k[0] != '_'})",
    ),
    _Format(
        "safetensors",
        rb".{4}\0{4}\{",
        _BY_ID,
        "import numpy, safetensors.numpy; d = safetensors.numpy.load_file(FILE); " + _SAVE_DICT,
    ),
    _Format(
        "Parquet",
        rb"PAR1\x15",
        "the columns `id` and `embedding`",
        "import numpy, pyarrow.parquet; d = pyarrow.parquet.read_table(FILE).to_pydict(); "
        "numpy.savez('vectors.npz', ids=d['id'], vectors=d['embedding'])",
    ),
    _Format(
        "JSON",
        rb'\s*+(?:\{\s*"|\[\s*+(?:[\[{"]|[-+.0-9eE]++\s*,\s*[-0-9.]++[0-9eE+-]*+\s*[,\]]))',
        _BY_ID,
        "import json, numpy; d = json.load(open(FILE)); "
        + _SAVE_BY_ID.format("v['embedding'] if 'embedding' in v else v"),
    ),
)


def unread_format(scanner: Scanner) -> str | None:
    """The name of the format that starts here, if it is one of them. Any JSON counts."""
    found = _find(scanner)
    return found.name if found else None


def refuse_unread_format(scanner: Scanner) -> None:
    if found := _find(scanner):
        line = found.line.replace("FILE", repr(scanner.name))
        raise scanner.error(
            f"this is {found.name}, from which daadapt reads no vectors. If it holds "
            f"{found.holding}, this line of Python saves them as .npz:\n  {line}"
        )


def _find(scanner: Scanner) -> _Format | None:
    matches = (one for one in _FORMATS if scanner.match(re.compile(one.start, re.DOTALL)))
    return next(matches, None)
