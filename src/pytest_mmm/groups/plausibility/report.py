"""Each channel's contribution and ROI, in the target's units."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Record
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.plausibility.without_media import media_exceed_target
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.returns import channel_return, roi_draws, why_no_roi
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.windows import WHOLE, Window
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.policy.tables import Policy

_UNKNOWN = np.array([[np.nan, np.nan]])


@dataclass(frozen=True)
class ChannelRoi(Record):
    channel: str
    spend: float
    contribution: float
    contribution_low: float
    contribution_high: float
    roi: float
    roi_sd: float
    roi_low: float
    roi_high: float
    is_implausible: bool
    is_calibrated: bool


@dataclass(frozen=True)
class RoiReport(Record):
    channels: tuple[ChannelRoi, ...]
    interval: float
    negative_baseline_probability: float | None


def _interval(draws: Array) -> list[float]:
    """The mean, and the ends of the interval."""
    with np.errstate(all="ignore"):
        return [float(draws.mean()), *np.quantile(draws, INTERVAL).tolist()]


def _row(trace: Trace, limits: PlausibilityLimits, channel: str, window: Window) -> ChannelRoi:
    paid, total, roi = math.nan, _UNKNOWN, _UNKNOWN
    with suppress(EvidenceError):
        total = contributions(trace).totals.get(channel, _UNKNOWN) if window == WHOLE else _UNKNOWN
        found = channel_return(trace, channel, window)
        paid, total = found.spend, found.brought
    with suppress(EvidenceError):
        roi = roi_draws(trace, channel, window)
    (brought, least, most), (mean, low, high) = _interval(total), _interval(roi)
    return ChannelRoi(
        channel,
        spend=paid,
        contribution=brought,
        contribution_low=least,
        contribution_high=most,
        roi=mean,
        roi_sd=float(roi.std(ddof=1)) if roi.size > 1 else 0.0,
        roi_low=low,
        roi_high=high,
        is_implausible=not math.isnan(mean) and limits.implausible(mean),
        is_calibrated=channel in _calibrated(trace),
    )


def _calibrated(trace: Trace) -> set[str]:
    with suppress(EvidenceError):  # plausibility.experiment says what is wrong with them.
        return {test.channel for test in trace.lift_tests}
    return set()


def measure(trace: Trace, policy: Policy, window: Window = WHOLE) -> RoiReport:
    """Raises the reason where there is no figure at all."""
    rows = tuple(_row(trace, policy.of(PlausibilityLimits, c), c, window) for c in trace.channels)
    if all(math.isnan(row.roi) and math.isnan(row.contribution) for row in rows):
        unpaid = trace.layout.media.unpaid_channels()
        for channel in sorted(trace.channels, key=unpaid.__contains__):
            if reason := why_no_roi(trace, channel, window):
                raise reason
    probability = None
    with suppress(EvidenceError):
        probability = media_exceed_target(trace)
    return RoiReport(rows, round(INTERVAL[1] - INTERVAL[0], 6), probability)
