"""Rewriting a back end in the steps that Kaldi's programs can take, and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from daadapt.arrays import Floats
from daadapt.backend.model import Model, Plda, ScoringMode
from daadapt.backend.preprocessing import LengthNormalise, Project, Step, Subtract
from daadapt.errors import DaadaptError


@dataclass(frozen=True, eq=False)
class KaldiForm:
    """Subtract `mean`, then apply each of `transforms` and normalise the length after it.

    A transform is affine, with its offset as the last column, and the length is sqrt(dimension).
    The last transform goes without normalisation unless `ends_normalised`.
    """

    mean: Floats
    transforms: list[Floats]
    ends_normalised: bool
    plda: Plda
    scoring: ScoringMode
    notes: Mapping[str, Any] = field(default_factory=dict)
    shrinkage: float = 0.0


def to_kaldi_form(model: Model) -> KaldiForm:
    """A form that gives the same scores as `model`, before its calibration."""
    if model.is_cosine or model.linear() is not model:
        raise DaadaptError("Kaldi's programs cannot score as this model does; keep it in HDF5")
    chain, dim = list(model.chain), model.input_dim
    mean: Floats = np.zeros(dim)
    if chain and isinstance(first := chain[0], Subtract):
        mean, chain = first.mean, chain[1:]
    # `affine` maps Kaldi's vector so far, with a 1 appended, to the model's vector so far.
    affine, scale = np.eye(dim, dim + 1), 1.0
    transforms: list[Floats] = []
    for step in chain:
        if isinstance(step, Subtract):
            affine[:, -1] -= step.mean
        elif isinstance(step, Project):
            affine = step.matrix @ affine
        elif isinstance(step, LengthNormalise):
            transforms.append(affine)
            dim = len(affine)
            scale = step.length / np.sqrt(dim)
            affine = scale * np.eye(dim, dim + 1)
    plda = model.plda
    if chain and isinstance(chain[-1], LengthNormalise):  # only the scale is left
        plda = Plda(plda.mean / scale, plda.transform * scale, plda.psi)
        return KaldiForm(mean, transforms, True, plda, model.scoring, model.notes, model.shrinkage)
    return KaldiForm(
        mean, [*transforms, affine], False, plda, model.scoring, model.notes, model.shrinkage
    )


def whitening_and_back(plda: Plda) -> tuple[Floats, Floats]:
    """The affine transform after which the PLDA's total covariance is I, and its inverse."""
    there = np.column_stack([plda.whitener, -plda.whitener @ plda.mean])
    return there, np.column_stack([np.linalg.inv(plda.whitener), plda.mean])


def from_kaldi_form(form: KaldiForm) -> Model:
    """A transform with as many columns as its input has values is linear, as in transform-vec."""
    chain: list[Step] = [Subtract(form.mean)]
    dim = len(form.mean)
    for transform in form.transforms:
        is_affine = transform.shape[1] == dim + 1
        linear = transform[:, :-1] if is_affine else transform
        if not np.array_equal(linear, np.eye(len(linear))):
            chain.append(Project(linear))
        if is_affine and transform[:, -1].any():
            chain.append(Subtract(-transform[:, -1]))
        dim = len(transform)
        chain.append(LengthNormalise(float(np.sqrt(dim))))
    steps = tuple(chain if form.ends_normalised else chain[:-1])
    return Model(form.plda, steps, form.scoring, form.notes, form.shrinkage)
