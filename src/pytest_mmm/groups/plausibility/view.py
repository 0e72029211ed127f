"""Each channel's ROI, as a column and as a picture."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pytest_mmm.findings import Finding
from pytest_mmm.groups.plausibility.report import RoiReport
from pytest_mmm.text import listing, number
from pytest_mmm.views import (
    MAX_PLOTTED_ROWS,
    Columns,
    Intervals,
    Section,
    View,
    figures_of,
)


def view(report: RoiReport, _: Sequence[Finding]) -> View:
    known = [row for row in report.channels if not math.isnan(row.roi)]
    properties = figures_of(report, "negative_baseline_probability")
    if not known:
        return View(properties=properties)
    cells: dict[str, dict[str, str]] = {row.channel: {} for row in report.channels}
    for row in known:
        ends = f"{number(row.roi_low)} to {number(row.roi_high)}"
        cells[row.channel]["ROI (90%)"] = f"{number(row.roi)} ({ends})"
        properties |= figures_of(row, "roi", subject=row.channel)
    shown = known[:MAX_PLOTTED_ROWS]
    series = {"this fit": [[row.roi_low, row.roi, row.roi_high] for row in shown]}
    figure = Intervals("ROI", "ROI", [row.channel for row in shown], series)
    calibrated = listing([row.channel for row in report.channels if row.is_calibrated])
    return View(
        notes=(f"Calibrated with lift tests: {calibrated}.",) if calibrated else (),
        tables=(Columns("Channels", cells),),
        sections=(Section("Returns", "Posterior means, with 90% intervals.", (figure,)),),
        properties=properties,
    )
