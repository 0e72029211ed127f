"""Marginal ROI: what a little more spend would have brought, over what it would have cost."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import numpy as np

from pytest_mmm.errors import EvidenceError
from pytest_mmm.model import rebuilt
from pytest_mmm.model.grid import Block
from pytest_mmm.model.memo import Arrays
from pytest_mmm.model.response import MARGINAL_STEP
from pytest_mmm.model.returns import channel_return, why_no_roi
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.windows import WHOLE, Window, model_of, within
from pytest_mmm.numerics import Array


def _totals(trace: Trace, channel: str, window: Window) -> Arrays:
    model = model_of(trace, channel)

    def terms(channel: str, block: Block) -> Iterable[Array]:
        inside = 1 - model.plan_without(channel, within(model.media_periods, window))
        return (model.media_term(channel, block, 1 + step * inside) for step in (0, MARGINAL_STEP))

    if window == WHOLE:
        found = rebuilt.now_and_further(model)
    else:
        found = model.memo.get(
            ("margins", window), partial(rebuilt.sums, model, model.channels, terms)
        )
    return {"totals": rebuilt.totals_in(found, channel)}


def brought_and_extra(trace: Trace, channel: str, window: Window = WHOLE) -> tuple[Array, Array]:
    """The model's contribution, and what a step more in the window adds, as (chain, draw)."""
    key = ("margin", channel, window)
    now, more = trace.memo.arrays(key, partial(_totals, trace, channel, window))["totals"]
    if not np.isfinite(more - now).all():
        cause = f"The response of {channel} to more spend is NaN or infinite in some draws."
        raise EvidenceError(cause, "See mcmc.draws.")
    return now, more - now


def marginal_roi_draws(trace: Trace, channel: str, window: Window = WHOLE) -> Array:
    if reason := why_no_roi(trace, channel, window):
        raise reason
    _, extra = brought_and_extra(trace, channel, window)
    return extra / (MARGINAL_STEP * channel_return(trace, channel, window).spend)
