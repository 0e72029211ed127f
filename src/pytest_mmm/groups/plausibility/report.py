"""Each channel's contribution and ROI, in the target's units."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Record
from pytest_mmm.model.contributions import WHOLE, Window, contributions, within
from pytest_mmm.model.labels import is_dated, label_text
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import listing, suggest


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


def spend(trace: Trace) -> pd.DataFrame:
    """Spend in exactly the periods of the contributions."""

    def matched() -> pd.DataFrame:
        periods, table = contributions(trace).means.index, trace.layout.media.spend()
        if is_dated(periods) and is_dated(table.index):
            if lacking := [label_text(period) for period in periods.difference(table.index)]:
                raise EvidenceError(
                    f"There is no spend for {listing(lacking, most=3)}.", "Add those rows."
                )
            return table.loc[periods]
        if len(table) != len(periods):
            cause = (
                f"There is spend for {len(table):,} periods, and contributions for "
                f"{len(periods):,}."
            )
            raise EvidenceError(cause, "Give the rows that the model was fitted to.")
        return table.set_axis(periods)

    return trace.memo.get("spend", matched)


def roi_draws(trace: Trace, channel: str, window: Window = WHOLE) -> Array:
    try:
        totals, paid = contributions(trace).totals[window], spend(trace)
    except MissingEvidence:
        stated = trace.memo.get("stated ROI", trace.layout.media.stated_roi)
        if window != WHOLE or channel not in stated:
            raise
        return stated[channel].draws
    if channel not in totals or channel not in paid:
        cause = f"There is no contribution and spend for {channel!r}."
        raise EvidenceError(cause, suggest(channel, paid.columns))
    inside = within(paid.index, window)
    if not inside.any():
        cause = "None of the fit's periods is dated within the lift test."
        raise EvidenceError(cause, "Correct its start and end, or leave them out.")
    total = paid[channel].to_numpy()[inside].sum()
    if not total > 0:
        raise EvidenceError(
            f"Its spend is {total:g}, so it has no ROI.", "Check the channel's spend."
        )
    if not np.isfinite(totals[channel]).all():
        raise EvidenceError("Its contribution is NaN or infinite in some draws.", "See mcmc.draws.")
    return np.asarray(totals[channel] / total)


def negative_baseline(trace: Trace) -> float:
    """The probability that media explain more than the whole target."""
    totals = contributions(trace).totals[WHOLE]
    media = trace.layout.media.total_contribution()
    rest = trace.layout.observations.outcome().values.sum() - (
        sum(totals.values()) if media is None else media
    )
    if not np.isfinite(rest).all():
        cause = "The target or the contributions are NaN or infinite in places."
        raise EvidenceError(cause, "Fill in the target, or see mcmc.draws.")
    return float(np.mean(rest < 0))


def _row(trace: Trace, policy: Policy, channel: str) -> ChannelRoi:
    paid, total, roi = math.nan, np.full(2, np.nan), np.full(2, np.nan)
    with suppress(EvidenceError, KeyError):
        total = contributions(trace).totals[WHOLE][channel]
        paid = float(spend(trace)[channel].sum(skipna=False))
    with suppress(EvidenceError):
        roi = roi_draws(trace, channel)
    with np.errstate(all="ignore"):
        total_ends, roi_ends = (np.quantile(draws, INTERVAL).tolist() for draws in (total, roi))
        mean = float(roi.mean())
        implausible = not math.isnan(mean) and policy.for_channel(
            policy.plausibility, channel
        ).implausible(mean)
        sd = float(roi.std(ddof=roi.size > 1))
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


def report(trace: Trace, policy: Policy) -> RoiReport:
    rows = tuple(_row(trace, policy, channel) for channel in trace.channels)
    if all(math.isnan(row.roi) and math.isnan(row.contribution) for row in rows):
        contributions(trace)  # Raises the reason, if there is one.
    probability = None
    with suppress(EvidenceError):
        probability = negative_baseline(trace)
    return RoiReport(rows, round(INTERVAL[1] - INTERVAL[0], 6), probability)
