"""The constants of the default `adapt`, stage by stage.

Those marked * were chosen on real speech, and docs/adaptation.md has their leave-one-corpus-out
results. The others state their reason.
"""

from dataclasses import dataclass, field

from daadapt.cluster.merging import Merging
from daadapt.cluster.search import Effort


@dataclass(frozen=True)
class Starting:
    """The first clusters, and what they say about the pool."""

    fewest_vectors: int = 40  # in fewer, chance alone gives a gap of several per cent
    sample_size: int = 2000  # for a first look, which need only show whether speakers are few
    caution: float = 0.35  # * scales the excess variance that is put down to chance
    # Gaps. Gaussian sets without recurring speakers reach the first, where trust begins, and small
    # real ones the second, where it is full. Large real sets of look-alikes stay below the third.
    chance_gap: float = 0.01
    trusted_gap: float = 0.03
    clear_gap: float = 0.065
    # Below a clear gap, look-alikes formed only clusters that were smaller or fewer than these.
    usual_speaker_size: float = 10
    fewest_unclear_speakers: int = 100
    # Looseness is 1 for clusters as loose as the model's speakers; real domains give 0.75 to 1.8.
    # Tighter clusters may be recordings. Below a half they are nearer to copies than to speakers.
    suspect_looseness: float = 0.75
    recording_looseness: float = 0.5
    copy_looseness: float = 0.2  # without a model: a tenth of the variance, which no speaker has
    # Without a model, real speakers kept 0.25 or more of the variance, and had a Cllr of 0.04 or
    # more. Lone recordings had less than 0.02.
    least_within_shares: tuple[float, float] = (0.15, 0.35)
    most_within_share: float = 0.9  # real speakers on the hardest channel kept 0.8
    flawless_cllr: float = 0.025
    most_levels: int = 2  # copies of segments of recordings


@dataclass(frozen=True)
class Refining:
    temperature: float = 1.6  # * real vectors are not Gaussian, so PLDA's odds are too sure
    # * They are surer still of clusters fitted to them. Shrinkage adds up to as much again.
    confidence_temperature: float = 6
    sweeps: int = 4  # a round; twice as many change the EER by less than the draws do
    greedy_sweeps: int = 3
    most_rounds: int = 8
    most_draws: int = 12
    settled_count: float = 0.08  # a round that removes fewer of the clusters may be the last
    precise_enough: int = 5000  # vectors; an estimate from more is judged as if from these
    settled: float = 0.05  # a change below this share of its own sampling variance is no change


@dataclass(frozen=True)
class Weighing:
    """How far the mean and the covariances move."""

    # So that no speaker outweighs the rest: a multiple of the median size, or a share of the pool.
    largest_speaker: tuple[float, float] = (4, 0.01)
    most_vectors: int = 200_000  # more would leave the covariances as they are
    # Choosing one gender or age group moves the mean by about one deviation in one or two
    # directions. That is no new domain.
    population_shift: float = 1.5
    lacking: float = 0.5  # of the variance along the main speaker axis, which is mostly gender
    one_speaker: float = 0.8  # of the speakers' variance is missing: 1 for one, 0.5 for two
    strong_voice: float = 2  # a single voice may be this many times as far out as the average
    few_speakers: tuple[float, float] = (5, 30)  # whose mean is mostly voices, and hardly at all
    # The share from the model's own domain at which the mean starts to stay, and stays. A pure
    # new domain measures up to 0.05, and one of two equal halves 0.3 to 0.5.
    at_home: tuple[float, float] = (0.05, 0.3)
    even_lengths: float = 0.2  # their deviation over their mean; real extractors give 0 to 0.18
    plain_mismatch: tuple[float, float] = (0.5, 0.75)  # from as likely chance as not, to 3 to 1
    least_alpha: float = 0.05  # a smaller one is not worth its risk
    nuisance_weight: float = 30  # times a channel's variance: enough for scores to ignore it


@dataclass(frozen=True)
class Blending:
    """Priors are worth a number of speakers a dimension."""

    model_speakers: float = 0.15  # * the old model's worth
    isotropic_speakers: float = 2.5  # * the worth of a multiple of I
    shrinkage_gain: float = 1.4  # * pseudo-labels need more shrinkage than training's true ones
    least_shrinkage: float = 0.05  # *
    textbook_shrinkage: float = 0.3  # from cosine, the two modes tie on real speech above it
    full_speaker: float = 10  # a cluster of this size counts as a whole speaker
    strong_nuisance: float = 7  # * times the mean within-speaker variance
    missed_nuisance: float = 4  # *


@dataclass(frozen=True)
class Splitting:
    """Two groups within the pool."""

    axes: int = 4  # the principal axes from which a split is sought
    floor: float = 0.2  # shrinkage that keeps the discriminant from fitting single speakers
    separation: float = 5.5  # in deviations: 0.3% of points cross. Halving a Gaussian gives 2.7
    speakers: int = 10  # on each side
    excess: float = 4  # times the model's variance along it; its own training sets reach 3
    straddling: float = 0.25  # nearer to never (0) than to at random (1), given wrong clusters
    voice: float = 2  # times the model's usual ratio of speaker variance to noise
    # What a trial across a split that no speaker crosses loses, before calibration, if the model
    # says that it is not a voice, if there is no model, and if the model says that it is one.
    penalties: tuple[float, float, float] = (2.5, 5, 10)


@dataclass(frozen=True)
class CrossFitting:
    folds: int = 5
    vectors_a_speaker: int = 20
    vectors_a_fold: int = 800
    fewer_isotropic_speakers: tuple[float, ...] = (0.8, 0.25)  # each a third of the one before
    tie: float = 1.02  # between two Cllrs, as in training
    slight_shrinkage: float = 0.1  # less would change little


@dataclass(frozen=True)
class Thinning:
    """A streamed pool of more than `most_vectors` is cut down to at most about `part_size`."""

    most_vectors: int = 1_000_000
    part_size: int = 500_000
    sample_size: int = 50_000


@dataclass(frozen=True)
class Settings:
    starting: Starting = field(default_factory=Starting)
    refining: Refining = field(default_factory=Refining)
    merging: Merging = field(default_factory=Merging)
    weighing: Weighing = field(default_factory=Weighing)
    blending: Blending = field(default_factory=Blending)
    splitting: Splitting = field(default_factory=Splitting)
    cross_fitting: CrossFitting = field(default_factory=CrossFitting)
    thinning: Thinning = field(default_factory=Thinning)
    effort: Effort = field(default_factory=Effort)


DEFAULT_SETTINGS = Settings()
