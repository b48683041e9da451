"""The statistical constants of the default `adapt`. docs/adaptation.md measures them."""

from dataclasses import dataclass, field

from daadapt.cluster.merging import Merging
from daadapt.cluster.search import Effort


@dataclass(frozen=True)
class Splitting:
    axes: int = 4
    floor: float = 0.2
    separation: float = 5.5
    speakers: int = 10
    excess: float = 4
    straddling: float = 0.25
    penalty: float = 5


@dataclass(frozen=True)
class Settings:
    length_ratio: float = 3
    fewest_vectors: int = 40
    gap_range: tuple[float, float] = (0.01, 0.03)
    clear_gap_range: tuple[float, float] = (0.03, 0.08)
    least_speaker_size: float = 10
    caution: float = 0.5
    tight_share: float = 0.5
    copy_share: float = 0.1
    most_levels: int = 2
    temperature: float = 1.6
    confidence_temperature: float = 5
    sweeps: int = 4
    greedy_sweeps: int = 3
    most_rounds: int = 8
    most_draws: int = 12
    settled: float = 0.05
    merging: Merging = field(default_factory=Merging)
    model_speakers: float = 0.3
    isotropic_speakers: float = 1
    shrinkage_gain: float = 1.4
    missed_nuisance: float = 1
    nk: int = 1
    least_alpha: float = 0.05
    largest_speaker: float = 4
    few_speakers: float = 10
    splitting: Splitting = field(default_factory=Splitting)
    nuisance_weight: float = 30
    folds: int = 5
    scored_a_speaker: int = 20
    scored_a_fold: int = 1500
    prior: float = 0.1
    effort: Effort = field(default_factory=Effort)
    most_vectors: int = 100_000
    part_size: int = 5000
    sample_size: int = 2000


DEFAULT_SETTINGS = Settings()
