"""Each channel's contribution and ROI, in the target's units."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Record
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.model.contributions import WHOLE, contributions
from pytest_mmm.model.returns import roi_draws, spend, stated_roi
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import listing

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


@dataclass(frozen=True)
class RoiReport(Record):
    channels: tuple[ChannelRoi, ...]
    interval: float
    negative_baseline_probability: float | None


def _outcome_less_media(trace: Trace) -> Array:
    totals, layout = contributions(trace).totals[WHOLE], trace.layout
    if (media := layout.media.total_contribution()) is None:
        if lacking := [channel for channel in trace.channels if channel not in totals]:
            cause = f"The contribution of {listing(lacking)} is not known."
            raise EvidenceError(cause, "See plausibility.roi.")
        media = np.sum(list(totals.values()), axis=0)
    return np.asarray(layout.observations.outcome().values.sum() - media)


def media_exceed_target(trace: Trace) -> float:
    """The probability that media explain more than the whole target."""
    if (rest := trace.layout.media.outcome_without_media()) is None:
        rest = _outcome_less_media(trace)
    if not np.isfinite(rest).all():
        cause = "The target or the contributions are NaN or infinite in places."
        raise EvidenceError(cause, "Fill in the target, or see mcmc.draws.")
    return float(np.mean(rest < 0))


def _row(trace: Trace, policy: Policy, channel: str, total: Array) -> ChannelRoi:
    paid, roi = math.nan, _UNKNOWN
    with suppress(EvidenceError, KeyError):
        paid = float(spend(trace)[channel].sum(skipna=False))
    with suppress(EvidenceError):
        roi = roi_draws(trace, channel)
    with np.errstate(all="ignore"):
        total_ends, roi_ends = (np.quantile(draws, INTERVAL).tolist() for draws in (total, roi))
        mean = float(roi.mean())
        limits = policy.of(PlausibilityLimits, channel)
        implausible = not math.isnan(mean) and limits.implausible(mean)
        sd = float(roi.std(ddof=1) if roi.size > 1 else 0)
        return ChannelRoi(
            channel,
            paid,
            float(total.mean()),
            total_ends[0],
            total_ends[1],
            mean,
            sd,
            roi_ends[0],
            roi_ends[1],
            implausible,
        )


def measure(trace: Trace, policy: Policy) -> RoiReport:
    try:
        totals = contributions(trace).totals[WHOLE]
    except MissingEvidence:
        if not stated_roi(trace):
            raise
        totals = {}
    rows = tuple(_row(trace, policy, c, totals.get(c, _UNKNOWN)) for c in trace.channels)
    probability = None
    with suppress(EvidenceError):
        probability = media_exceed_target(trace)
    return RoiReport(rows, round(INTERVAL[1] - INTERVAL[0], 6), probability)
