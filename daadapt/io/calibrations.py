"""Calibration files: JSON with `scale` and `offset`."""

import math
from collections.abc import Mapping
from typing import Any

from daadapt.backend.affine import Calibration
from daadapt.errors import DaadaptError
from daadapt.io.streams.files import Name
from daadapt.io.text.json_files import read_json, write_json


def read_calibration(name: Name) -> Calibration:
    """A file from `calibrate`, or one written by hand with only `scale` and `offset`."""
    remedy = 'write it with `daadapt calibrate`, or as {"scale": 0.5, "offset": -2}'
    with read_json(name, "calibration", remedy) as fields:
        for field in ("scale", "offset"):
            if type(fields.get(field)) not in (int, float) or not math.isfinite(fields[field]):
                raise DaadaptError(f'{name} has no finite number for "{field}"; {remedy}')
    if fields["scale"] <= 0:
        raise DaadaptError(
            f"{name} has the scale {fields['scale']:g}, which would not keep the order of the "
            "scores; it must be positive"
        )
    return Calibration(float(fields["scale"]), float(fields["offset"]))


def write_calibration(
    name: Name, calibration: Calibration, notes: Mapping[str, Any] | None = None
) -> None:
    """`notes` say how the map was learned; they are for people, and are never read back."""
    write_json(name, {"scale": calibration.scale, "offset": calibration.offset, **(notes or {})})
