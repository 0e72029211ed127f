"""ROI: what each channel brought, over what it cost."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model.contributions import WHOLE, Window, contributions, within
from pytest_mmm.model.labels import is_dated, label_text
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Effect
from pytest_mmm.numerics import Array
from pytest_mmm.text import listing, suggest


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


def stated_roi(trace: Trace) -> dict[str, Effect]:
    return trace.memo.get("stated ROI", trace.layout.media.stated_roi)


def priced_channels(trace: Trace) -> list[str]:
    """Those with spend or a stated ROI. Raises where the fit has neither at all."""
    try:
        return list(spend(trace).columns)
    except MissingEvidence:
        if not stated_roi(trace):
            raise
        return list(stated_roi(trace))


def require_finite(paid: pd.Series[float]) -> None:
    if gaps := [label_text(period) for period in paid.index[~np.isfinite(paid.to_numpy(float))]]:
        cause = f"The spend of {paid.name} is NaN or infinite in {listing(gaps, most=3)}."
        raise EvidenceError(cause, "Fill it in, with 0 where nothing was spent.")


def roi_draws(trace: Trace, channel: str, window: Window = WHOLE) -> Array:
    try:
        totals, paid = contributions(trace).totals[window], spend(trace)
    except MissingEvidence:
        stated = stated_roi(trace)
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
    require_finite(paid[channel][inside])
    total = paid[channel].to_numpy()[inside].sum()
    if not total > 0:
        raise EvidenceError(
            f"Its spend is {total:g}, so it has no ROI.", "Check the channel's spend."
        )
    if not np.isfinite(totals[channel]).all():
        raise EvidenceError("Its contribution is NaN or infinite in some draws.", "See mcmc.draws.")
    return np.asarray(totals[channel] / total)


def why_no_roi(trace: Trace, channel: str) -> EvidenceError | None:
    found = trace.memo.attempt(("ROI", channel), lambda: roi_draws(trace, channel))
    if isinstance(found, Exception) and not isinstance(found, EvidenceError):
        raise found
    return found if isinstance(found, EvidenceError) else None
