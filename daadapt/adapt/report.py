"""What the default `adapt` found and did, for the log and for `daadapt info`."""

import logging
from typing import Any

from daadapt.adapt.estimate import Fit
from daadapt.adapt.recentring import Recentred
from daadapt.adapt.sample import Sample
from daadapt.adapt.speakers import Speakers
from daadapt.backend.model import Model

log = logging.getLogger(__name__)


def report(
    speakers: Speakers, sample: Sample, recentred: Recentred, fit: Fit, adapted: Model
) -> dict[str, Any]:
    """Figures, and a `summary` in plain sentences, which are also logged."""
    vectors, recordings = len(speakers.utterances.of_input), len(speakers.utterances)
    clusters = int(speakers.found.labels.max()) + 1
    alpha, shrinkage = fit.blend.alpha(sample.labels), fit.blend.shrinkage(sample.labels)
    items = "recordings" if recordings < vectors else "vectors"
    lines: list[str] = []

    def say(line: str, level: int = logging.INFO) -> None:
        lines.append(line)
        log.log(level, "%s", line)

    if recordings < vectors:
        say(f"The {vectors} vectors form {recordings} tight groups, each taken as one recording.")
    if speakers.trust:
        say(f"Found {clusters} pseudo-speakers among {vectors} vectors.")
    else:
        say(
            f"These {recordings} {items} do not support clustering (too few, or speakers do not "
            "clearly recur), so only the mean is adapted.",
            logging.WARNING,
        )
    say(f"Moved the mean {recentred.weight:.0%} of the way to the pool's.")
    if recentred.at_home > 0.2 and recentred.doubt.any():
        say("Part of the pool is from the model's own domain, so the model changes less.")
    if alpha:
        say(f"Gave the pool's covariances a weight of {alpha:.2f}, shrunk by {shrinkage:.2f}.")
    elif speakers.trust:
        say("Kept the covariances, as the pool's differ from them by little more than chance.")
    if (domains := int(sample.domains.max()) + 1) > 1:
        say(f"Scores ignore the differences between the {domains} given domains.")
    for split in fit.channels:
        say(f"Found two channels ({_shares(split.share)}); scores ignore the difference.")
    for split in fit.doubtful:
        say(
            f"Found two groups ({_shares(split.share)} of the pool) that share no speaker, such as "
            "genders or channels. If they are channels, name them with --domains."
        )
    if adapted.is_calibrated:
        say("Calibrated the scores on held-out pseudo-speakers.")
    elif adapted.thresholds:
        say(
            "The pseudo-speakers may be look-alikes or recordings, so there are thresholds but the "
            "scores are not calibrated.",
            logging.WARNING,
        )
    else:
        say("The pool gives no calibration and no thresholds.", logging.WARNING)
    return {
        "method": "auto",
        "vectors": vectors,
        "recordings": recordings,
        "clusters": clusters,
        "gap": round(speakers.gap, 4),
        "mean_weight": round(recentred.weight, 4),
        "alpha": round(alpha, 4),
        "shrinkage": round(shrinkage, 4),
        "summary": lines,
    }


def _shares(share: float) -> str:
    return f"{max(share, 1 - share):.0%} and {min(share, 1 - share):.0%}"
