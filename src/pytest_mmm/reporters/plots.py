"""The HTML report's pictures, as SVG. Each is small, so that they reflow on a phone."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib import dates as calendar
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from pytest_mmm.model.labels import comparable, is_dated
from pytest_mmm.reporters.digest import printable

Row = Mapping[str, Any]

BLUE, RED, GREY, SLATE, INK = "#2166ac", "#c62828", "#9aa3ad", "#59636e", "#1f2328"
CHAIN_COLOURS = (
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
        figure, out = Figure((WIDTH, height)), io.StringIO()
        axes = figure.add_axes(
            (left / WIDTH, 0.45 / height, 1 - (left + 0.2) / WIDTH, 1 - 0.75 / height)
        )
        axes.locator_params(nbins=4)
        draw(axes)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(
                loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1, borderpad=0
            )
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    return out.getvalue()


def _name(row: Row) -> str:
    text = printable(f"{row['channel']} ({row['geo']})" if row.get("geo") else row["channel"])
    return text if len(text) <= 18 else f"{text[:10]}…{text[-7:]}"


def _by_channel(rows: Sequence[Row], draw: Callable[[Axes], None]) -> str:
    names = [_name(row) for row in rows]

    def labelled(axes: Axes) -> None:
        draw(axes)
        axes.set_yticks(range(len(rows)), names)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0, pad=7)

    return svg(labelled, max(2.0, 0.9 + 0.3 * len(rows)), left=0.25 + 0.072 * max(map(len, names)))


def _floats(rows: Sequence[Row], key: str) -> Any:
    return np.array([row[key] for row in rows], float)


def prior_and_posterior(picture: Row) -> str:
    def draw(axes: Axes) -> None:
        for name, colour, alpha in (("prior", GREY, 0.4), ("posterior", BLUE, 0.7)):
            if part := picture[name]:
                bars = part["heights"], part["edges"]
                axes.stairs(*bars, fill=True, color=colour, alpha=alpha, label=name)
                # The prior's outline shows through a posterior that has stayed on top of it.
                axes.stairs(
                    *bars, color=SLATE if name == "prior" else colour, linewidth=0.8, zorder=3
                )
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
        axes.set_xlabel(printable(picture["effect"])[:60])

    return svg(draw, 1.8, left=0.2)


def robustness_values(rows: Sequence[Row], passed: Collection[str | None]) -> str:
    def draw(axes: Axes) -> None:
        places = np.arange(len(rows))
        colours = [BLUE if row["channel"] in passed else RED for row in rows]
        axes.barh(places, _floats(rows, "robustness_value"), 0.55, color=colours, alpha=0.75)
        own = np.nan_to_num(_floats(rows, "data_robustness_value"))
        judged = [row["prior_contraction"] is not None for row in rows]
        axes.plot(
            own[judged],
            places[judged],
            "o",
            color=INK,
            markersize=4,
            label="data alone",
            clip_on=False,
        )
        axes.vlines(
            _floats(rows, "fragile_threshold"),
            places - 0.5,
            places + 0.5,
            INK,
            "dashed",
            linewidth=1,
            label="limit",
        )
        axes.set(xlim=(0, 1), xlabel="robustness value")

    return _by_channel(rows, draw)


def sensitivity_contour(row: Row) -> str:
    """Cinelli and Hazlett's bias formula, as the share of the effect that would be left."""
    rv, limit = row["robustness_value"], row["fragile_threshold"]

    def draw(axes: Axes) -> None:
        grid = np.linspace(0, min(0.99, max(1.5 * rv, 2 * limit, 0.05)), 60)
        spend, target = np.meshgrid(grid, grid)
        left = 1 - np.sqrt(target * spend / (1 - spend) * row["dof"]) / abs(row["t_value"])
        lines = axes.contour(
            grid,
            grid,
            left,
            [-1, 0, 0.25, 0.5, 0.75],
            colors=[SLATE, RED, SLATE, SLATE, SLATE],
            linewidths=1,
        )
        axes.clabel(lines, fmt=lambda share: f"{share:.0%}", fontsize=8)
        axes.plot(rv, rv, "o", color=BLUE, label="robustness value")
        axes.plot(limit, limit, "D", color=INK, markersize=4, label="limit")
        axes.set(xlabel="confounder's share of spend's variance", ylabel="of the target's")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))

    return svg(draw, 2.8, left=0.72)


def chains(picture: Row) -> str:
    def draw(axes: Axes) -> None:
        for values, colour in zip(picture["chains"], CHAIN_COLOURS, strict=False):
            axes.plot(
                np.arange(len(values)) * picture["step"],
                values,
                color=colour,
                linewidth=0.5,
                alpha=0.7,
            )
        if picture["divergent_at"]:
            axes.plot(
                picture["divergent_at"],
                picture["divergent_values"],
                "o",
                color=RED,
                markersize=3.5,
                markeredgecolor="white",
                markeredgewidth=0.4,
                label="divergence",
            )
        axes.set_xlabel("draw")

    return svg(draw, 2.1, left=0.68)


def fitted(picture: Row) -> str:
    periods = comparable(pd.Index(picture["periods"]))
    x: Any = periods if is_dated(periods) else np.arange(len(periods))
    low, high, mean, observed = (
        np.array(picture[k], float) for k in ("low", "high", "mean", "observed")
    )

    def draw(axes: Axes) -> None:
        axes.fill_between(x, low, high, color=BLUE, alpha=0.25, linewidth=0, label="90% interval")
        axes.plot(x, mean, color=BLUE, linewidth=0.8, label="fitted")
        axes.plot(x, observed, "o", color=INK, markersize=1.8, label="observed")
        if np.nanmax(abs(observed), initial=0) >= 1e4:
            axes.yaxis.set_major_formatter(EngFormatter(sep=""))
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


def intervals(rows: Sequence[Row], series: Mapping[str, str], measure: str) -> str:
    """`series` maps each legend label to the key of a mean, whose ends are `_low` and `_high`."""

    def draw(axes: Axes) -> None:
        offsets = [0.0] if len(series) == 1 else [-0.17, 0.17]
        for (label, key), offset, colour in zip(
            series.items(), offsets, (GREY, BLUE)[-len(series) :], strict=True
        ):
            places = np.arange(len(rows)) + offset
            axes.hlines(
                places,
                _floats(rows, f"{key}_low"),
                _floats(rows, f"{key}_high"),
                colour,
                linewidth=2,
            )
            axes.plot(_floats(rows, key), places, "o", color=colour, markersize=5, label=label)
        axes.set_xlabel(printable(measure)[:60])

    return _by_channel(rows, draw)
