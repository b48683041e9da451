"""A model's own calibration as a file, for formats that cannot hold it."""

from daadapt.backend.model import Model
from daadapt.calibration.origin import Origin
from daadapt.errors import DaadaptError
from daadapt.io.calibrations import write_calibration
from daadapt.io.streams.files import Name


def write_model_calibration(name: Name, model: Model) -> None:
    """The map from the scores of the model without it. The thresholds are of mapped scores."""
    if model.calibration is None or not model.is_calibrated:
        raise DaadaptError(
            f"cannot write {name}: these vectors have too few recurring speakers to calibrate on"
        )
    thresholds = {f"{rate:g}": score for rate, score in model.thresholds.items()}
    notes = {"method": "held-out speakers", "thresholds": thresholds}
    write_calibration(name, model.calibration, notes, Origin.of(model.uncalibrated()))
