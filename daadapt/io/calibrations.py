"""Calibration files: JSON with `scale` and `offset`."""

import json
import math
from collections.abc import Mapping
from typing import Any

from daadapt.calibration.affine import Calibration
from daadapt.errors import DaadaptError
from daadapt.io.streams import Name, open_input, open_output

FORMAT_VERSION = 1
MOST_BYTES = 2**20


def read_calibration(name: Name) -> Calibration:
    """A file from `calibrate`, or one written by hand with only `scale` and `offset`."""
    with open_input(name) as file:
        text = file.read(MOST_BYTES)
    remedy = 'write it with `daadapt calibrate`, or as {"scale": 0.5, "offset": -2}'
    try:
        fields = json.loads(text, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise DaadaptError(f"{name} is not a JSON calibration ({error}); {remedy}") from error
    if not isinstance(fields, dict):
        raise DaadaptError(f"{name} is JSON but not a calibration; {remedy}")
    if fields.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise DaadaptError(
            f"{name} is not in version {FORMAT_VERSION} of the calibration format, and may come "
            "from a newer daadapt; upgrade, or calibrate again"
        )
    for field in ("scale", "offset"):
        if not isinstance(fields.get(field), float) or not math.isfinite(fields[field]):
            raise DaadaptError(f'{name} has no finite number for "{field}"; {remedy}')
    if fields["scale"] <= 0:
        raise DaadaptError(
            f"{name} has the scale {fields['scale']:g}, which would not keep the order of the "
            "scores; it must be positive"
        )
    return Calibration(fields["scale"], fields["offset"])


def write_calibration(
    name: Name, calibration: Calibration, notes: Mapping[str, Any] | None = None
) -> None:
    """`notes` say how the map was learned; they are for people, and are never read back."""
    fields = {"scale": calibration.scale, "offset": calibration.offset, **(notes or {})}
    text = json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2, allow_nan=False)
    with open_output(name) as file:
        file.write(text.encode() + b"\n")
