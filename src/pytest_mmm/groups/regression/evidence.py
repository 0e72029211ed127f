"""Checks that the comparison rests on all that the baseline had. Less could hide a move."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_mmm.baseline.overlap import ACCEPT
from pytest_mmm.findings import Finding
from pytest_mmm.groups.regression.comparison import (
    RegressionContext,
    comparable,
    current,
    gaps_in_spend,
)
from pytest_mmm.groups.regression.moves import ChannelChange
from pytest_mmm.model.returns import why_no_roi
from pytest_mmm.text import count, percent, sentence

MIN_SHARED_PERIODS = 0.5


def _lost_measure(context: RegressionContext, row: ChannelChange) -> Finding:
    message = f"The baseline has its {row.lost_measure}, and this fit doesn't"
    if why := why_no_roi(context.trace, row.channel):
        return Finding(
            "unavailable", f"{message}. {why.cause}", f"{why.remedy} {ACCEPT}", row.channel
        )
    return Finding("unavailable", f"{message}.", ACCEPT, row.channel)


def _unseen_changes(context: RegressionContext, row: ChannelChange) -> Iterator[Finding]:
    """Without ROI, a change in what was paid or sold needn't move anything that is compared."""
    changes = {"spend": row.spend_change}
    if row.measure != "contribution":
        changes["target"] = context.report.target_change
    limits = context.limits_for(row.channel)
    for case, change in changes.items():
        if change is not None and limits.moved(change):
            yield Finding(
                "unavailable",
                f"{'Its spend' if case == 'spend' else 'The target'} on the shared periods "
                f"differs from the baseline's by {percent(change, limits.tolerance, signed=True)}, "
                "and the fits have no ROI in common to show what that does.",
                f"Check the data and their units. {ACCEPT}",
                row.channel,
                change,
                limits.tolerance,
                case=case,
            )


def _shortfalls(context: RegressionContext) -> Iterator[Finding]:
    report, gaps = comparable(context), dict(gaps_in_spend(context.trace))
    shared, periods = report.shared_periods or 0, report.baseline_periods
    if shared < MIN_SHARED_PERIODS * periods:
        yield Finding(
            "unavailable",
            f"This fit shares {shared:,} of the baseline's {count(periods, 'period')}, which is "
            "under half.",
            f"Check that no data were dropped. {ACCEPT}",
            value=shared / periods,
            threshold=MIN_SHARED_PERIODS,
            case="periods",
        )
    if context.accepted.by_period.crps and not current(context).by_period.crps:
        message = "The baseline has predictions, and this fit has none that can be scored."
        remedy = f"{sentence(context.trace.layout.advice.predictive)} {ACCEPT}"
        yield Finding("unavailable", message, remedy, case="predictions")
    for row in report.channels:
        if gap := gaps.get(row.channel):
            yield Finding(
                "unavailable", f"{gap.cause} So it has no ROI to compare.", gap.remedy, row.channel
            )
        elif row.lost_measure:
            yield _lost_measure(context, row)
        elif row.measure != "ROI":
            yield from _unseen_changes(context, row)


def evidence(context: RegressionContext) -> Iterator[Finding]:
    message = "This fit has the evidence that the baseline had."
    yield from list(_shortfalls(context)) or [Finding("pass", message)]
