"""The HTML report's pictures, as SVG. Each is small, so that they reflow on a phone."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import dates as calendar
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from pytest_mmm.model.labels import comparable, is_dated
from pytest_mmm.reporters.digest import printable
from pytest_mmm.views import Band, Bars, Contours, Curve, Figure, Histograms, Intervals, Lines

BLUE, RED, GREY, SLATE, INK = "#2166ac", "#c62828", "#9aa3ad", "#59636e", "#1f2328"
LINE_COLOURS = (
    "#2166ac",
    "#e69f00",
    "#009e73",
    "#9467bd",
    "#56b4e9",
    "#8c564b",
    "#cc79a7",
    "#777777",
)
WIDTH = 4.2
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pytest-mmm",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 1.2,
    "legend.columnspacing": 1.0,
}


def svg(draw: Callable[[Axes], None], height: float, left: float = 0.55) -> str:
    """Margins are in inches and fixed, because automatic layout draws everything twice."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | STYLE):
        figure, out = Canvas((WIDTH, height)), io.StringIO()
        axes = figure.add_axes(
            (left / WIDTH, 0.45 / height, 1 - (left + 0.2) / WIDTH, 1 - 0.75 / height)
        )
        axes.locator_params(nbins=5)
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1, borderpad=0
            )
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()


def _amount(value: float, _: object) -> str:
    """As money is written: a billion is B, where engineers write G."""
    for size, mark in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{mark}"
    return f"{value:g}"


def _name(text: str) -> str:
    text = printable(text)
    return text if len(text) <= 18 else f"{text[:10]}…{text[-7:]}"


def _by_name(full_names: Sequence[str], draw: Callable[[Axes], None]) -> str:
    names = [_name(name) for name in full_names]

    def labelled(axes: Axes) -> None:
        draw(axes)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0, pad=7)

    return svg(labelled, max(2.0, 0.9 + 0.3 * len(names)), left=0.25 + 0.072 * max(map(len, names)))


def _histograms(figure: Histograms) -> str:
    def draw(axes: Axes) -> None:
        styles = ((GREY, 0.4, SLATE), (BLUE, 0.7, BLUE))[-len(figure.series) :]
        for (label, bars), (colour, alpha, outline) in zip(
            figure.series.items(), styles, strict=True
        ):
            axes.stairs(*bars, fill=True, color=colour, alpha=alpha, label=label)
            # The outline of the one behind shows through where both lie in the same place.
            axes.stairs(*bars, color=outline, linewidth=0.8, zorder=3)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.set_xlabel(printable(figure.axis)[:60])

    return svg(draw, 1.8, left=0.2)


def _bars(figure: Bars) -> str:
    def draw(axes: Axes) -> None:
        places = np.arange(len(figure.names))
        colours = [RED if is_alarming else BLUE for is_alarming in figure.alarming]
        axes.barh(places, figure.values, 0.55, color=colours, alpha=0.75)
        axes.plot(
            figure.dots, places, "o", color=INK, markersize=4, label=figure.dot_label, clip_on=False
        )
        ends = places - 0.5, places + 0.5
        axes.vlines(
            figure.limits, *ends, colors=INK, linestyles="dashed", linewidth=1, label="limit"
        )
        furthest = np.nanmax([*figure.values, *figure.limits, *figure.dots])
        axes.set(xlim=(0, min(1, 1.25 * furthest)), xlabel=figure.axis)

    return _by_name(figure.names, draw)


def _contours(figure: Contours) -> str:
    def draw(axes: Axes) -> None:
        colours = [RED if level == figure.alarming_level else SLATE for level in figure.levels]
        lines = axes.contour(
            figure.grid, figure.grid, figure.heights, figure.levels, colors=colours, linewidths=1
        )
        axes.clabel(lines, fmt=lambda share: f"{share:.0%}", fontsize=8)
        styles = itertools.cycle((("o", BLUE, 6), ("D", INK, 4)))
        for (label, at), (shape, colour, size) in zip(figure.points.items(), styles, strict=False):
            axes.plot(at, at, shape, color=colour, markersize=size, label=label)
        axes.set(xlabel=figure.axes[0], ylabel=figure.axes[1])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    return svg(draw, 2.8, left=0.72)


def _lines(figure: Lines) -> str:
    def draw(axes: Axes) -> None:
        for values, colour in zip(figure.lines, LINE_COLOURS, strict=False):
            at = np.arange(len(values)) * figure.step
            axes.plot(at, values, color=colour, linewidth=0.5, alpha=0.7)
        if figure.marks[0]:
            axes.plot(
                *figure.marks,
                "o",
                color=RED,
                markersize=3.5,
                markeredgecolor="white",
                markeredgewidth=0.4,
                label=figure.mark_label,
            )
        axes.set_xlabel(figure.axis)

    return svg(draw, 2.1, left=0.68)


def _band(figure: Band) -> str:
    periods = comparable(pd.Index(figure.periods))
    x: Any = periods if is_dated(periods) else np.arange(len(periods))
    line_label, band_label, dot_label = figure.labels

    def draw(axes: Axes) -> None:
        axes.fill_between(x, *figure.band, color=BLUE, alpha=0.25, linewidth=0, label=band_label)
        axes.plot(x, figure.line, color=BLUE, linewidth=0.8, label=line_label)
        axes.plot(x, figure.dots, "o", color=INK, markersize=1.8, label=dot_label)
        if np.nanmax(np.abs(figure.dots), initial=0) >= 1e4:
            axes.yaxis.set_major_formatter(FuncFormatter(_amount))
        if is_dated(periods):
            locator = calendar.AutoDateLocator(minticks=3, maxticks=6)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(
                calendar.ConciseDateFormatter(locator, show_offset=False)
            )
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
            axes.set_xlabel("period")

    return svg(draw, 2.6)


def _intervals(figure: Intervals) -> str:
    def draw(axes: Axes) -> None:
        styles = [(0.0, BLUE)] if len(figure.series) == 1 else [(-0.17, GREY), (0.17, BLUE)]
        for (label, rows), (offset, colour) in zip(figure.series.items(), styles, strict=True):
            places, (low, middle, high) = np.arange(len(rows)) + offset, np.transpose(rows)
            axes.hlines(places, low, high, colour, linewidth=2)
            axes.plot(middle, places, "o", color=colour, markersize=5, label=label)
        for label, values in figure.marks.items():
            at = np.arange(len(values))
            axes.vlines(values, at - 0.5, at + 0.5, INK, "dashed", label=label, linewidth=1)
        axes.set_xlabel(printable(figure.axis)[:60])
        if max(map(abs, axes.get_xlim())) >= 1e4:
            axes.xaxis.set_major_formatter(FuncFormatter(_amount))

    return _by_name(figure.names, draw)


def _curve(figure: Curve) -> str:
    def draw(axes: Axes) -> None:
        axes.fill_between(figure.x, *figure.band, color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(figure.x, figure.line, color=BLUE, linewidth=1.4)
        axes.plot(*figure.point, "o", color=INK, markersize=5, label=figure.point_label)
        axes.set(xlabel=figure.axes[0], ylabel=figure.axes[1], xlim=(0, figure.x[-1]))
        for axis, values in ((axes.xaxis, figure.x), (axes.yaxis, figure.band)):
            if np.max(np.abs(values)) >= 1e4:
                axis.set_major_formatter(FuncFormatter(_amount))

    return svg(draw, 2.2, left=0.72)


_DRAWERS: dict[type, Callable[[Any], str]] = {
    Band: _band,
    Bars: _bars,
    Contours: _contours,
    Curve: _curve,
    Histograms: _histograms,
    Intervals: _intervals,
    Lines: _lines,
}


def draw(figure: Figure) -> str:
    return _DRAWERS[type(figure)](figure)
