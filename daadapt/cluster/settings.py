"""The options of the clusterers, and their defaults. It needs no numpy, so --help is quick."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

from daadapt.errors import DaadaptError
from daadapt.options import Given, OptionError, check_choice, check_number, check_whole

DEFAULT_RULE = "auto"
AHC_RULES = ("auto", "silhouette", "calibration", "likelihood")
IB_RULES = ("silhouette", "nmi", "likelihood")

_BOUNDS = ("min_clusters", "max_clusters")
_STOPS = ("num_clusters", "threshold", "stop", "reco2num_spk")
_FOR_VECTORS = ("model", "similarity", "scan_dir")
_FOR_SOFTMAX = ("model", "temperature", "softmax_sign")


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

    def __post_init__(self) -> None:
        check_choice("linkage", self.linkage, list(Linkage))
        check_choice("similarity", self.similarity, list(Similarity))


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
        check_choice("relevance", self.relevance, list(Relevance))
        check_choice("softmax_sign", self.softmax_sign, list(SoftmaxSign))
        check_number("beta", self.beta, 1e-6)
        check_number("temperature", self.temperature, 1e-3, 10)
        check_number("nmi_threshold", self.nmi_threshold, 0, 1)
        check_whole("refine_passes", self.refine_passes, 0)


type Method = Ahc | Bottleneck

_FIELD_TYPES: Mapping[str, Callable[[Any], Any]] = {
    "linkage": Linkage,
    "similarity": Similarity,
    "relevance": Relevance,
    "softmax_sign": SoftmaxSign,
    "refine_passes": int,
}


def method_from[MethodType: (Ahc, Bottleneck)](
    kind: type[MethodType], options: Mapping[str, Any]
) -> MethodType:
    """An `Ahc` or a `Bottleneck` from those options that are its fields. Values may be text."""
    values = {}
    for name in (field.name for field in fields(kind)):
        if options.get(name) not in (None, ""):
            try:
                values[name] = _FIELD_TYPES.get(name, float)(options[name])
            except ValueError as error:
                raise DaadaptError(f"{options[name]!r} is not a valid {name}") from error
    return kind(**values)


def as_in_kaldi(given: Given, reco2utt: str) -> Given:
    """The options that the arguments SCORES RECO2UTT LABELS of agglomerative-cluster stand for."""
    given.reject("reco2utt", "from_dendrogram", because="to the form SCORES RECO2UTT LABELS")
    options = Given(given, scores=True, reco2utt=reco2utt)
    if "reco2num_spk" in given:
        options.pop("threshold", None)  # Kaldi's recipes pass both, and the counts win
    elif not given.has(*_STOPS):
        options["threshold"] = 0.0
    return options


def check_ahc_options(given: Given) -> None:
    """Refuses options of `cluster-ahc` that do not go together."""
    _check_ahc_stop(given)
    _check_ahc_input(given)
    if given.has("scan_dir", "num_jobs", "job") and not {"scan_dir", "num_jobs"} <= given.keys():
        raise OptionError("a split search needs both --scan-dir and --num-jobs")
    if "job" in given:
        of_merging = *_STOPS, *_BOUNDS, "calibration", "save_dendrogram"
        given.reject(*of_merging, because="to one --job of a search")
        if given["job"] > given["num_jobs"]:
            raise OptionError(f"--job must be 1 to {given['num_jobs']}")


def _check_ahc_stop(given: Given) -> None:
    rule = given.get("stop")
    check_choice("stop", rule, AHC_RULES)
    given.at_most_one(*_STOPS)
    for bound in _BOUNDS:
        given.at_most_one("num_clusters", "reco2num_spk", bound)
    if given.has("num_clusters", "reco2num_spk") or rule not in (None, "calibration"):
        given.reject("calibration", because="unless clustering stops at a score")
    if given.get("linkage") == "ward":
        given.reject("calibration", because="to Ward's costs")
        if rule == "calibration":
            raise OptionError("--stop calibration does not apply to Ward's costs")
    if rule == "likelihood":
        given.reject("scan_dir", because="to --stop likelihood")
        if not given.has("model", "from_dendrogram"):
            raise OptionError("--stop likelihood needs vectors and --model")


def _check_ahc_input(given: Given) -> None:
    if "from_dendrogram" in given:
        of_merging = *_FOR_VECTORS, "linkage", "reco2utt", "save_dendrogram", "scores"
        given.reject(*of_merging, because="to a saved dendrogram")
    if "scores" in given:
        given.reject(*_FOR_VECTORS, because="to a matrix of scores")
    given.only_with("scores", "read_costs")
    if "read_costs" in given:
        given.reject("calibration", "save_dendrogram", because="to costs")
    if given.get("linkage", "average") != "average" and given.has("scores", "scan_dir"):
        raise OptionError("a matrix of scores or a split search needs --linkage average")
    if "reco2utt" in given:
        given.reject("save_dendrogram", "scan_dir", because="when clustering each recording")
    given.only_with("reco2utt", "reco2num_spk", "max_spk_fraction", "first_pass_max_utterances")
    if "model" not in given and given.get("similarity", "cosine") != "cosine":
        raise OptionError(f"--similarity {given['similarity']} needs --model")


def check_ib_options(given: Given) -> None:
    """Refuses options of `cluster-ib` that do not go together."""
    check_choice("stop", given.get("stop"), IB_RULES)
    for other in ("stop", "nmi_threshold", *_BOUNDS):
        given.at_most_one("num_clusters", other)
    if given.get("stop") != "nmi":
        given.at_most_one("stop", "nmi_threshold")
    if "from_dendrogram" in given:
        of_merging = *_FOR_SOFTMAX, "relevance", "beta", "refine_passes", "save_dendrogram"
        given.reject(*of_merging, because="to a saved dendrogram")
    elif given.get("relevance") == "zeroth":
        given.reject(*_FOR_SOFTMAX, because="to --relevance zeroth")
    if not given.has("model", "from_dendrogram"):
        for name, value in (("relevance", "plda-vector"), ("stop", "likelihood")):
            if given.get(name) == value:
                raise OptionError(f"--{name} {value} needs --model")
