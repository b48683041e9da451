"""Turning scores into log-likelihood ratios, with labels or without."""

from daadapt.calibration.histogram import Histogram
from daadapt.calibration.mixture import DegenerateFitError, MixtureFit, fit_tied_gaussians

__all__ = ["DegenerateFitError", "Histogram", "MixtureFit", "fit_tied_gaussians"]
