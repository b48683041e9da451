"""What a model must satisfy, whichever program made it."""

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.affine import Calibration
from daadapt.backend.model import Model, Plda
from daadapt.backend.preprocessing import LengthNormalise, Project, kind_and_parameter
from daadapt.errors import DaadaptError

LARGEST_PARAMETER = 1e30


def sorted_plda(mean: Floats, transform: Floats, psi: Floats) -> Plda:
    """Another program's parameters, with psi in the descending order that scoring relies on."""
    with np.errstate(invalid="ignore"):
        mean, transform, psi = (np.asarray(array, np.float64) for array in (mean, transform, psi))
    if psi.ndim != 1 or transform.shape != (len(psi), len(psi)):
        return Plda(mean, transform, psi)  # for `check_model` to refuse
    psi = np.where((psi < 0) & (psi > -1e-9), 0.0, psi)  # zeros that rounding has moved
    order = np.argsort(-psi, kind="stable")
    return Plda(mean, transform[order], psi[order])


def check_model(model: Model, name: str) -> None:
    """Refuses parameters that do not fit together or could not give finite scores."""
    if fault := _fault(model):
        raise DaadaptError(f"{name}: {fault}; this is not a usable model")


def _fault(model: Model) -> str | None:
    plda, calibration = model.plda, model.calibration or Calibration(1, 0)
    if not (
        0 < calibration.scale < LARGEST_PARAMETER and abs(calibration.offset) < LARGEST_PARAMETER
    ):
        return "its calibration's scale is not positive, or a part of it is not finite"
    if not all(0 < rate < 1 and np.isfinite(score) for rate, score in model.thresholds.items()):
        return "a threshold is not finite, or its rate is not between 0 and 1"
    if model.is_cosine and not plda.dim and not model.chain:
        return None
    parameters = [plda.mean, plda.transform, plda.psi]
    shapes, dim = [array.shape for array in parameters], plda.mean.size
    if not dim or shapes != [(dim,), (dim, dim), (dim,)]:
        return f"the PLDA's mean, transform and psi have the shapes {shapes}"
    parameters += [kind_and_parameter(step)[1] for step in model.chain]
    if not all((np.abs(array) < LARGEST_PARAMETER).all() for array in parameters):
        return "a parameter is NaN, infinite or absurdly large"
    if plda.psi[-1] < 0 or (plda.psi[1:] > plda.psi[:-1]).any():
        return "the between-speaker variances (psi) must be non-negative and descending"
    if model.pool and not 0 < model.pool.energy < np.inf:
        return "its pool's energy is not positive and finite"
    if not 0 <= model.shrinkage <= 1:
        return "its shrinkage is not from 0 to 1"
    if not plda.rank:
        return "it has no between-speaker variance, so every score would be 0"
    if not np.linalg.slogdet(plda.transform).sign:
        return "the PLDA's transform is singular"
    for step in reversed(model.chain):
        if isinstance(step, LengthNormalise):
            if step.length <= 0:
                return f"it normalises vectors to the length {step.length}"
            continue
        kind, array = kind_and_parameter(step)
        if len(array) != dim:
            return f"its step '{kind}' gives {len(array)} dimensions where the next takes {dim}"
        if isinstance(step, Project):
            dim = array.shape[1]
    return None
