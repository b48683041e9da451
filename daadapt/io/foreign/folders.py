"""A back end kept as a folder: Kaldi's mean.vec, transform.mat and plda, VBx's, or pyannote's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from daadapt.backend.checks import check_model
from daadapt.backend.kaldi_form import KaldiForm, from_kaldi_form
from daadapt.backend.model import Model
from daadapt.backend.preprocessing import JoinGroups
from daadapt.errors import DaadaptError
from daadapt.io.foreign import pyannote
from daadapt.io.foreign.manifests import MANIFEST_VERSION, with_manifest
from daadapt.io.foreign.models import ModelReader, import_model, read_parameter
from daadapt.io.streams.files import Name
from daadapt.io.text.json_files import read_json

MEAN, PLDA, MANIFEST = "mean.vec", "plda", "scoring.json"


def read_folder(name: Name, read_model: ModelReader) -> Model:
    """`read_model` reads the folder's `plda`, which may be a model of any format."""
    folder = Path(name).absolute()

    def present(*files: str) -> Path | None:
        return next((folder / file for file in files if (folder / file).exists()), None)

    if present(PLDA) and present(pyannote.PLDA):
        raise DaadaptError(f"{name} has both {PLDA} and {pyannote.PLDA}; give each its own folder")
    if present(pyannote.PLDA):
        model = pyannote.read_pyannote(folder)
    elif not present(PLDA):
        raise DaadaptError(
            f"{name} is a folder with no {PLDA} or {pyannote.PLDA}, so it is not a model; name "
            "the model's file"
        )
    elif present(MANIFEST):
        model = _read_export(folder, read_model)
    else:
        mean, transform = present(MEAN), present(transform_name(0), "transform.h5")
        return import_model(folder / PLDA, read_model, mean, transform)
    check_model(model, str(name))
    return model


def transform_name(index: int) -> str:
    return f"transform{index + 1 if index else ''}.mat"


def _read_export(folder: Path, read_model: ModelReader) -> Model:
    mean, bare = read_parameter(folder / MEAN, ndim=1), read_model(folder / PLDA)[0]
    remedy = "export the model again"
    with read_json(folder / MANIFEST, "manifest", remedy, MANIFEST_VERSION) as manifest:
        names = map(transform_name, range(manifest["transforms"]))
        transforms = [read_parameter(folder / name, ndim=2) for name in names]
        ends_normalised = bool(manifest["ends_normalised"])
        form = KaldiForm(mean, transforms, ends_normalised, bare.plda, bare.scoring)
        model = with_manifest(from_kaldi_form(form), manifest)
        joins = (JoinGroups.unpacked(np.array(one, float)) for one in manifest.get("joins", []))
        return replace(model, chain=(*model.chain, *joins))
