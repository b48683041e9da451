"""The options and constants of training. It imports no numpy, so that `--help` can show them."""

from dataclasses import dataclass

from daadapt.options import Given, check_choice, check_number, check_whole

EM_PASSES = 10  # as in Kaldi
FORMATS = ("hdf5", "kaldi")


def check_training_options(given: Given) -> None:
    """Refuses options of `train-plda` that are out of range, or do not go together."""
    check_choice("format", given.get("format"), FORMATS)
    check_number("shrinkage", given.get("shrinkage"), 0, 1)
    for name in ("rank", "lda_dim", "num_em_iters"):
        check_whole(name, given.get(name))
    if given.get("format") == "kaldi":
        of_our_models = "rank", "lda_dim", "whiten", "whiten_on", "shrinkage"
        given.reject(*of_our_models, because="to --format kaldi")
    else:
        given.reject("binary", "write_calibration", "calibrate", because="without --format kaldi")
    given.at_most_one("whiten", "whiten_on")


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
    num_em_iters: int = 5
    most_vectors: int = 40_000
    most_vectors_a_speaker: int = 30
    vectors_scored_a_speaker: int = 8
    vectors_a_group: int = 250


VALIDATION = Validation()
