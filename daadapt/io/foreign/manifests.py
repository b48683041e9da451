"""What an exported model keeps beside another toolkit's arrays, so that it comes back whole."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, ScoringMode

MANIFEST_VERSION = 2


def manifest_of(model: Model) -> dict[str, Any]:
    return {
        "scoring": model.scoring,
        "shrinkage": model.shrinkage,
        "calibration": model.calibration and asdict(model.calibration),
        "thresholds": list(model.thresholds.items()),
        "counts_enrolment": model.counts_enrolment,
        "enrols_exactly": model.enrols_exactly,
        "notes": dict(model.notes),
    }


def with_manifest(model: Model, manifest: Mapping[str, Any]) -> Model:
    """Version 1 has only the scoring mode and the notes. Wrong fields raise Python's errors."""
    notes, affine = dict(manifest.get("notes", {})), manifest.get("calibration")
    return replace(
        model,
        scoring=ScoringMode(manifest["scoring"]),
        shrinkage=float(manifest.get("shrinkage", noted_shrinkage(notes))),
        calibration=Calibration(float(affine["scale"]), float(affine["offset"]))
        if affine
        else None,
        thresholds={float(rate): float(score) for rate, score in manifest.get("thresholds", [])},
        counts_enrolment=bool(manifest.get("counts_enrolment")),
        averages_enrolment=not manifest.get("enrols_exactly"),
        notes=notes,
    )


def noted_shrinkage(notes: dict[str, Any]) -> float:
    """Version 1 of our files kept the training shrinkage among the notes."""
    match notes:
        case {"training": {"shrinkage": float(amount) | int(amount)}}:
            return amount
    return 0.0
