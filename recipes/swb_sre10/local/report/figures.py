"""Figures 2 to 5 of Garcia-Romero et al. 2014, each with the table of what it plots."""

from collections.abc import Sequence
from statistics import fmean

import published
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from records import GRID, TRUE_COUNT, Corpus, Point

from daadapt.evaluation.plots import rendered
from report.exhibits import Exhibit, Row, best, cell, distinct, where
from report.tables import LINKAGES

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9"
LINKAGE_STYLES = dict(zip(LINKAGES, [(BLUE, "o"), (RED, "s")], strict=True))
SUBSET_CURVES = {
    "supervised": ("supervised", "", RED, "s"),
    "unsupervised, calibration stop": ("score-averaging", "calibration", BLUE, "o"),
    "unsupervised, silhouette stop": ("score-averaging", "silhouette", GREEN, "D"),
    "oracle stop": ("score-averaging", TRUE_COUNT, SKY, "^"),
    "oracle stop, in-domain clustering": ("in-domain-clustering", TRUE_COUNT, ORANGE, "v"),
}


def figures(points: Sequence[Point], corpus: Corpus) -> list[Exhibit]:
    whole = where(points, experiment="garcia-romero")
    by_size = [*where(points, experiment="subsets"), *whole]
    exhibits = []
    for number, title, draw, drawn in (
        (2, "purity and fragmentation", _cluster_quality, whole),
        (3, "EER against the number of clusters", _eer_by_count, whole),
        (4, "estimated against true number of speakers", _estimated_counts, by_size),
        (5, "EER against the size of the in-domain set", _eer_by_size, by_size),
    ):
        figure = Figure(figsize=(8, 5), layout="constrained")
        rows = draw(figure, drawn)
        source = "SIMULATED data, not speech" if corpus.simulated else corpus.source[-70:]
        figure.suptitle(f"{title[0].upper()}{title[1:]}\n{source}", parse_math=False, fontsize=11)
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        note = f"The paper, on SRE data: {published.FINDINGS[number]}.{_failures(rows)}"
        name, image = f"garcia-romero-figure-{number}", rendered(figure, "png")
        exhibits.append(Exhibit(name, f"Figure {number}: {title}", note, rows, image))
    return exhibits


def _cluster_quality(figure: Figure, points: Sequence[Point]) -> list[Row]:
    left, right = figure.subplots(1, 2)
    rows = []
    for system, (colour, marker) in LINKAGE_STYLES.items():
        cuts = [best(at_count) for at_count in _by_count(points, system)]
        counts, style = _column(cuts, "clusters"), {"color": colour, "marker": marker}
        left.plot(counts, _column(cuts, "purity"), label=LINKAGES[system], **style)
        right.plot(counts, _column(cuts, "fragmentation"), **style)
        rows += [
            {
                "system": LINKAGES[system],
                "clusters": cell(point.clusters, "d"),
                "purity": cell(point.purity, ".4f"),
                "fragmentation": cell(point.fragmentation, ".3f"),
                "adjusted Rand": cell(point.adjusted_rand, ".4f"),
            }
            for point in cuts
        ]
    _true_count_line(left, points, "true number of speakers")
    _true_count_line(right, points, None)
    _label(left, "Clusters", "Purity")
    _label(right, "Clusters", "Fragmentation (clusters a speaker)")
    return rows


def _eer_by_count(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    rows = []
    for system, (colour, marker) in LINKAGE_STYLES.items():
        groups = _by_count(points, system)
        alone = [best(where(group, alpha=1.0) or group) for group in groups]
        for choice, line, curve in (
            ("alpha 1", "-", alone),
            ("oracle alpha", "--", [best(group) for group in groups]),
        ):
            label = f"{LINKAGES[system]}, {choice}"
            values = _column(curve, "clusters"), _column(curve, "eer_percent")
            axes.plot(*values, line, color=colour, marker=marker, markersize=4, label=label)
            rows += [
                {
                    "system": label,
                    "clusters": cell(point.clusters, "d"),
                    "alpha": cell(point.alpha),
                    "EER %": cell(point.eer_percent, ".2f"),
                    "note": _note([point]),
                }
                for point in curve
            ]
    _gap_lines(axes, points)
    _true_count_line(axes, points, "true number of speakers")
    _label(axes, "Clusters", "EER (%)")
    return rows


def _estimated_counts(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    rows = []
    for rule, colour, marker in (("calibration", BLUE, "o"), ("silhouette", GREEN, "D")):
        draws = [p for size in _by_size(points, "score-averaging", rule) for p in size]
        values = _column(draws, "speakers"), _column(draws, "clusters")
        label = _with_failures(f"{rule} stop", [p.clusters is None for p in draws])
        axes.plot(*values, marker, color=colour, fillstyle="none", label=label)
        rows += [
            {
                "rule": rule,
                "speakers": str(point.speakers),
                "draw": str(point.draw or "whole set"),
                "estimate": cell(point.clusters, "d"),
                "error": cell(point.clusters and point.clusters / point.speakers - 1, "+.0%"),
                "note": _note([point]) if point.clusters is None else "",
            }
            for point in draws
        ]
    sizes = distinct(points, lambda point: point.speakers or None)
    axes.plot(sizes, sizes, "k--", linewidth=1, label="perfect stopping")
    low, high = ([share * size for size in sizes] for share in (0.8, 1.2))
    axes.fill_between(sizes, low, high, color="0.88", label="within 20%")
    axes.set_yscale("log")
    _label(axes, "Speakers", "Estimated speakers")
    return rows


def _eer_by_size(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    rows = []
    for title, (system, cut, colour, marker) in SUBSET_CURVES.items():
        sizes = _by_size(points, system, cut)
        eers = [[p.eer_percent for p in draws if p.eer_percent is not None] for draws in sizes]
        means = [fmean(values) if values else float("nan") for values in eers]
        label = _with_failures(title, [bool(p.failure) for draws in sizes for p in draws])
        axes.plot([d[0].speakers for d in sizes], means, color=colour, marker=marker, label=label)
        rows += [
            {
                "system": f"{title}, oracle alpha",
                "speakers": str(draws[0].speakers),
                "draws averaged": f"{len(values)} of {len(draws)}",
                "mean EER %": cell(mean if values else None, ".2f"),
                "lowest": cell(min(values, default=None), ".2f"),
                "highest": cell(max(values, default=None), ".2f"),
                "note": _note(draws),
            }
            for draws, values, mean in zip(sizes, eers, means, strict=True)
        ]
    _gap_lines(axes, points)
    _label(axes, "In-domain speakers", "Mean EER (%) at the oracle alpha")
    return rows


def _by_count(points: Sequence[Point], system: str) -> list[list[Point]]:
    grid = where(points, system=system, cut=GRID)
    return [where(grid, clusters=count) for count in distinct(grid, lambda point: point.clusters)]


def _by_size(points: Sequence[Point], system: str, cut: str) -> list[list[Point]]:
    """For each number of speakers, the best point of each draw."""
    curve = where(points, system=system, cut=cut)
    sizes = [where(curve, speakers=size) for size in distinct(curve, lambda point: point.speakers)]
    return [
        [best(where(size, draw=draw)) for draw in distinct(size, lambda point: point.draw)]
        for size in sizes
    ]


def _column(points: Sequence[Point], name: str) -> list[float]:
    values = (getattr(point, name) for point in points)
    return [float("nan") if value is None else value for value in values]


def _note(points: Sequence[Point]) -> str:
    return next((f"failed: {point.failure}" for point in points if point.failure), "")


def _failures(rows: Sequence[Row]) -> str:
    notes = [note for row in rows if (note := row.get("note"))]
    return f" Here some points are left out; the last of them {notes[-1]}." if notes else ""


def _with_failures(label: str, failed: Sequence[bool]) -> str:
    return f"{label} (failed on {sum(failed)} of {len(failed)} sets)" if any(failed) else label


def _gap_lines(axes: Axes, points: Sequence[Point]) -> None:
    for system, line in (("out-of-domain", ":"), ("in-domain", "-.")):
        (eer,) = _column(where(points, system=system), "eer_percent")
        axes.axhline(eer, color="0.35", linestyle=line, linewidth=1.2, label=f"{system} PLDA")


def _true_count_line(axes: Axes, points: Sequence[Point], label: str | None) -> None:
    axes.axvline(max(point.speakers for point in points), color="k", linewidth=1, label=label)


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xscale="log", xlabel=x, ylabel=y)
    axes.grid(color="0.92")
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())
