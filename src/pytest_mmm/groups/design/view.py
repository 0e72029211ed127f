"""The inputs' line."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pytest_mmm.findings import Finding
from pytest_mmm.groups.design.report import DesignReport
from pytest_mmm.text import number
from pytest_mmm.views import (
    View,
    figures_of,
)


def view(report: DesignReport, _: Sequence[Finding]) -> View:
    highest = "infinite" if math.isinf(report.max_vif) else number(report.max_vif)
    line = f"{len(report.variables)} screened ({report.screening}), max VIF {highest}"
    return View({"Inputs": line}, properties=figures_of(report, "max_vif", "condition_number"))
