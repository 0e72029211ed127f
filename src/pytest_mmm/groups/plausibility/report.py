"""Each channel's contribution and ROI, in the target's units."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.findings import Record
from pytest_mmm.groups.plausibility.curves import curve_figures
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.plausibility.without_media import media_exceed_target
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.margins import marginal_roi_draws
from pytest_mmm.model.returns import channel_return, roi_draws, why_no_roi
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.windows import WHOLE, Window
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.curve_figures import SetBy
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.numerics.quantiles import quantiles
from pytest_mmm.policy.tables import Policy
from pytest_mmm.workers import with_progress

_UNKNOWN = np.array([[np.nan, np.nan]])


@dataclass(frozen=True)
class ChannelRoi(Record):
    channel: str
    spend: float
    spend_share: float
    contribution: float
    contribution_low: float
    contribution_high: float
    roi: float
    roi_sd: float
    roi_low: float
    roi_high: float
    marginal_roi: float
    marginal_roi_low: float
    marginal_roi_high: float
    marginal_roi_rests_on_prior: bool
    break_even: float
    break_even_probability: float
    half_life: float
    half_life_low: float
    half_life_high: float
    half_life_set_by: SetBy
    saturation: float
    saturation_low: float
    saturation_high: float
    saturation_set_by: SetBy
    is_implausible: bool
    is_calibrated: bool


@dataclass(frozen=True)
class RoiReport(Record):
    """Each channel's spend, contribution and ROI, with intervals."""

    channels: tuple[ChannelRoi, ...]
    interval: float
    negative_baseline_probability: float | None
    why_no_marginal_roi: str | None


def _interval(draws: Array) -> list[float]:
    """The mean, and the ends of the interval."""
    with np.errstate(all="ignore"):
        return [float(draws.mean()), *quantiles(draws, INTERVAL)]


def _row(trace: Trace, limits: PlausibilityLimits, channel: str, window: Window) -> ChannelRoi:
    paid, total, roi = math.nan, _UNKNOWN, _UNKNOWN
    with suppress(EvidenceError):
        total = contributions(trace).totals.get(channel, _UNKNOWN) if window == WHOLE else _UNKNOWN
        found = channel_return(trace, channel, window)
        paid, total = found.spend, found.brought
    with suppress(EvidenceError):
        roi = roi_draws(trace, channel, window)
    margin = _UNKNOWN
    with suppress(EvidenceError):
        margin = marginal_roi_draws(trace, channel, window)
    marginal, marginal_low, marginal_high = _interval(margin)
    (brought, least, most), (mean, low, high) = _interval(total), _interval(roi)
    curves = curve_figures(trace, channel)
    half_life, saturation = curves.half_life, curves.saturation
    return ChannelRoi(
        channel,
        spend=paid,
        spend_share=math.nan,
        contribution=brought,
        contribution_low=least,
        contribution_high=most,
        roi=mean,
        roi_sd=float(roi.std(ddof=1)) if roi.size > 1 else 0.0,
        roi_low=low,
        roi_high=high,
        marginal_roi=marginal,
        marginal_roi_low=marginal_low,
        marginal_roi_high=marginal_high,
        marginal_roi_rests_on_prior=saturation.set_by == "prior" and not math.isnan(marginal),
        break_even=limits.break_even,
        break_even_probability=math.nan
        if roi is _UNKNOWN
        else float(np.mean(roi > limits.break_even)),
        half_life=half_life.median,
        half_life_low=half_life.low,
        half_life_high=half_life.high,
        half_life_set_by=half_life.set_by,
        saturation=saturation.median,
        saturation_low=saturation.low,
        saturation_high=saturation.high,
        saturation_set_by=saturation.set_by,
        is_implausible=not math.isnan(mean) and limits.implausible(mean),
        is_calibrated=channel in _calibrated(trace),
    )


def _calibrated(trace: Trace) -> set[str]:
    with suppress(EvidenceError):  # plausibility.experiment says what is wrong with them.
        return {test.channel for test in trace.lift_tests}
    return set()


def _with_spend_shares(rows: tuple[ChannelRoi, ...], unpaid: set[str]) -> tuple[ChannelRoi, ...]:
    """They are unknown unless every paid channel's spend is known."""
    whole = sum(r.spend for r in rows if not (r.channel in unpaid and math.isnan(r.spend)))
    return tuple(replace(r, spend_share=r.spend / whole) for r in rows) if whole > 0 else rows


def _why_no_margins(trace: Trace, rows: tuple[ChannelRoi, ...], window: Window) -> str | None:
    for row in (row for row in rows if math.isnan(row.marginal_roi) and not math.isnan(row.roi)):
        try:
            marginal_roi_draws(trace, row.channel, window)
        except EvidenceError as reason:
            return reason.cause
    return None


def measure(trace: Trace, policy: Policy, window: Window = WHOLE) -> RoiReport:
    """Raises the reason where there is no figure at all."""
    rows = tuple(
        _row(trace, policy.of(PlausibilityLimits, channel), channel, window)
        for channel in with_progress("returns", trace.channels)
    )
    unpaid = trace.layout.media.unpaid_channels()
    rows = _with_spend_shares(rows, unpaid)
    if all(math.isnan(row.roi) and math.isnan(row.contribution) for row in rows):
        for channel in sorted(trace.channels, key=unpaid.__contains__):
            if reason := why_no_roi(trace, channel, window):
                raise reason
    probability = None
    with suppress(EvidenceError):
        probability = media_exceed_target(trace)
    return RoiReport(
        rows, round(INTERVAL[1] - INTERVAL[0], 6), probability, _why_no_margins(trace, rows, window)
    )
