"""pyannote's PLDA: a folder with xvec_transform.npz and plda.npz.

Its PLDA takes sqrt(d) unit(lda' sqrt(D) unit(x - mean1) - mean2). VBx's transform has the same
arrays but neither square root, so one cannot be renamed into the other.
"""

import io
from pathlib import Path
from typing import Any

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.checks import sorted_plda
from daadapt.backend.kaldi_form import to_kaldi_form
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import LengthNormalise, Project, Subtract
from daadapt.errors import DaadaptError
from daadapt.io.foreign.manifests import MANIFEST_VERSION, manifest_of, with_manifest
from daadapt.io.numpy_files import read_npz
from daadapt.io.streams.files import Input
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import parse_source
from daadapt.io.text.json_files import encode_json, read_json

TRANSFORM, PLDA = "xvec_transform.npz", "plda.npz"
TRANSFORM_ARRAYS, PLDA_ARRAYS = {"mean1": 1, "lda": 2, "mean2": 1}, {"mu": 1, "tr": 2, "psi": 1}
LEAST_PSI = 1e-7  # pyannote divides by psi; this much moves no score by more than rounding
_MANIFEST = "daadapt"  # the bytes of our JSON in plda.npz, which pyannote never looks at


def read_pyannote(folder: Path) -> Model:
    transform = _read_arrays(folder / TRANSFORM, TRANSFORM_ARRAYS)
    arrays = _read_arrays(folder / PLDA, PLDA_ARRAYS)
    input_dim, dim = transform["lda"].shape
    chain = (
        Subtract(transform["mean1"]),
        LengthNormalise(input_dim**0.5),
        Project(transform["lda"].T.copy()),
        Subtract(transform["mean2"]),
        LengthNormalise(dim**0.5),
    )
    model = Model(sorted_plda(*(arrays[name] for name in PLDA_ARRAYS)), chain)
    if _MANIFEST not in arrays:
        return model
    text = Input(str(folder / PLDA), copy=io.BytesIO(arrays[_MANIFEST].astype(np.uint8).tobytes()))
    with read_json(text, "manifest", "export the model again", MANIFEST_VERSION) as manifest:
        return with_manifest(model, manifest)


def encode_pyannote(model: Model) -> dict[str, bytes]:
    """The content of each file, by its name."""
    form = to_kaldi_form(model)
    if not form.ends_normalised:
        raise DaadaptError(
            "pyannote always normalises the length before its PLDA, and this model does not; "
            "train it with train-plda's defaults, or give a Kaldi PLDA its --mean"
        )
    first, *others = form.transforms
    linear, offset = first[:, :-1], first[:, -1]
    shift = np.linalg.lstsq(linear, offset)[0]
    is_exact = np.allclose(linear @ shift, offset)
    if others:  # pyannote's first normalisation comes before any projection
        scaling = abs(linear[0, 0]) * np.eye(*linear.shape)
        is_exact = len(others) == 1 and len(linear) == len(shift) and np.allclose(linear, scaling)
        linear, offset = others[0][:, :-1], others[0][:, -1]
    if not is_exact:
        raise DaadaptError(
            "pyannote subtracts, normalises, projects, subtracts and normalises, which cannot give "
            "this model's preprocessing (see `daadapt info`); export one from train-plda or adapt"
        )
    mean2 = -offset if others else np.zeros(len(linear))
    manifest = np.frombuffer(encode_json(manifest_of(model), MANIFEST_VERSION), np.uint8)
    psi = np.maximum(form.plda.psi, LEAST_PSI)
    return {
        TRANSFORM: _npz(mean1=form.mean - shift, lda=linear.T, mean2=mean2),
        PLDA: _npz(mu=form.plda.mean, tr=form.plda.transform, psi=psi, **{_MANIFEST: manifest}),
    }


def _read_arrays(path: Path, needed: dict[str, int]) -> dict[str, Floats]:
    """`needed` gives each array's number of axes."""
    with scan(parse_source(path)) as scanner, read_npz(scanner) as npz:
        names = [*needed, _MANIFEST] if _MANIFEST in npz.members else needed
        arrays: dict[str, Floats] = {name: npz.load(name).astype(np.float64) for name in names}
    for name, ndim in needed.items():
        if arrays[name].ndim != ndim:
            raise DaadaptError(f"{path}: {name!r} has the wrong shape, {arrays[name].shape}")
    return arrays


def _npz(**arrays: Any) -> bytes:
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()
