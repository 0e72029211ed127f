"""Old against new, as a table and as pictures."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_mmm.findings import Finding
from pytest_mmm.groups.regression.moves import ChannelChange
from pytest_mmm.groups.regression.report import RegressionReport
from pytest_mmm.text import number, percent
from pytest_mmm.views import (
    IN_SDS,
    MAX_PLOTTED_ROWS,
    Columns,
    Doubt,
    Intervals,
    Section,
    View,
    figures_of,
)

_HEADINGS = ("old", "new", "change", "in sds", "noise", "width")
_TERMS = {
    "in sds": IN_SDS,
    "noise": "The change that chance alone could bring.",
    "width": "How much wider the figure's range has become.",
    "from new periods": "The part of the change that the added periods brought.",
}
_EXPLAIN = "The modeller explains the change, and the team accepts or rejects it."
_DOUBTS = {
    "regression.effect": Doubt(
        "The figure may have moved too far from the accepted model's.", _EXPLAIN
    ),
    "regression.uncertainty": Doubt(
        "The figure's range is wider than in the accepted model.", _EXPLAIN
    ),
    "regression.predictive": Doubt(
        "The model follows actual results less well than the accepted one.", _EXPLAIN
    ),
    "regression.budget": Doubt(
        "The budget that the accepted model advised looks worse under this one.", _EXPLAIN
    ),
}


def _cells(row: ChannelChange) -> dict[str, str]:
    ends = (number(row.old, digits=4), number(row.new, digits=4))
    moves = (
        percent(row.change, signed=True),
        number(row.change_in_sds, digits=2),
        f"±{percent(row.noise)}",
    )
    cells = dict(zip(_HEADINGS, (*ends, *moves, percent(row.widening, signed=True)), strict=True))
    if row.change_from_new_periods is not None:
        cells["from new periods"] = percent(row.change_from_new_periods, signed=True)
    return cells


def _before_and_after(rows: Sequence[ChannelChange], measure: str) -> Intervals:
    largest_first = sorted(rows, key=lambda row: -abs(row.change))[:MAX_PLOTTED_ROWS]
    series = {
        "baseline": [[row.old_low, row.old, row.old_high] for row in largest_first],
        "this fit": [[row.new_low, row.new, row.new_high] for row in largest_first],
    }
    names = [row.channel for row in largest_first]
    return Intervals(f"Before and after: {measure}", measure, names, series)


def view(report: RegressionReport, _: Sequence[Finding]) -> View:
    measures = list(dict.fromkeys(row.measure for row in report.channels if row.measure))
    cells = {row.channel: _cells(row) for row in report.channels}
    for kind, names in (("added", report.added_channels), ("removed", report.removed_channels)):
        cells |= {name: dict.fromkeys(_HEADINGS, "") | {"change": kind} for name in names}
    labels = {
        r.channel: f"{r.channel} ({r.measure})"
        for r in report.channels
        if r.measure in measures[1:]
    }
    figures = tuple(
        _before_and_after([row for row in report.channels if row.measure == measure], measure)
        for measure in measures
    )
    properties = figures_of(report, "old_crps", "new_crps")
    for row in report.channels:
        properties |= figures_of(row, "change", subject=row.channel)
    return View(
        notes=report.notes,
        tables=(
            Columns(
                "Against the baseline",
                cells,
                f": {measures[0]}" if measures else "",
                labels,
                terms=_TERMS,
            ),
        ),
        sections=(
            Section(
                "Against the baseline", "Posterior means, with 90% intervals.", figures, is_key=True
            ),
        ),
        properties=properties,
        topic="change since the accepted model",
        is_about_change=True,
        doubts=_DOUBTS,
    )
