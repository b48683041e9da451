"""Kaldi's, VBx's, pyannote's and WeSpeaker's back ends, as files or folders, made into ours."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.checks import check_model, sorted_plda
from daadapt.backend.kaldi_form import KaldiForm, from_kaldi_form
from daadapt.backend.model import Model, ScoringMode
from daadapt.backend.preprocessing import Chain, JoinGroups, LengthNormalise, Project, Subtract
from daadapt.errors import DaadaptError
from daadapt.io.foreign import pyannote
from daadapt.io.foreign.manifests import MANIFEST_VERSION, with_manifest
from daadapt.io.formats import VBX_DATASETS, WESPEAKER_DATASETS
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.kaldi.archives import read_keyless
from daadapt.io.kaldi.objects import read_array
from daadapt.io.numpy_files import is_npy, read_npy
from daadapt.io.streams.files import Name
from daadapt.io.streams.scanner import scan
from daadapt.io.streams.specifiers import Source, parse_source
from daadapt.io.text.json_files import read_json

log = logging.getLogger(__name__)

MEAN, PLDA, MANIFEST = "mean.vec", "plda", "scoring.json"

ModelReader = Callable[[Name], tuple[Model, object]]


def import_model(
    name: Name, read_model: ModelReader, mean: Name | None = None, transform: Name | None = None
) -> Model:
    """Our model, WeSpeaker's, or a Kaldi <Plda> with Kaldi's or VBx's preprocessing files.

    A pipe must have been kept, if it may hold WeSpeaker's.
    """
    source = parse_source(name)
    centre = None if mean is None else read_parameter(mean, ndim=1)
    if model := _read_wespeaker(source, centre):
        if transform:
            raise DaadaptError(f"{source} is WeSpeaker's model, which takes no --transform")
    else:
        model = read_model(source)[0]
        if mean or transform:
            model = _with_preprocessing(model, source, centre, transform)
    check_model(model, " with ".join(str(part) for part in (source, mean, transform) if part))
    return model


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


def read_parameter(name: Name, ndim: int) -> Floats:
    """A file of one vector (such as mean.vec or mean_vec.npy) or one matrix, in float64."""
    with scan(parse_source(name)) as scanner:
        array = read_npy(scanner) if is_npy(scanner) else read_keyless(scanner, read_array)
        if array.ndim != ndim or not array.size or not np.isfinite(array).all():
            wanted = "vector" if ndim == 1 else "matrix"
            raise scanner.error(f"a finite {wanted} is needed; this has the shape {array.shape}")
    return array.astype(np.float64)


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


def _with_preprocessing(
    model: Model, source: Source, centre: Floats | None, transform_name: Name | None
) -> Model:
    if model.chain or model.is_cosine:
        raise DaadaptError(f"{source} has its own preprocessing; drop --mean and --transform")
    transform = None if transform_name is None else parse_source(transform_name).kept()
    if transform and (chain := _read_vbx_chain(transform)):
        if centre is not None:
            raise DaadaptError(f"{transform} is VBx's transform, which has its means; drop --mean")
        return replace(model.uncalibrated(), chain=chain, scoring=ScoringMode.TEXTBOOK)
    if centre is None:
        # Nor could the matrix alone say whether its last column is an offset.
        raise DaadaptError(f"{transform} applies to centred vectors; give their mean.vec as --mean")
    matrix = read_parameter(transform, ndim=2) if transform else np.eye(len(centre))
    return from_kaldi_form(KaldiForm(centre, [matrix], True, model.plda, model.scoring))


def _read_vbx_chain(source: Source) -> Chain | None:
    with hdf5.open_if_hdf5(source) as reader:
        if not reader:
            return None
        first, lda, second = map(reader.doubles, VBX_DATASETS, (1, 2, 1), strict=True)
    unit = LengthNormalise(1.0)
    return Subtract(first), unit, Project(lda.T.copy()), Subtract(second), unit


def _read_wespeaker(source: Source, centre: Floats | None) -> Model | None:
    with hdf5.open_if_hdf5(source) as reader:
        if not (reader and reader.has(*WESPEAKER_DATASETS)):
            return None
        plda = sorted_plda(*map(reader.doubles, WESPEAKER_DATASETS, (1, 2, 1), strict=True))
        # Files from before these two switches were always centred and normalised.
        normalised, centred = (
            not reader.has(switch) or bool(reader.floats(switch, 0))
            for switch in ("normalize_length", "subtract_train_set_mean")
        )
    if centre is not None and not centred:
        raise DaadaptError(
            f"{source} was trained on uncentred vectors and holds their mean, so --mean would "
            "subtract a mean twice; drop it. WeSpeaker's mean_vec.npy is for its cosine scoring"
        )
    if centre is None and centred:
        log.warning(
            "%s was trained on centred vectors but holds no mean; give --mean, or adapt it", source
        )
    # Even a zero mean is a step, so that adaptation has one to move.
    subtract = Subtract(np.zeros(plda.dim) if centre is None else centre)
    if normalised:
        chain = subtract, LengthNormalise(float(np.sqrt(plda.dim)))
        return Model(plda, chain, ScoringMode.KALDI_SIMPLE, counts_enrolment=True)
    return Model(plda, (subtract,), ScoringMode.TEXTBOOK, counts_enrolment=True)
