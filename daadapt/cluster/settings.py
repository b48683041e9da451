"""The options of the clusterers, and their defaults. It needs no numpy, so --help is quick."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, TypeAlias, TypeVar

from daadapt.errors import DaadaptError

DEFAULT_RULE = "auto"


class Linkage(StrEnum):
    AVERAGE = "average"  # score averaging (Garcia-Romero et al. 2014, section 3.1.2)
    VECTOR_AVERAGE = "vector-average"  # i-vector averaging (the same, section 3.1.1)
    WARD = "ward"  # on the similarity's u, at unit length


class Similarity(StrEnum):
    PLDA = "plda"  # the model's LLR (Garcia-Romero et al. 2014)
    COSINE = "cosine"  # of the vectors, after a model's preprocessing (Dey et al. 2016, system 1)
    PLDA_VECTOR = "plda-vector"  # the cosine of the speaker factors (Dey et al. 2016, system 2)


class Relevance(StrEnum):
    """The relevance variables of Dey et al. 2016, section 4.2."""

    ZEROTH = "zeroth"  # the UBM's Gaussians; the vectors are zeroth-order statistics (equation 7)
    COSINE = "cosine"  # all the vectors, through a softmax of their cosines (equation 8)
    PLDA_VECTOR = "plda-vector"  # the same, with the speaker factors (equation 9)


class SoftmaxSign(StrEnum):
    """Of the cosine distance in the exponent."""

    NEGATIVE = "negative"
    POSITIVE = "positive"


@dataclass(frozen=True)
class Ahc:
    linkage: Linkage = Linkage.AVERAGE
    similarity: Similarity | None = None  # None for the LLR if there is a model, else the cosine


@dataclass(frozen=True)
class Bottleneck:
    """Equation 8 as printed is `softmax_sign="positive", temperature=1`."""

    relevance: Relevance | None = None  # None for PLDA-vectors if there is a model, else cosine
    beta: float = math.inf
    softmax_sign: SoftmaxSign = SoftmaxSign.NEGATIVE
    temperature: float = 0.5
    nmi_threshold: float = 0.8
    refine_passes: int = 0

    def __post_init__(self) -> None:
        if not (self.beta > 0 and self.temperature > 0 and 0 <= self.nmi_threshold <= 1):
            raise DaadaptError("beta and temperature must be positive, and nmi_threshold 0 to 1")


Method: TypeAlias = Ahc | Bottleneck
MethodType = TypeVar("MethodType", Ahc, Bottleneck)

_FIELD_TYPES: Mapping[str, Callable[[Any], Any]] = {
    "linkage": Linkage,
    "similarity": Similarity,
    "relevance": Relevance,
    "softmax_sign": SoftmaxSign,
    "refine_passes": int,
}


def method_from(kind: type[MethodType], options: Mapping[str, Any]) -> MethodType:
    """An `Ahc` or a `Bottleneck` from those options that are its fields. Values may be text."""
    values = {}
    for name in (field.name for field in fields(kind)):
        if options.get(name) not in (None, ""):
            try:
                values[name] = _FIELD_TYPES.get(name, float)(options[name])
            except ValueError as error:
                raise DaadaptError(f"{options[name]!r} is not a valid {name}") from error
    return kind(**values)
