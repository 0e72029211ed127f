"""The real channels beside their placebos, and what a confounder would do to each."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pytest_mmm.findings import Finding
from pytest_mmm.groups.refutation.report import SIGNIFICANT, ChannelRefutation, RefutationReport
from pytest_mmm.text import number, percent
from pytest_mmm.views import MAX_PLOTTED_ROWS, Columns, Doubt, Intervals, Section, View, figures_of

CAVEAT = (
    "Placebos, future spend and benchmarks can refute a model. Passing them proves no causation."
)
_GUIDE = (
    "How many standard errors each channel's effect is from zero, beside the range of 90% of its "
    "fakes: its own spend, shifted in time. Fakes should stay left of the line, and a real effect "
    "should stand clear of them."
)
_DOUBTS = {
    "refutation.placebo": Doubt(
        "The model finds effects for made-up channels too often, so it is surer than it should be.",
        "The modeller looks for a missing trend, season or event.",
    ),
    "refutation.future_spend": Doubt(
        "The budget seems to follow demand, so the model may mistake demand for its effect.",
        "An experiment, or adding whatever sets the budget to the model.",
    ),
    "refutation.benchmark": Doubt(
        "A cause that the model leaves out, comparable to one that it has, could erase the effect.",
        "An experiment, or ruling out such a cause.",
    ),
}
_TERMS = {
    "future spend": "How strongly next period's spend goes with what the model misses in this "
    "one, in standard errors.",
    "if confounded as much": "The ROI or effect that would be left, given a hidden confounder as "
    "strong as the strongest control.",
}


def _cells(row: ChannelRefutation) -> dict[str, str]:
    cells = {} if math.isnan(row.future_z) else {"future spend": f"{row.future_z:+.1f} sds"}
    if row.control is None:
        return cells
    is_erased = not row.strength_to_erase > 1
    return cells | {
        "strongest control": row.control,
        "if confounded as much": "erased" if is_erased else number(row.confounded_estimate),
    }


def _placebos(rows: Sequence[ChannelRefutation]) -> Intervals:
    shown = rows[:MAX_PLOTTED_ROWS]
    fakes = [[row.placebo_t_low, math.nan, row.placebo_t_high] for row in shown]
    return Intervals(
        "Real channels beside their placebos",
        "standard errors from zero",
        [row.channel for row in shown],
        {"placebos": fakes, "real": [[row.t_value] * 3 for row in shown]},
        marks={"significant": [SIGNIFICANT] * len(shown)},
    )


def view(report: RefutationReport, _: Sequence[Finding]) -> View:
    properties = figures_of(report, "placebo_share")
    for row in report.channels:
        properties |= figures_of(row, "future_z", "strength_to_erase", subject=row.channel)
    tried = [row for row in report.channels if not math.isnan(row.placebo_t_low)]
    share = f"{percent(report.placebo_share)} of {report.num_placebos} are significant at 5%"
    cells = {row.channel: own for row in report.channels if (own := _cells(row))}
    return View(
        lines={"Placebos": share} if report.num_placebos else {},
        caveat=CAVEAT,
        tables=(Columns("Refutation", cells, terms=_TERMS),),
        sections=(Section("Placebos", _GUIDE, (_placebos(tried),) if tried else ()),),
        properties=properties,
        topic="tests of cause and effect",
        doubts=_DOUBTS,
    )
