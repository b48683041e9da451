"""The methods of adaptation and their options. It imports no numpy, so `--help` can show them."""

from collections.abc import Collection
from dataclasses import dataclass

STOP_OPTIONS = ("num_clusters", "threshold", "stop")
CLUSTERING_OPTIONS = ("clusterer", "similarity", "rounds", *STOP_OPTIONS)
# When no method is named, the first one that takes all the options given is the one meant.
OPTIONS_OF_METHOD = {
    "auto": ("seed", "labels", "same_speaker", "domains"),
    "interpolate": ("labels", "alpha", *CLUSTERING_OPTIONS),
    "aplda": ("within_covar_scale", "between_covar_scale", "mean_diff_scale"),
    "coral": ("mean_diff_scale",),
    "coral+": ("mean_diff_scale",),
    "fda": (),
    "mean": (),
}
# The values of `stop` and `similarity` that each clusterer cannot take.
UNSUITED = {
    "average": ("nmi",),
    "vector-average": ("nmi",),
    "ward": ("nmi", "calibration"),
    "ib": ("calibration", "plda"),
}
CHOICES: dict[str, Collection[str]] = {
    "method": OPTIONS_OF_METHOD,
    "clusterer": UNSUITED,
    "similarity": ("plda", "cosine", "plda-vector"),
    "stop": ("silhouette", "calibration", "likelihood", "nmi"),
}
_ANY = float("inf")
RANGES = {
    "seed": (0, _ANY),
    "alpha": (0, 1),
    "num_clusters": (1, _ANY),
    "threshold": (-_ANY, _ANY),
    "rounds": (1, _ANY),
    "within_covar_scale": (0, 1e6),
    "between_covar_scale": (0, 1e6),
    "mean_diff_scale": (0, 1e6),
}


@dataclass(frozen=True)
class Options:
    """The options of `daadapt adapt` that are not files, with their defaults."""

    seed: int = 0
    alpha: float = 0.5
    clusterer: str = "average"
    similarity: str | None = None
    num_clusters: int | None = None
    threshold: float | None = None
    stop: str = "silhouette"
    rounds: int = 1
    within_covar_scale: float = 0.3
    between_covar_scale: float = 0.7
    mean_diff_scale: float = 1.0


def implied_method(given: Collection[str]) -> str:
    """The first method that takes the most of these options."""
    return max(OPTIONS_OF_METHOD, key=lambda name: len({*OPTIONS_OF_METHOD[name]} & {*given}))


def fault_in(method: str | None, given: dict[str, object]) -> str | None:
    """Why these options cannot go together, if so. They are spelled as the verb's are."""
    for name, value in {"method": method or "auto", **given}.items():
        if name in CHOICES and value not in CHOICES[name]:
            return f"{_flag(name)} must be one of {', '.join(CHOICES[name])}, not {value!r}"
        if name in RANGES and not _is_within(value, *RANGES[name]):
            return "{} must be a number from {:g} to {:g}".format(_flag(name), *RANGES[name])
        if name in ("seed", "rounds", "num_clusters") and not hasattr(value, "__index__"):
            return f"{_flag(name)} must be a whole number"
    method = method or implied_method(given)
    clusterer = str(given.get("clusterer", Options.clusterer))
    for name, value in given.items():
        if name not in OPTIONS_OF_METHOD[method]:
            return f"{_flag(name)} does not apply to --method {method}"
        if name in CLUSTERING_OPTIONS and "labels" in given:
            return f"{_flag(name)} does not apply with --labels"
        if name in ("stop", "similarity") and value in UNSUITED[clusterer]:
            return f"{_flag(name)} does not apply to --clusterer {clusterer} with the value {value}"
    if clusterer == "ib" and "threshold" in given:
        return "--threshold does not apply to --clusterer ib"
    if len(stops := [_flag(name) for name in STOP_OPTIONS if name in given]) > 1:
        return f"{' and '.join(stops)} exclude each other; give one"
    return None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _is_within(value: object, least: float, most: float) -> bool:
    return hasattr(value, "__float__") and least <= value.__float__() <= most
