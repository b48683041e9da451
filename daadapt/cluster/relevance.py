"""The options of the information bottleneck."""

import math
from dataclasses import dataclass
from enum import StrEnum


class Relevance(StrEnum):
    ZEROTH = "zeroth"
    COSINE = "cosine"
    PLDA_VECTOR = "plda-vector"


@dataclass(frozen=True)
class Bottleneck:
    relevance: Relevance | None = None
    beta: float = math.inf
