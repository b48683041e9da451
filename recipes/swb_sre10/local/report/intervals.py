"""Gathers the sweeps' points, and adds confidence intervals to those that the tables show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import numpy as np
from records import FIXED_ALPHA, GRID, TRUE_COUNT, Point, best, read_points, where, write_points
from sweep.options import PATH
from sweep.testbed import Evaluation, Testbed, metrics_of

from daadapt import Backend
from daadapt.arrays import Floats
from daadapt.backend.model import Plda
from daadapt.cli.verb import Verb
from daadapt.errors import DaadaptError
from daadapt.evaluation.bootstrap import Bootstrap, corrected
from daadapt.evaluation.settings import Resampling
from daadapt.evaluation.weighting import MAIN, Tallies, tallies_of
from daadapt.io.dendrograms import read_dendrogram
from daadapt.io.trial_groups import trial_speakers

Setting = tuple[str, str, int | None, float | None]
Intervals = dict[str, list[float]]


@click.command(cls=Verb)
@click.argument("exp", type=PATH)
@click.argument("gathered", type=PATH)
@click.argument("results", nargs=-1, required=True, type=PATH)
@click.option("--dey-data", type=PATH, required=True, help="The second paper's prepared folder.")
@click.option("--resamples", type=click.IntRange(100), default=Resampling.draws)
def main(
    exp: Path, gathered: Path, results: tuple[Path, ...], dey_data: Path, resamples: int
) -> None:
    """Write the points of all RESULTS to GATHERED. The papers' models are in folders of EXP."""
    _require_current(results, exp / "prepared")
    points = sorted(
        (point for path in results for point in read_points(path)),
        key=lambda p: (p.experiment, p.system, p.cut, p.speakers, p.draw, p.clusters, p.alpha),
    )
    found: dict[Setting, Intervals] = {}
    for paper, data in (("garcia-romero", exp / "prepared" / "all"), ("dey", dey_data)):
        testbed = Testbed(data, Backend.load(exp / paper / "out-of-domain.h5").model)
        scores_of = _scorer(testbed, exp / paper)
        # The unadapted model comes first, as the baseline of the others.
        shown = where(points, experiment=paper, system="out-of-domain")
        shown += _in_tables(where(points, experiment=paper))
        settings = {_setting(point): point for point in shown if point.eer_percent is not None}
        systems = [scores_of(point) for point in settings.values()]
        found.update(zip(settings, _intervals(systems, testbed.evaluation, resamples), strict=True))
    write_points(gathered, (replace(p, intervals=found.get(_setting(p), {})) for p in points))


def _require_current(results: Sequence[Path], prepared: Path) -> None:
    """--stage can skip the sweeps, and their results must not appear under other data's name."""
    inputs = (prepared / name / "vectors.ark" for name in ("out_domain", "all"))
    newest = max(path.stat().st_mtime_ns for path in inputs)
    for path in results:
        if not path.is_file() or path.stat().st_mtime_ns < newest:
            raise DaadaptError(
                f"{path} is missing or older than the data; run the earlier stages, at this --nj"
            )


def _setting(point: Point) -> Setting:
    return point.experiment, point.system, point.clusters, point.alpha


def _in_tables(points: Sequence[Point]) -> Iterator[Point]:
    """Each kind of cut at its best, and each stopping rule at the fixed alpha."""
    for system, cut in dict.fromkeys((point.system, point.cut) for point in points):
        at_cut = where(points, system=system, cut=cut)
        yield best(at_cut)
        if cut not in (GRID, TRUE_COUNT, ""):
            yield from where(at_cut, alpha=FIXED_ALPHA)


def _scorer(testbed: Testbed, folder: Path) -> Callable[[Point], Floats]:
    """Makes a point's scores again. The sweeps keep none, since all would take gigabytes."""

    @cache
    def fitted(system: str, clusters: int) -> Plda:
        if system == "supervised":
            return testbed.fitted(testbed.true_labels)
        saved = read_dendrogram(folder / f"{system}.dendrogram")
        return testbed.fitted(saved.dendrogram.cut(clusters))

    def scores_of(point: Point) -> Floats:
        if point.alpha is None:
            return testbed.evaluation.scores(Backend.load(folder / f"{point.system}.h5").model)
        return testbed.scores(fitted(point.system, point.clusters), point.alpha)

    return scores_of


def _intervals(systems: list[Floats], evaluation: Evaluation, resamples: int) -> list[Intervals]:
    """As `daadapt evaluate --bootstrap` gives them, with the first system as its --compare."""
    is_target = evaluation.is_target
    bootstrap = Bootstrap(*trial_speakers(evaluation.trials, is_target, "trials", None), resamples)
    speakers = bootstrap.target_speakers(is_target)
    if speakers < Resampling.min_speakers:
        return [{} for _ in systems]

    def measure(tallies: Tallies) -> list[float]:
        return list(metrics_of(tallies[MAIN].roc).values())

    def with_eer_change(values: Floats) -> Floats:
        eers = values[..., :1]
        return np.concatenate([values, eers - eers[..., :1, :]], axis=-1)

    tallies = [tallies_of(scores, is_target, {}) for scores in systems]
    values = with_eer_change(np.array([measure(one) for one in tallies]))
    draws = with_eer_change(bootstrap.replicate(systems, is_target, measure, {}))
    draws = corrected(draws, values, speakers, Resampling.confidence)
    tail = (1 - Resampling.confidence) / 2
    low, high = np.quantile(draws, [tail, 1 - tail], axis=0, method="weibull")
    low = np.minimum(low, values).clip(min=[0, 0, 0, -100])
    high = np.maximum(high, values).clip(max=[100, 1, 1, 100])
    names = [*metrics_of(tallies[0][MAIN].roc), "eer_change"]
    return [dict(zip(names, spans, strict=True)) for spans in np.stack([low, high], -1).tolist()]


if __name__ == "__main__":
    main()
