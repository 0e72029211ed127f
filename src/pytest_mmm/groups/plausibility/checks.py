"""Checks that the answers make business sense."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.plausibility import report as plausibility
from pytest_mmm.groups.plausibility.attribution import BY_PERIOD, media_share, target_without_media
from pytest_mmm.groups.plausibility.carry_over import CARRY_OVER
from pytest_mmm.groups.plausibility.experiments import experiment
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.plausibility.sign import sign
from pytest_mmm.model.returns import priced_channels, why_no_roi
from pytest_mmm.text import number

PlausibilityContext = Context[PlausibilityLimits, plausibility.RoiReport]


def roi(context: PlausibilityContext) -> Iterator[Finding]:
    trace, rows = context.trace, context.report.channels
    priced, unpaid = priced_channels(trace), trace.layout.media.unpaid_channels()
    for row in rows:
        if row.channel in unpaid and row.channel not in priced:
            yield Finding(
                "skipped", "An organic channel has no spend, and so no ROI.", subject=row.channel
            )
            continue
        if error := why_no_roi(trace, row.channel):
            yield Finding("unavailable", error.cause, error.remedy, row.channel)
            continue
        low, high = context.limits_for(row.channel).roi_range
        nearest = low if row.roi - low < high - row.roi else high
        yield verdict(
            row.is_implausible,
            f"ROI is {number(row.roi, nearest)} (90% interval {number(row.roi_low)} to "
            f"{number(row.roi_high)}; limits {low:g} to {high:g}).",
            "Check the units of spend and target, and look for a missing control that moves with "
            "this channel. If the ROI is right, set this channel's roi_range.",
            row.roi,
            nearest,
            row.channel,
        )


CHECKS = (
    Check("plausibility.roi", roi, reads=("roi_range",)),
    Check(
        "plausibility.baseline",
        target_without_media,
        reads=("max_negative_baseline",),
        finds_gross_faults=True,
        mild_cases=(BY_PERIOD,),
    ),
    CARRY_OVER,
    Check("plausibility.media_share", media_share, optional=True, reads=("max_media_share",)),
    Check("plausibility.sign", sign, optional=True),
    Check(
        "plausibility.experiment",
        experiment,
        optional=True,
        subjects=lambda policy: [test.channel for test in policy.experiments],
    ),
)
