"""Error rates, calibration and pseudo-labels, on each task's pool as it is."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from daadapt import Backend
from daadapt.adapt.result import Adaptation
from daadapt.backend.preprocessing import LengthNormalise, Subtract, apply_chain
from daadapt.calibration.logistic import fit_logistic
from daadapt.evaluation.clustering import adjusted_rand, purity
from daadapt.evaluation.detection import Roc, SortedScores
from daadapt.evaluation.settings import Cost
from daadapt.plda.training import train_kaldi_plda
from recipes.benchmark.scenarios import STARTS, Task

PRIOR = 0.01
Cells = Iterator[tuple[str, str]]  # a heading, and the task's figures under it


@cache
def default(task: Task, start: str) -> Adaptation:
    return task.start(start).adaptation(task.in_domain.vectors)


def as_norm(task: Task) -> Roc:
    pool = task.in_domain.vectors
    return task.roc(Backend.cosine().adapt(pool, "mean"), cohort=pool, cohort_top=300)


def best_of_kaldi(task: Task) -> Roc:
    """Kaldi's estimate, centred and length-normalised as its recipes do, and its adaptation."""
    training, pool = task.out_domain, task.in_domain.vectors
    normalise = LengthNormalise(pool.shape[1] ** 0.5)
    own, new = (Subtract(vectors.mean(axis=0)) for vectors in (training.vectors, pool))
    model = train_kaldi_plda(apply_chain((own, normalise), training.vectors), training.labels)
    plain = Backend(replace(model, chain=(new, normalise)))
    as_in_sre16 = plain.adapt(pool, within_covar_scale=0.75, between_covar_scale=0.25)
    backends = plain, plain.adapt(pool, "aplda"), as_in_sre16
    return min(map(task.roc, backends), key=lambda roc: roc.eer)


def headline(task: Task) -> Cells:
    trained, pool = Backend(task.model), task.in_domain
    rocs = {
        "cosine, AS-norm": as_norm(task),
        "Kaldi's best": best_of_kaldi(task),
        "unadapted": task.roc(trained),
        **{f"from {start}": task.roc(Backend(default(task, start).model)) for start in STARTS},
        "true labels": task.roc(trained.adapt(pool.vectors, labels=pool.labels)),
    }
    for name, roc in rocs.items():
        yield name, f"{100 * roc.eer:.2f}/{roc.min_dcf(PRIOR):.3f}"


def methods(task: Task) -> Cells:
    for method in "mean", "aplda", "coral", "coral+", "fda", "interpolate":
        adapted = Backend(task.model).adapt(task.in_domain.vectors, method)
        yield f"`{method}`", f"{100 * task.roc(adapted).eer:.2f}"


def calibration(task: Task, start: str) -> Cells:
    backend, vectors = Backend(default(task, start).model), task.evaluation.vectors
    enrol, test, is_target = task.evaluation.all_pairs()
    scores = backend.score(vectors, vectors)[enrol, test]
    ours = SortedScores.split(scores, is_target).tally()
    best = SortedScores.split(fit_logistic(scores, is_target)(scores), is_target).tally()
    yield "Cllr/best", f"{ours.cllr:.3f}/{best.cllr:.3f}"
    yield "actDCF/minDCF", f"{ours.act_dcf(Cost(PRIOR)):.3f}/{ours.roc.min_dcf(PRIOR):.3f}"
    thresholds = [backend.thresholds.get(rate) for rate in (0.01, 0.001)]
    passed = [
        "none" if at is None else f"{100 * ours.error_rates_at(at)[1]:.2f}" for at in thresholds
    ]
    yield "% passed", "/".join(passed)


def calibrations(task: Task) -> Cells:
    for start in STARTS:
        yield from ((f"{start}: {name}", cell) for name, cell in calibration(task, start))


def labels(task: Task) -> Cells:
    truth = task.in_domain.labels
    for start in STARTS:
        found = default(task, start)
        assert found.labels is not None
        assert found.confidence is not None
        surest = np.argsort(found.confidence, kind="stable")[len(truth) // 5 :]
        of_all, of_surest = purity(found.labels, truth), purity(found.labels[surest], truth[surest])
        yield f"{start}: adjusted Rand", f"{adjusted_rand(found.labels, truth):.3f}"
        yield f"{start}: confidence", f"{found.confidence.mean():.2f}"
        yield f"{start}: purity", f"{of_all:.3f}/{of_surest:.3f}"
