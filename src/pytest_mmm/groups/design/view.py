"""The inputs' line."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pytest_mmm.findings import Finding
from pytest_mmm.groups.design.report import DesignReport
from pytest_mmm.text import number
from pytest_mmm.views import Doubt, View, figures_of

# Inputs that restate only one another leave a channel's effect as well measured as its VIF says.
_DOUBTS = {
    "design.constant": Doubt(
        "An input hardly ever changed, so there is little to learn its effect from.",
        "Periods in which it varies, or an experiment.",
        cleared_by="design.constant",
    ),
    "design.vif": Doubt(
        "Some inputs rose and fell together, so the model can't tell well which earned what.",
        "Varying them separately, or an experiment.",
        cleared_by="design.vif",
    ),
    "design.rank": Doubt(
        "Some inputs are constant or restate others, so the data can't tell their effects apart.",
        "The modeller's review of those inputs.",
        cleared_by="design.vif",
    ),
    "design.rows": Doubt("There is little data for so many inputs.", "More periods or regions."),
    "design.copies": Doubt(
        "Some regions are copies of others, so there is less evidence than there seems to be.",
        "A fit to each region's own data.",
    ),
}


def view(report: DesignReport, _: Sequence[Finding]) -> View:
    highest = "infinite" if math.isinf(report.max_vif) else number(report.max_vif)
    line = f"{len(report.variables)} screened ({report.screening}), max VIF {highest}"
    return View(
        {"Inputs": line},
        properties=figures_of(report, "max_vif", "condition_number"),
        topic="the quality of the inputs",
        doubts=_DOUBTS,
    )
