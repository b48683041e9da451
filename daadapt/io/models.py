"""Model files: our own HDF5, which holds the preprocessing too, and Kaldi's <Plda>."""

import json
import os
import re
from dataclasses import astuple, replace
from enum import StrEnum
from typing import Any

import numpy as np

from daadapt.backend.affine import Calibration
from daadapt.backend.checks import check_model, sorted_plda
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.pool_record import PoolRecord
from daadapt.backend.preprocessing import (
    JoinGroups,
    LengthNormalise,
    Project,
    Step,
    Subtract,
    kind_and_parameter,
)
from daadapt.errors import DaadaptError
from daadapt.io.foreign.manifests import noted_shrinkage
from daadapt.io.foreign.models import read_folder
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.kaldi.objects import BINARY, encode_array, read_array, read_binary_mark
from daadapt.io.streams.files import Name, open_output
from daadapt.io.streams.scanner import Scanner, scan
from daadapt.io.streams.specifiers import parse_source

_OPENING_TAG = re.compile(rb"\s*<Plda>\s")
_CLOSING_TAG = re.compile(rb"\s*</Plda>")


class ModelFormat(StrEnum):
    HDF5 = "hdf5"
    KALDI = "kaldi"
    KALDI_TEXT = "kaldi-text"


def read_model(name: Name) -> tuple[Model, ModelFormat]:
    """A checked model, and its format. `cosine` is one, unless a file has that name."""
    if os.fspath(name) == "cosine" and not os.path.exists(name):
        return Model.cosine(), ModelFormat.HDF5
    if os.path.isdir(name):
        return read_folder(name, read_model), ModelFormat.HDF5
    with scan(parse_source(name)) as scanner:
        if hdf5.is_hdf5(scanner):
            with hdf5.read_hdf5(scanner) as reader:
                model, format = _read_ours(reader), ModelFormat.HDF5
        else:
            model, format = _read_kaldi(scanner)
    check_model(model, scanner.name)
    return model, format


def write_model(name: Name, model: Model, format: ModelFormat = ModelFormat.HDF5) -> None:
    """Kaldi's formats hold only the PLDA, so they refuse a model that has preprocessing."""
    check_model(model, f"the model for {name}")
    if format == ModelFormat.HDF5:
        hdf5.write_hdf5(name, "model", _datasets(model))
        return
    if model.chain or model.is_cosine:
        raise DaadaptError(
            f"{name}: a Kaldi <Plda> cannot hold this model's preprocessing; write HDF5, then "
            "use `daadapt convert --format kaldi`"
        )
    with open_output(name) as file:
        file.write(encode_plda(model.plda, text=format == ModelFormat.KALDI_TEXT))


def encode_plda(plda: Plda, *, text: bool) -> bytes:
    arrays = [np.asarray(array, np.float64) for array in (plda.mean, plda.transform, plda.psi)]
    body = b"".join(encode_array(array, text=text) for array in arrays)
    return b"%b<Plda> %b</Plda> " % (b"" if text else BINARY, body)


def _datasets(model: Model) -> dict[str, Any]:
    steps = [kind_and_parameter(step) for step in model.chain]
    pool = vars(model.pool) if model.pool else {}
    notes = json.dumps(dict(model.notes), default=lambda number: number.tolist())
    return {
        "plda/mean": model.plda.mean,
        "plda/transform": model.plda.transform,
        "plda/psi": model.plda.psi,
        "chain/steps": hdf5.encode_strings([kind for kind, _ in steps]),
        **{f"chain/{index}": array for index, (_, array) in enumerate(steps)},
        "scoring": hdf5.encode_strings([model.scoring]),
        "shrinkage": np.float64(model.shrinkage),
        "calibration": np.array(astuple(model.calibration) if model.calibration else (), float),
        "thresholds": np.array(list(model.thresholds.items()), float).reshape(-1, 2),
        "counts_enrolment": np.float64(model.counts_enrolment),
        "enrols_exactly": np.float64(model.enrols_exactly),
        "notes": hdf5.encode_strings([notes]),
        **{f"pool/{name}": np.asarray(value) for name, value in pool.items()},
    }


def _read_ours(reader: hdf5.Hdf5Reader) -> Model:
    if reader.kind is None:
        raise reader.error(
            "this HDF5 file is not a daadapt model; `daadapt info` says what it is, and "
            "`daadapt convert` imports WeSpeaker's and VBx's models"
        )
    if reader.kind != "model":
        raise reader.error(f"this is a {reader.kind} file, but a model is needed")

    def step(kind: str, path: str) -> Step:
        if kind == "subtract":
            return Subtract(reader.doubles(path, 1))
        if kind == "project":
            return Project(reader.doubles(path, 2))
        if kind == "length-normalise":
            return LengthNormalise(float(reader.doubles(path, 0)))
        if kind == "join-groups":
            return JoinGroups.unpacked(reader.doubles(path, 2))
        raise reader.error(f"unknown preprocessing step {kind!r}; upgrade daadapt")

    kinds = reader.strings("chain/steps")
    notes = json.loads("".join(reader.strings("notes")))
    if not isinstance(notes, dict):
        raise reader.error("the notes are not a JSON object; make the model again")
    model = Model(
        Plda(
            reader.doubles("plda/mean", 1),
            reader.doubles("plda/transform", 2),
            reader.doubles("plda/psi", 1),
        ),
        tuple(step(kind, f"chain/{index}") for index, kind in enumerate(kinds)),
        ScoringMode("".join(reader.strings("scoring"))),
        notes,
    )
    if reader.attribute("version") == "1":
        return replace(model, shrinkage=noted_shrinkage(notes))
    calibration = reader.doubles("calibration", 1).tolist()
    return replace(
        model,
        shrinkage=float(reader.doubles("shrinkage", 0)),
        calibration=Calibration(*calibration) if calibration else None,
        thresholds=dict(reader.doubles("thresholds", 2).tolist()),
        counts_enrolment=bool(reader.doubles("counts_enrolment", 0)),
        averages_enrolment=not (
            reader.has("enrols_exactly") and reader.doubles("enrols_exactly", 0)
        ),
        pool=_read_pool(reader) if reader.has("pool/energy") else None,
    )


def _read_pool(reader: hdf5.Hdf5Reader) -> PoolRecord:
    return PoolRecord(
        float(reader.doubles("pool/energy", 0)), float(reader.doubles("pool/mean_share", 0))
    )


def _read_kaldi(scanner: Scanner) -> tuple[Model, ModelFormat]:
    binary = read_binary_mark(scanner)
    if not scanner.accept(_OPENING_TAG):
        raise scanner.unexpected("a model (daadapt's HDF5 or Kaldi's <Plda>)")
    plda = sorted_plda(*(read_array(scanner, binary) for _ in range(3)))
    if not scanner.accept(_CLOSING_TAG):
        raise scanner.unexpected("</Plda>")
    format = ModelFormat.KALDI if binary else ModelFormat.KALDI_TEXT
    return Model(plda, scoring=ScoringMode.KALDI), format
