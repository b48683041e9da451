"""The methods of adaptation and their options. It imports no numpy, so `--help` can show them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from daadapt.cluster.settings import AHC_RULES, IB_RULES, Similarity
from daadapt.options import Given, check_choice, check_number, check_whole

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
    "similarity": [*map(str, Similarity)],
    "stop": [*dict.fromkeys(AHC_RULES + IB_RULES)],
}
LEAST_WHOLE = {"seed": 0, "num_clusters": 1, "rounds": 1}
_ANY = float("inf")
RANGES = {
    "alpha": (0, 1),
    "threshold": (-_ANY, _ANY),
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


def check_adapt_options(method: str | None, options: Mapping[str, object]) -> None:
    """Refuses options of `adapt` that are out of range, or do not go together."""
    given = Given(options)
    for name, value in {"method": method, **given}.items():
        if name in CHOICES:
            check_choice(name, value, CHOICES[name])
        elif name in RANGES:
            check_number(name, value, *RANGES[name])
        elif name in LEAST_WHOLE:
            check_whole(name, value, LEAST_WHOLE[name])
    given.at_most_one(*STOP_OPTIONS)
    method = method or implied_method(given)
    foreign = [name for name in given if name not in OPTIONS_OF_METHOD[method]]
    given.reject(*foreign, because=f"to --method {method}")
    if "labels" in given:
        given.reject(*CLUSTERING_OPTIONS, because="with --labels")
    clusterer = given.get("clusterer", Options.clusterer)
    for name in ("stop", "similarity"):
        if given.get(name) in UNSUITED[clusterer]:
            given.reject(name, because=f"to --clusterer {clusterer} with the value {given[name]}")
    if clusterer == "ib":
        given.reject("threshold", because="to --clusterer ib")
