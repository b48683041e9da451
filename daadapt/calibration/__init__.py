"""Turning scores into log-likelihood ratios, with labels or without."""

from daadapt.backend.affine import Calibration
from daadapt.calibration.histogram import Histogram
from daadapt.calibration.logistic import fit_logistic
from daadapt.calibration.mixture import DegenerateFitError, MixtureFit, fit_tied_gaussians
from daadapt.calibration.pseudo_speakers import fit_pseudo_speakers

__all__ = [
    "Calibration",
    "DegenerateFitError",
    "Histogram",
    "MixtureFit",
    "fit_logistic",
    "fit_pseudo_speakers",
    "fit_tied_gaussians",
]
