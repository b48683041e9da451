"""DET and Bayes-error plots. Labels are drawn as typed: `$` and `_` mean nothing in them."""

import logging
from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import expit, ndtr, ndtri

from daadapt.arrays import Bools, Floats, Ints
from daadapt.evaluation.detection import Roc, Tally
from daadapt.evaluation.report import Groupings
from daadapt.evaluation.settings import Cost
from daadapt.evaluation.weighting import MAIN, Partitions, tallies_of

log = logging.getLogger(__name__)

Curves = Sequence[tuple[str, Tally]]

MAX_CURVES = 10  # as many as there are colours
_DET_TICKS = np.array([0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80, 90])
_LOG_ODDS = np.linspace(-10, 5, 301)
_GREY = "0.55"


def curves_of(
    systems: Mapping[str, Floats], is_target: Bools, groupings: Groupings, partitions: Partitions
) -> Curves:
    """One curve for each named system, over all the trials and in each condition."""
    conditions = {
        f", {grouping} = {value}": rows
        for grouping, groups in groupings.items()
        for value, rows in groups.items()
        if 0 < is_target[rows].sum() < len(rows)
    }
    if (1 + len(conditions)) * len(systems) > MAX_CURVES:
        log.warning("too many conditions to tell apart in a plot; drawing the pooled trials only")
        conditions = {}
    subsets: dict[str, Ints | slice] = {"": slice(None), **conditions}
    curves = []
    for subset, rows in subsets.items():
        main = {MAIN: partitions[MAIN][rows]} if MAIN in partitions else {}
        for name, scores in systems.items():
            curves.append(
                (f"{name}{subset}", tallies_of(scores[rows], is_target[rows], main)[MAIN])
            )
    return curves


def det_plot(curves: Curves) -> Figure:
    """Miss against false-alarm rate on probit axes, with a dot at each EER."""
    axes = Figure(figsize=(6, 6), layout="constrained").subplots()
    eers = np.array([tally.roc.eer for _, tally in curves])
    low = np.clip(eers.min() / 20, 1e-5, 1e-3)
    limits = ndtri([low, 0.5 if eers.max() < 0.15 else 0.9])
    lines = []
    for (_, tally), eer in zip(curves, eers, strict=True):
        (line,) = axes.plot(*_probit_curve(tally.roc), linewidth=1.5)
        axes.plot(_probit(eer), _probit(eer), "o", color=line.get_color(), markersize=5)
        lines.append(line)
    axes.axline((0, 0), slope=1, color=_GREY, linewidth=0.8, linestyle=":")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS])
    axes.set(xlim=limits, ylim=limits, xlabel="False alarms (%)", ylabel="Misses (%)", aspect=1)
    labels = [f"{name} (EER {eer:.2%})" for (name, _), eer in zip(curves, eers, strict=True)]
    return _finished(axes, lines, labels)


def bayes_error_plot(curves: Curves) -> Figure:
    """Normalised cost against the prior's log odds: as the scores are, and at best."""
    axes = Figure(figsize=(7, 5), layout="constrained").subplots()
    priors = expit(_LOG_ODDS)
    lines = []
    for _, tally in curves:
        (line,) = axes.plot(_LOG_ODDS, [tally.act_dcf(Cost(prior)) for prior in priors])
        least = [tally.roc.min_dcf(prior) for prior in priors]
        axes.plot(_LOG_ODDS, least, "--", color=line.get_color(), linewidth=1)
        lines.append(line)
    axes.axhline(1, color=_GREY, linewidth=0.8, linestyle=":")
    axes.set(
        xlim=_LOG_ODDS[[0, -1]],
        ylim=(0, 1.25),
        xlabel="Log odds of the target prior",
        ylabel="Normalised DCF: actual (solid), minimum (dashed)",
    )
    return _finished(axes, lines, [name for name, _ in curves])


def rendered(figure: Figure, image_format: str) -> bytes:
    image = BytesIO()
    figure.savefig(image, format=image_format, dpi=150, bbox_inches="tight")
    return image.getvalue()


def _finished(axes: Axes, lines: Sequence[Line2D], labels: Sequence[str]) -> Figure:
    axes.grid(color="0.9")
    figure = axes.get_figure(root=True)
    assert figure is not None
    legend = figure.legend(lines, ["-"] * len(lines), loc="outside lower center", frameon=False)
    # Set afterwards, since matplotlib may drop a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    return figure


def _probit_curve(roc: Roc) -> tuple[Floats, Floats]:
    """The ROC at even steps on the plot, where the straight line that a tie makes is bent."""
    grid = ndtr(np.linspace(-5, 5, 2001))
    # p_miss - p_fa rises strictly along the curve, so it can index both.
    along = roc.p_miss - roc.p_fa
    steps = np.sort(np.r_[np.interp(grid, roc.p_miss, along), np.interp(-grid, -roc.p_fa, along)])
    return _probit(np.interp(steps, along, roc.p_fa)), _probit(np.interp(steps, along, roc.p_miss))


def _probit(rates: Floats | float) -> Floats:
    deviates: Floats = ndtri(np.clip(rates, 1e-9, 1 - 1e-9))
    return deviates
