"""All that the spend between two dates brought, carry-over included."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
import pandas as pd

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.model import rebuilt
from pytest_mmm.model.contributions import contributions
from pytest_mmm.model.grid import Block
from pytest_mmm.model.labels import is_dated
from pytest_mmm.model.response import NoResponseModel, ResponseModel
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Piece
from pytest_mmm.numerics import Array

Window = tuple[datetime.date | None, datetime.date | None]
WHOLE: Window = (None, None)
# A mean contribution under this share of the largest is none, to single precision.
_NOTHING = 1e-6
# With fewer changes of spend, carry-over could leave no trace by chance.
_CHANGES_THAT_SHOW = 10


def within(periods: pd.Index[Any], window: Window) -> Array:
    if window == WHOLE or not is_dated(periods):
        return np.full(len(periods), window == WHOLE)
    days = pd.DatetimeIndex(periods).date
    return np.asarray(
        (days >= (window[0] or datetime.date.min)) & (days <= (window[1] or datetime.date.max))
    )


def model_of(trace: Trace, channel: str) -> ResponseModel:
    """The response model, where the channel's contribution is that model's."""
    model = trace.layout.response
    if trace.layout.declared.contribution or channel not in model.channels:
        raise NoResponseModel
    return model


def _from_the_model(trace: Trace, channel: str, window: Window) -> Array:
    model = model_of(trace, channel)
    plan = model.plan_without(channel, within(model.media_periods, window))

    def terms(channel: str, block: Block) -> list[Array]:
        return [model.media_term(channel, block, each) for each in (None, plan)]

    whole, without = rebuilt.totals(model, channel, terms)
    return np.asarray(whole - without)


def _carries_nothing_over(spend: Array, brought: Array) -> bool:
    """Shown where it is one rising function of the period's own spend, or a few multiples of it."""
    nothing, order = _NOTHING * abs(brought).max(), np.argsort(spend, kind="stable")
    steps, rises = np.diff(spend[order]), np.diff(abs(brought[order]))
    # Spend that only ever rises, or only falls, would look the same with carry-over.
    turns = np.diff(spend).min(initial=0) < 0 < np.diff(spend).max(initial=0)
    is_function = turns and np.all(np.where(steps > 0, rises >= -nothing, abs(rises) <= nothing))
    changes = np.diff(spend) != 0
    # Cross-multiplied, because spend may be zero.
    keeps_ratio = abs(brought[1:] * spend[:-1] - brought[:-1] * spend[1:]) <= nothing * spend.max()
    is_multiple = 2 * np.sum(changes & keeps_ratio) > np.sum(changes)
    return bool(np.sum(changes) >= _CHANGES_THAT_SHOW and (is_function or is_multiple))


def _periods_affected(spend: Array, brought: Array, inside: Array) -> Array | None:
    """Those whose stored contribution is the window's and no other's, if that can be shown."""
    if _carries_nothing_over(spend, brought):
        return inside
    nothing = _NOTHING * abs(brought).max()
    first, last = np.flatnonzero(inside)[[0, -1]]
    is_quiet = (abs(brought) <= nothing) & (spend == 0)
    end = next((i for i in range(last + 1, len(spend)) if is_quiet[i]), len(spend))
    if (first > 0 and not is_quiet[first - 1]) or spend[last + 1 : end].any():
        return None
    return np.asarray((np.arange(len(spend)) >= first) & (np.arange(len(spend)) < end))


def _from_the_store(
    trace: Trace, channel: str, spend: pd.Series[float], window: Window
) -> Array | None:
    means = contributions(trace).means[channel]
    affected = _periods_affected(
        spend.to_numpy(float), means.to_numpy(), within(means.index, window)
    )
    if affected is None:
        return None
    periods, total = means.index[affected], np.zeros(())
    for piece in (each for each in trace.layout.media.contributions() if each.channel == channel):
        if not isinstance(piece, Piece):
            return None
        total = total + piece.draws[:, :, piece.periods.isin(periods)].sum(axis=2)
    return total


def brought(trace: Trace, channel: str, spend: pd.Series[float], window: Window) -> Array:
    """As (chain, draw). What would carry over past the last period of the fit is left out."""
    try:
        return _from_the_model(trace, channel, window)
    except MissingEvidence as lack:
        if (stored := _from_the_store(trace, channel, spend, window)) is not None:
            return stored
        raise EvidenceError(
            f"{lack.cause} Its contributions alone don't show what this window's spend brought, "
            "because other periods' spend may carry into them.",
            lack.remedy
            or "Compare over the whole fit, or over a flight with quiet periods on both sides.",
        ) from None
