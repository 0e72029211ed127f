"""How far each period, left out alone, would move each channel's answer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import Untrustworthy
from pytest_mmm.model import refits
from pytest_mmm.model.answers import answers
from pytest_mmm.model.rows import REFIT, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE

# A period that can't be left out matters to a channel whose correlation with it is this many
# Monte Carlo errors from zero. An event with a control of its own has none.
_MATTERS_FROM_ERRORS = 4.5


class Influence(NamedTuple):
    """(period, channel), in posterior sds."""

    moves: Array
    monte_carlo: Array
    is_unknown: Array
    """Where the period's leverage is too high, and the channel leans on it."""


def _influence(trace: Trace) -> Influence:
    rows, followed = rows_of(trace), list(answers(trace).values())
    seen = np.flatnonzero(rows.is_seen)
    ordered = seen[np.argsort(rows.period[seen], kind="stable")]
    by_period = np.split(ordered, np.flatnonzero(np.diff(rows.period[ordered])) + 1)
    blocks = refits.padded([part for block in by_period for part in refits.by_geos(rows, block)])
    pulls = refits.covariances(rows, followed) / [answer.sd for answer in followed]
    left = refits.each_left_out(rows, blocks, pulls)
    is_trusted = left.leverage < MAX_LEVERAGE
    if is_trusted.mean() < 0.5:
        raise Untrustworthy("Most periods have too high a leverage to be left out.", REFIT)
    errors = np.array([answer.effective_draws(rows.step) for answer in followed]) ** -0.5
    doubtful = blocks[~is_trusted]
    sds = np.sqrt(np.maximum(rows.response.leverages[doubtful], MAX_LEVERAGE))[..., None]
    correlations = np.where(doubtful[..., None] >= 0, abs(pulls[doubtful]) / sds, 0).max(axis=1)

    def by_periods(values: Array, chosen: Array) -> Array:
        total = np.zeros((len(rows.periods), len(followed)))
        np.add.at(total, rows.period[blocks[chosen, 0]], values)
        return total

    return Influence(
        by_periods(left.moves[is_trusted], is_trusted),
        np.sqrt(by_periods(abs(left.monte_carlo[is_trusted, None]), is_trusted)) * errors,
        by_periods(correlations > _MATTERS_FROM_ERRORS * errors, ~is_trusted) > 0,
    )


def influence(trace: Trace) -> Influence:
    return trace.memo.get("influence", lambda: _influence(trace))
