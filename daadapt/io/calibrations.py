"""Calibration files, which are JSON, and the origin that our HDF5 files give for their scores.

Version 1 is a `scale` and an `offset`. Version 2 is only for a fusion.
"""

import json
import math
from dataclasses import asdict, replace
from typing import Any

from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model
from daadapt.calibration.fusion import DURATION_MEASURES, Fusion
from daadapt.calibration.origin import Origin
from daadapt.calibration.record import CheckedCalibration, Extent, Record
from daadapt.errors import DaadaptError, blaming
from daadapt.io.hdf5 import files as hdf5
from daadapt.io.streams.files import Name
from daadapt.io.text.json_files import read_json, write_json

FUSION_VERSION = 2


def read_calibration(name: Name, origin: Origin | None = None) -> CheckedCalibration:
    """The map for scores of this origin. A fusion, or a map for other scores, is refused."""
    return as_calibration(read_fusion(name), str(name), origin)


def as_calibration(fusion: Fusion, name: str, origin: Origin | None) -> CheckedCalibration:
    if not fusion.is_affine:
        needs = "durations" if len(fusion.records) == 1 else "several systems' scores"
        raise DaadaptError(
            f"{name} is a fusion, which needs {needs}; write the raw scores, and apply it with "
            "`daadapt convert SCORES... OUT --calibration`"
        )
    checked = replace(fusion.calibration, name=name, applied_to=origin)
    checked.check()
    return checked


def read_fusion(name: Name) -> Fusion:
    """Any file from `calibrate`, or one written by hand with only `scale` and `offset`."""
    remedy = 'write it with `daadapt calibrate`, or as {"scale": 0.5, "offset": -2}'
    with read_json(name, "calibration", remedy, FUSION_VERSION) as fields:
        if fields.get("format_version") == FUSION_VERSION:
            return _fusion(fields)
        scale, offset, record = _number(fields, "scale"), _number(fields, "offset"), _record(fields)
    if scale <= 0:
        raise DaadaptError(
            f"{name} has the scale {scale:g}, which would not keep the order of the scores; it "
            "must be positive"
        )
    return Fusion((scale,), offset, (record,))


def write_calibration(name: Name, calibration: Calibration) -> None:
    """A learned map keeps its record. Its notes are for people, and are never read back."""
    fields = {"scale": calibration.scale, "offset": calibration.offset}
    if isinstance(calibration, CheckedCalibration):
        fields |= {**calibration.notes, **_record_fields(calibration.record)}
    write_json(name, fields)


def write_model_calibration(name: Name, model: Model) -> None:
    """For the formats of models that cannot hold their calibration."""
    with blaming(f"cannot write {name}"):
        calibration = CheckedCalibration.of_model(model)
    write_calibration(name, calibration)


def write_fusion(name: Name, fusion: Fusion) -> None:
    if fusion.is_affine:
        write_calibration(name, fusion.calibration)
        return
    count = len(fusion.records)
    systems = [
        {"weight": weight, **_record_fields(record)}
        for weight, record in zip(fusion.weights[:count], fusion.records, strict=True)
    ]
    fields = {"offset": fusion.offset, **fusion.notes, "systems": systems}
    if fusion.duration_range:
        shortest, longest = fusion.duration_range
        weights = dict(zip(DURATION_MEASURES, fusion.weights[count:], strict=True))
        fields["durations"] = {"from": shortest, "to": longest, "weights": weights}
    write_json(name, fields, FUSION_VERSION)


def read_origin(name: Name) -> Origin | None:
    """The origin of a file's scores, if it is one of our HDF5 files and gives one."""
    with hdf5.open_if_hdf5(name) as reader:
        if not (reader and reader.kind and reader.has(hdf5.ORIGIN)):
            return None
        return Origin.from_fields(json.loads("".join(reader.strings(hdf5.ORIGIN))))


def _fusion(fields: dict[str, Any]) -> Fusion:
    systems = [dict(system) for system in fields["systems"]]
    weights, span = [_number(system, "weight") for system in systems], None
    if "durations" in fields:
        durations = dict(fields["durations"])
        weights += [_number(dict(durations["weights"]), measure) for measure in DURATION_MEASURES]
        span = _number(durations, "from"), _number(durations, "to")
        if not 0 < span[0] <= span[1]:
            raise ValueError("its durations have no positive range")
    if not systems or len(weights) < 2:
        raise ValueError("it fuses nothing")
    return Fusion(tuple(weights), _number(fields, "offset"), tuple(map(_record, systems)), span)


def _number(fields: dict[str, Any], name: str) -> float:
    if type(fields.get(name)) not in (int, float) or not math.isfinite(fields[name]):
        raise ValueError(f'it has no finite number for "{name}"')
    return float(fields[name])


def _record(fields: dict[str, Any]) -> Record:
    origin = extent = None
    if "score_origin" in fields:
        origin = Origin.from_fields(fields["score_origin"])
    if "score_extent" in fields:
        numbers = dict(fields["score_extent"])
        extent = Extent(*(_number(numbers, name) for name in ("low", "high", "spread")))
    return Record(origin, extent)


def _record_fields(record: Record) -> dict[str, Any]:
    return {f"score_{part}": value for part, value in asdict(record).items() if value}
