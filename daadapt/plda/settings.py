"""The constants of training. It imports no numpy, so that `--help` can show them."""

from dataclasses import dataclass

EM_PASSES = 10  # as in Kaldi


@dataclass(frozen=True)
class Validation:
    """How held-out speakers choose the shrinkage and the scoring mode."""

    amounts: tuple[float, ...] = (0.0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95)
    # With too few speakers to hold any out, the covariances are too poorly known to trust.
    amount_without_validation: float = 0.85
    clear_difference: float = 0.02  # between two costs, relatively
    tie: float = 1e-4
    folds: int = 5
    enough_held_out_speakers: int = 1200
    em_passes: int = 5
    most_vectors: int = 40_000
    most_vectors_a_speaker: int = 30
    vectors_scored_a_speaker: int = 8
    vectors_a_group: int = 250


VALIDATION = Validation()
