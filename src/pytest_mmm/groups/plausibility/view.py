"""Each channel's ROI, as a column and as a picture."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pytest_mmm.findings import Finding
from pytest_mmm.groups.plausibility.report import ChannelRoi, RoiReport
from pytest_mmm.groups.plausibility.wording import (
    CURVE_TERMS,
    DOUBTS,
    FOOTNOTE,
    ON_THE_PRIOR,
    TERMS,
)
from pytest_mmm.text import listing, number, percent
from pytest_mmm.views import (
    CHANNELS,
    MAX_PLOTTED_ROWS,
    Columns,
    Intervals,
    Section,
    View,
    figures_of,
)

_PROPERTIES = ("roi", "marginal_roi", "spend_share", "break_even_probability")
_GUIDE = (
    "Posterior means, with 90% intervals. ROI is what all of a channel's spend brought. "
    "Marginal ROI is what a little more would bring, and so says where to move money."
)


def _cells(row: ChannelRoi) -> dict[str, str]:
    mark = ON_THE_PRIOR if row.marginal_roi_rests_on_prior else ""
    figures = {
        "spend": (row.spend_share, percent(row.spend_share)),
        "ROI (90%)": (
            row.roi,
            f"{number(row.roi)} ({number(row.roi_low)} to {number(row.roi_high)})",
        ),
        "marginal ROI": (row.marginal_roi, number(row.marginal_roi) + mark),
    }
    return {heading: text for heading, (value, text) in figures.items() if not math.isnan(value)}


def _curve_cells(row: ChannelRoi) -> dict[str, str]:
    cells = {}
    if not math.isnan(row.break_even_probability):
        cells["breaks even"] = _chance(row.break_even_probability)
    if not math.isnan(row.half_life):
        cells["half-life"] = _with_source(f"{row.half_life:.1f}", row.half_life_set_by)
    if not math.isnan(row.saturation):
        cells["saturation"] = _with_source(f"{round(100 * row.saturation)}%", row.saturation_set_by)
    return cells


def _with_source(figure: str, source: str) -> str:
    return figure if source == "unknown" else f"{figure} ({source})"


def _curves(report: RoiReport) -> Columns:
    cells = {row.channel: own for row in report.channels if (own := _curve_cells(row))}
    return Columns("Break-even and curves", cells, has_verdicts=False, terms=CURVE_TERMS)


def _chance(probability: float) -> str:
    """Draws can't show that anything is certain."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def _returns(rows: Sequence[ChannelRoi]) -> Intervals:
    shown = sorted(rows, key=lambda row: -np.nan_to_num(row.spend))[:MAX_PLOTTED_ROWS]
    series = {"ROI": [[row.roi_low, row.roi, row.roi_high] for row in shown]}
    if not all(math.isnan(row.marginal_roi) for row in shown):
        series["marginal ROI"] = [
            [row.marginal_roi_low, row.marginal_roi, row.marginal_roi_high] for row in shown
        ]
    return Intervals(
        f"{' and '.join(series)}, against break-even",
        "return on each unit of spend",
        [row.channel for row in shown],
        series,
        marks={"break-even": [row.break_even for row in shown]},
    )


def _notes(report: RoiReport) -> Iterator[str]:
    if calibrated := listing([row.channel for row in report.channels if row.is_calibrated]):
        yield f"Calibrated with lift tests: {calibrated}."
    if report.why_no_marginal_roi:
        yield f"Marginal ROI is skipped. {report.why_no_marginal_roi}"


def _main_columns(report: RoiReport) -> Columns:
    is_marked = any(row.marginal_roi_rests_on_prior for row in report.channels)
    cells = {row.channel: _cells(row) for row in report.channels}
    return Columns(CHANNELS, cells, terms=TERMS, footnote=FOOTNOTE if is_marked else "")


def view(report: RoiReport, _: Sequence[Finding]) -> View:
    known = [row for row in report.channels if not math.isnan(row.roi)]
    properties = figures_of(report, "negative_baseline_probability")
    for row in known:
        properties |= figures_of(row, *_PROPERTIES, subject=row.channel)
    paid = (row for row in report.channels if not math.isnan(row.spend_share))
    returns = (_returns(known),) if known else ()
    return View(
        notes=tuple(_notes(report)) if known else (),
        tables=(_main_columns(report), _curves(report)) if known else (_curves(report),),
        sections=(Section("Returns", _GUIDE, returns, is_key=True),),
        properties=properties,
        topic="business sense",
        spend_shares={row.channel: row.spend_share for row in paid},
        doubts=DOUBTS,
    )
