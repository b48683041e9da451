"""Figures 2 to 5 of Garcia-Romero et al. 2014, each with the table of what it plots."""

from collections.abc import Sequence
from io import BytesIO
from statistics import fmean
from typing import Any

import numpy as np
import published
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from records import DEFAULT_ADAPT, GRID, TRUE_COUNT, Corpus, Point, best, where

from report.exhibits import FAILED, Exhibit, Row, cell
from report.tables import LINKAGES

# Okabe and Ito's colours, which readers with colour blindness can tell apart. The markers do that
# in print.
BLUE, ORANGE, GREEN, RED, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9"
LINKAGE_STYLES = dict(zip(LINKAGES, [(BLUE, "o"), (RED, "s")], strict=True))
DEFAULT_TITLE, DEFAULT_COLOUR = "daadapt adapt, no options", "#a8427f"
DEFAULT_CURVE = {DEFAULT_TITLE: (DEFAULT_ADAPT, "", DEFAULT_COLOUR, "*")}
COUNT_CURVES = {
    "calibration stop": ("score-averaging", "calibration", BLUE, "o"),
    "silhouette stop": ("score-averaging", "silhouette", GREEN, "D"),
} | DEFAULT_CURVE
EER_CURVES = {
    "supervised": ("supervised", "", RED, "s"),
    "unsupervised, calibration stop": ("score-averaging", "calibration", BLUE, "o"),
    "unsupervised, silhouette stop": ("score-averaging", "silhouette", GREEN, "D"),
    "oracle stop": ("score-averaging", TRUE_COUNT, SKY, "^"),
    "oracle stop, in-domain clustering": ("in-domain-clustering", TRUE_COUNT, ORANGE, "v"),
} | DEFAULT_CURVE
# Publishers refuse the Type 3 fonts that matplotlib would embed.
SETTINGS: Any = {"pdf.fonttype": 42, "font.size": 10, "legend.fontsize": 9, "lines.markersize": 4.5}
INCHES = (5.6, 4.2)
LEGENDS = {
    2: "Purity is the share of utterances from their cluster's main speaker, and fragmentation "
    "the mean number of clusters a speaker. The star is at daadapt's own number of clusters.",
    3: "The star is at daadapt's own number of clusters. Bars are 95% confidence intervals, for "
    "it and for each dashed curve's lowest point.",
    4: "A point is one random subset, and a line joins the means.",
    5: "The paper's systems are at the oracle alpha; daadapt starts from its own training. A point "
    "is the mean over random subsets, and its bar runs from their lowest EER to their highest.",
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
        with rc_context(SETTINGS):
            figure = Figure(figsize=INCHES, layout="constrained")
            rows = draw(figure, drawn)
            if corpus.simulated:
                figure.suptitle("SIMULATED data, not speech", fontsize="medium")
            figure.legend(loc="outside lower center", ncols=2, frameon=False, handlelength=3)
            images = _images(figure)
        note = f"{LEGENDS[number]} In the paper, on SRE data, {published.FINDINGS[number]}."
        name = f"garcia-romero-figure-{number}"
        exhibits.append(Exhibit(name, f"Figure {number}: {title}", note, rows, images))
    return exhibits


def _images(figure: Figure) -> dict[str, bytes]:
    png, pdf = BytesIO(), BytesIO()
    figure.savefig(png, format="png", dpi=200)
    figure.set_layout_engine("none")  # laying out is most of the time, and once is enough
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})  # a rerun is identical
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _cluster_quality(figure: Figure, points: Sequence[Point]) -> list[Row]:
    panels = dict(zip(("purity", "fragmentation"), figure.subplots(1, 2), strict=True))
    curves = {LINKAGES[system]: list(map(best, _by_count(points, system))) for system in LINKAGES}
    for name, axes in panels.items():
        for (title, cuts), (colour, marker) in zip(
            curves.items(), LINKAGE_STYLES.values(), strict=True
        ):
            values = _column(cuts, "clusters"), _column(cuts, name)
            axes.plot(*values, color=colour, marker=marker, label=title)
        _default_line(axes, points, name)
        _true_count_line(axes, points)
    for line in panels["fragmentation"].lines:
        line.set_label(None)  # the panels share a legend
    _label(panels["purity"], "Clusters", "Purity")
    _label(panels["fragmentation"], "Clusters", "Fragmentation")
    curves[DEFAULT_TITLE] = where(points, system=DEFAULT_ADAPT)
    return [
        {
            "system": title,
            "clusters": cell(point.clusters, "d"),
            "purity": cell(point.purity, ".4f"),
            "fragmentation": cell(point.fragmentation, ".3f"),
            "adjusted Rand": cell(point.adjusted_rand, ".4f"),
        }
        for title, cuts in curves.items()
        for point in cuts
    ]


def _eer_by_count(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    curves = {}
    for system, (colour, marker) in LINKAGE_STYLES.items():
        groups = _by_count(points, system)
        alone = [best(where(group, alpha=1.0) or group) for group in groups]
        tuned = [best(group) for group in groups]
        for choice, line, face, curve in (
            ("alpha 1", "-", colour, alone),
            ("oracle alpha", "--", "white", tuned),
        ):
            title = f"{LINKAGES[system]}, {choice}"
            curves[title] = curve
            values = _column(curve, "clusters"), _column(curve, "eer_percent")
            axes.plot(*values, line, color=colour, marker=marker, mfc=face, label=title)
        _interval_bar(axes, best(tuned), colour)
    curves[DEFAULT_TITLE] = where(points, system=DEFAULT_ADAPT)
    _default_line(axes, points, "eer_percent")
    _interval_bar(axes, curves[DEFAULT_TITLE][0], DEFAULT_COLOUR)
    _gap_lines(axes, points)
    _true_count_line(axes, points)
    _label(axes, "Clusters", "EER (%)")
    return [
        {
            "system": title,
            "clusters": cell(point.clusters, "d"),
            "alpha": cell(point.alpha),
            "EER %": cell(point.eer_percent, ".2f") or FAILED,
            "note": _note([point]),
        }
        for title, curve in curves.items()
        for point in curve
    ]


def _estimated_counts(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    rows = []
    for title, (system, rule, colour, marker) in COUNT_CURVES.items():
        sizes = _by_size(points, system, rule)
        draws = [point for size in sizes for point in size]
        style = _style(title, colour, marker, draws, "clusters")
        values = _column(draws, "speakers"), _column(draws, "clusters")
        axes.plot(*values, **style, linestyle="none", fillstyle="none")
        means = [_spread(size, "clusters")[0] for size in sizes]
        axes.plot([size[0].speakers for size in sizes], means, color=colour, linewidth=1)
        rows += [
            {
                "rule": rule or title,
                "speakers": str(point.speakers),
                "draw": str(point.draw or "whole set"),
                "estimate": cell(point.clusters, "d") or (FAILED if point.failure else "none"),
                "error": cell(point.clusters and point.clusters / point.speakers - 1, "+.0%"),
                "note": _note([point]) if point.clusters is None else "",
            }
            for point in draws
        ]
    truth = np.array(_distinct([point for point in points if point.speakers], "speakers"))
    axes.plot(truth, truth, "k--", linewidth=1, label="perfect stopping")
    axes.fill_between(truth, 0.8 * truth, 1.2 * truth, color="0.88", label="within 20%")
    axes.set_yscale("log")
    _label(axes, "Speakers", "Estimated speakers")
    return rows


def _eer_by_size(figure: Figure, points: Sequence[Point]) -> list[Row]:
    axes = figure.subplots()
    rows = []
    for title, (system, cut, colour, marker) in EER_CURVES.items():
        sizes = _by_size(points, system, cut)
        speakers = [draws[0].speakers for draws in sizes]
        spreads = [_spread(draws, "eer_percent") for draws in sizes]
        means, lows, highs = np.array(spreads, float).T
        style = _style(title, colour, marker, [p for draws in sizes for p in draws], "eer_percent")
        axes.plot(speakers, means, **style)
        axes.vlines(speakers, lows, highs, color=colour, linewidth=0.8)
        rows += [
            {
                "system": title if system == DEFAULT_ADAPT else f"{title}, oracle alpha",
                "speakers": str(draws[0].speakers),
                "draws averaged": f"{sum(not point.failure for point in draws)} of {len(draws)}",
                "mean EER %": cell(mean, ".2f") or FAILED,
                "lowest": cell(low, ".2f"),
                "highest": cell(high, ".2f"),
                "note": _note(draws),
            }
            for draws, (mean, low, high) in zip(sizes, spreads, strict=True)
        ]
    _gap_lines(axes, points)
    _label(axes, "In-domain speakers", "EER (%)")
    return rows


def _by_count(points: Sequence[Point], system: str) -> list[list[Point]]:
    grid = where(points, system=system, cut=GRID)
    return [where(grid, clusters=count) for count in _distinct(grid, "clusters")]


def _by_size(points: Sequence[Point], system: str, cut: str) -> list[list[Point]]:
    """For each number of speakers, the best point of each draw."""
    curve = where(points, system=system, cut=cut)
    sizes = [where(curve, speakers=size) for size in _distinct(curve, "speakers")]
    return [[best(where(size, draw=draw)) for draw in _distinct(size, "draw")] for size in sizes]


def _distinct(points: Sequence[Point], name: str) -> list[int]:
    return sorted({getattr(point, name) for point in points})


def _column(points: Sequence[Point], name: str) -> list[float]:
    values = (getattr(point, name) for point in points)
    return [float("nan") if value is None else value for value in values]


def _spread(points: Sequence[Point], name: str) -> tuple[Any, Any, Any]:
    """The mean, lowest and highest of the values that there are, or None for each."""
    values = [value for point in points if (value := getattr(point, name)) is not None]
    return (fmean(values), min(values), max(values)) if values else (None, None, None)


def _note(points: Sequence[Point]) -> str:
    return next((f"failed: {point.failure}" for point in points if point.failure), "")


def _style(
    title: str, colour: str, marker: str, points: Sequence[Point], name: str
) -> dict[str, Any]:
    """How to draw a curve. Its label says how many of its points have no value to draw."""
    if absent := sum(getattr(point, name) is None for point in points):
        title += f"\n(no result on {absent} of {len(points)} sets)"
    size = {"markersize": 9, "zorder": 3} if marker == "*" else {}
    return {"label": title, "color": colour, "marker": marker, **size}


def _default_line(axes: Axes, points: Sequence[Point], name: str) -> None:
    """daadapt's adaptation chooses its own count, so it is a level with one point on it."""
    default = where(points, system=DEFAULT_ADAPT)
    style = _style(DEFAULT_TITLE, DEFAULT_COLOUR, "*", default, name)
    axes.plot(_column(default, "clusters"), _column(default, name), **style)
    if (level := getattr(default[0], name)) is not None:
        axes.axhline(level, color=DEFAULT_COLOUR)


def _interval_bar(axes: Axes, point: Point, colour: str) -> None:
    if span := point.intervals.get("eer_percent"):
        count = point.clusters or point.speakers
        axes.plot([count, count], span, color=colour, marker="_", markersize=7, linewidth=0.8)


def _gap_lines(axes: Axes, points: Sequence[Point]) -> None:
    for system, line in (("out-of-domain", ":"), ("in-domain", "-.")):
        (eer,) = _column(where(points, system=system), "eer_percent")
        axes.axhline(eer, color="0.35", linestyle=line, linewidth=1.2, label=f"{system} PLDA")


def _true_count_line(axes: Axes, points: Sequence[Point]) -> None:
    speakers = max(point.speakers for point in points)
    axes.axvline(speakers, color="k", linewidth=0.8, label="true number of speakers")


def _label(axes: Axes, x: str, y: str) -> None:
    axes.set(xscale="log", xlabel=x, ylabel=y)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            is_narrow = axis is axes.xaxis and len(axes.figure.axes) > 1
            axis.set_major_locator(LogLocator(subs=(1, 3) if is_narrow else (1, 2, 5)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())
