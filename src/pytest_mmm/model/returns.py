"""ROI: what each channel brought, over what it cost."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, Irreproducible, MissingEvidence
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.media import over_periods
from pytest_mmm.model.response import NoResponseModel
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import DECLARE, Effect
from pytest_mmm.model.windows import WHOLE, Window, brought, within
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing


def spend(trace: Trace) -> pd.DataFrame:
    """Spend in exactly the periods of the contributions."""

    def matched() -> pd.DataFrame:
        periods = contributions(trace).means.index
        return over_periods(trace.layout.media.spend(), periods)

    return trace.memo.get("spend", matched)


def stated_roi(trace: Trace) -> dict[str, Effect]:
    stated = trace.memo.get("stated ROI", trace.layout.media.stated_roi)
    return {name: roi for name, roi in stated.items() if name not in trace.policy.model.organic}


def priced_channels(trace: Trace) -> list[str]:
    """Those with spend or a stated ROI. Raises where the fit has neither at all."""
    try:
        return list(spend(trace).columns)
    except (MissingEvidence, Irreproducible):
        if not stated_roi(trace):
            raise
        return list(stated_roi(trace))


def require_finite(paid: pd.Series[float]) -> None:
    if gaps := [label_text(period) for period in paid.index[~np.isfinite(paid.to_numpy(float))]]:
        cause = f"The spend of {paid.name} is NaN or infinite in {listing(gaps, most=3)}."
        raise EvidenceError(cause, "Fill it in, with 0 where nothing was spent.")


@dataclass(frozen=True)
class Return:
    """What a channel cost and, as (chain, draw), what that brought."""

    spend: float
    brought: Array


def channel_return(trace: Trace, channel: str, window: Window = WHOLE) -> Return:
    totals, paid = contributions(trace).totals, spend(trace)
    if channel in trace.channels and channel not in totals:
        with suppress(NoResponseModel):
            if channel in trace.layout.response.channels:
                trace.layout.response.require_channel(channel)
    if channel not in totals or channel not in paid:
        cause = f"There is no {'spend' if channel in totals else 'contribution'} for {channel!r}."
        raise EvidenceError(cause, "Check the channels in the trace, the table and the policy.")
    inside = within(paid.index, window)
    if not inside.any():
        cause = "None of the fit's periods is dated between that start and end."
        raise EvidenceError(cause, "Correct them, or leave them out.")
    require_finite(paid[channel][inside])
    cost = float(paid[channel].to_numpy()[inside].sum())
    if inside.all():
        return Return(cost, totals[channel])
    compute = partial(brought, trace, channel, paid[channel], window)
    return Return(cost, trace.memo.get(("brought", channel, window), compute))


def roi_draws(trace: Trace, channel: str, window: Window = WHOLE) -> Array:
    """Where the contribution can't be had, ROI that the model has as a parameter stands."""
    if window == WHOLE and channel in stated_roi(trace) and not _has_contribution(trace, channel):
        return stated_roi(trace)[channel].draws
    found = channel_return(trace, channel, window)
    if not found.spend > 0:
        remedy = f"Check its spend. If it costs nothing, list it as organic {DECLARE}."
        raise EvidenceError(f"Its spend is {found.spend:g}, so it has no ROI.", remedy)
    if not np.isfinite(found.brought).all():
        raise EvidenceError("Its contribution is NaN or infinite in some draws.", "See mcmc.draws.")
    return np.asarray(found.brought / found.spend)


def _has_contribution(trace: Trace, channel: str) -> bool:
    try:
        return channel in contributions(trace).totals
    except (MissingEvidence, Irreproducible):
        return False


def why_no_roi(trace: Trace, channel: str, window: Window = WHOLE) -> EvidenceError | None:
    found = trace.memo.attempt(("ROI", channel, window), lambda: roi_draws(trace, channel, window))
    if isinstance(found, Exception) and not isinstance(found, EvidenceError):
        raise found
    return found if isinstance(found, EvidenceError) else None


def spend_shares(trace: Trace) -> dict[str, float]:
    """Each paid channel's share of all spend. Empty where any channel's isn't known."""

    def shares() -> dict[str, float]:
        try:
            totals = trace.layout.media.spend().sum(skipna=False)
        except EvidenceError:
            return {}
        whole = float(totals.sum(skipna=False))
        return (
            {str(c): float(own) / whole for c, own in totals.items()} if 0 < whole < np.inf else {}
        )

    return trace.memo.get("spend shares", shares)
