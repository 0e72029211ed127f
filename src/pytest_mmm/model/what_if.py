"""`leave_out` and `with_control`, as tables in the target's units."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pytest_mmm.display import Displayed
from pytest_mmm.errors import EvidenceError, PolicyError, Untrustworthy
from pytest_mmm.model import rebuilt, refits, returns
from pytest_mmm.model.answers import ROI, Answer, answers
from pytest_mmm.model.labels import comparable, is_dated
from pytest_mmm.model.rows import REFIT, Rows, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.model.values import Piece
from pytest_mmm.model.windows import WHOLE, Window, within
from pytest_mmm.numerics import Array
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE
from pytest_mmm.text import number

# As a share of its variance. A control that explains more is the target itself.
_LEAST_NOISE_LEFT = 0.01


@dataclass(frozen=True)
class LeaveOut(Displayed):
    """An approximation of the model refitted without some periods."""

    predictions: pd.DataFrame
    """For each row: `period`, `geo` in a panel, `observed`, and the forecast's `mean` and `sd`."""
    channels: pd.DataFrame
    """`channel`, `roi`, `roi_sd` and `roi_without`, over the periods that remain."""
    leverage: float
    geo_parts: int
    """1 where all geos were left out together. Otherwise they took turns, in this many parts."""


@dataclass(frozen=True)
class WithControl(Displayed):
    """An approximation of the model refitted with one more control, under a flat prior."""

    coefficient: float
    std_error: float
    channels: pd.DataFrame
    """`channel`, `roi`, `roi_sd` and `roi_with`."""
    leverage: float


def _table(found: dict[str, Answer], name: str, moves: Array, errors: Array) -> pd.DataFrame:
    """NaN where the Monte Carlo error of the move is too large."""
    sds = np.array([answer.sd for answer in found.values()])
    moves = np.where(errors <= refits.MAX_MONTE_CARLO_SDS * sds, moves, np.nan)
    rows = [
        (c, a.mean, a.sd, a.mean + move) for (c, a), move in zip(found.items(), moves, strict=True)
    ]
    return pd.DataFrame(rows, columns=["channel", "roi", "roi_sd", name])


def _brought_by_the_rest(trace: Trace, left_out: pd.Index[Any]) -> dict[str, Array]:
    """Each channel's contribution in the periods that remain, as (chain, draw)."""
    totals: dict[str, Array] = {}
    remains: dict[str, Array] = {}
    for piece in trace.layout.media.contributions():
        is_kept = ~piece.periods.isin(left_out)
        if isinstance(piece, Piece):
            totals[piece.channel] = totals.get(piece.channel, 0) + piece.draws @ is_kept
        else:  # It was added up over all periods, so it is rebuilt for these.
            remains[piece.channel] = is_kept
    if remains:
        model = trace.layout.response
        sums = rebuilt.sums(
            model, list(remains), lambda c, b: [model.media_term(c, b) * remains[c]]
        )
        totals |= {own.channel: own.totals for own in rebuilt.known(sums, remains)}
    return totals


def _roi_of_the_rest(trace: Trace, left_out: pd.Index[Any]) -> dict[str, Answer]:
    """Empty where the fit has no ROI."""
    try:
        paid, brought = returns.spend(trace), _brought_by_the_rest(trace, left_out)
    except EvidenceError:
        return {}
    spend = paid[~paid.index.isin(left_out)].sum(skipna=False)
    rois = {
        c: brought[c] / spend[c] for c in trace.channels if c in brought and spend.get(c, 0) > 0
    }
    return {c: Answer(ROI, roi) for c, roi in rois.items() if np.isfinite(roi).all()}


def _predictions(rows: Rows, made: refits.Forecast) -> pd.DataFrame:
    table = pd.DataFrame({"period": rows.periods[rows.period[made.rows]]}, made.rows)
    if rows.geo.any():
        names = np.array(rows.grid.geos) if rows.grid.places else np.arange(rows.geo.max() + 1)
        table["geo"] = names[rows.geo[made.rows] * len(names) // (rows.geo.max() + 1)]
    table = table.assign(observed=rows.observed[made.rows], mean=made.mean, sd=made.sd)
    return table.sort_index().sort_values("period", kind="stable", ignore_index=True)


def leave_out(trace: Trace, window: Window, *, in_turns: bool) -> LeaveOut:
    """With neither end, the last quarter."""
    rows = rows_of(trace)
    chosen = refits.last_periods(rows) if window == WHOLE else within(rows.periods, window)
    block = refits.rows_in(rows, chosen)
    if not 0 < len(block) < rows.is_seen.sum():
        kind = (
            "all or none of the periods that were fitted"
            if is_dated(rows.periods)
            else "undated periods"
        )
        raise EvidenceError(
            f"That start and end take in {kind}.", "Correct them, or leave them out."
        )
    rest = _roi_of_the_rest(trace, rows.periods[chosen])
    followed = list(rest.values())
    found = refits.without(rows, block, refits.covariances(rows, followed), in_turns=in_turns)
    moves = found.moves(rows, followed)
    return LeaveOut(
        _predictions(rows, refits.forecast(rows, found.blocks, found.left)),
        _table(rest, "roi_without", moves.move, moves.monte_carlo),
        found.leverage,
        len(found.blocks),
    )


def _by_row(trace: Trace, rows: Rows, values: object) -> Array:
    if isinstance(values, xr.DataArray):
        return rows.of(values.astype(float))
    if isinstance(values, pd.Series) and is_dated(dates := comparable(values.index)):
        if not dates.is_unique:
            raise ValueError("it repeats a date")
        return np.asarray(values.set_axis(dates).reindex(rows.periods[rows.period]), float)
    if isinstance(values, pd.Series) and isinstance(values.index, pd.MultiIndex):
        return rows.of(xr.DataArray.from_series(values.astype(float)))
    given, target = np.asarray(values, float), trace.layout.observations.target()
    if given.shape in (target.shape, (target.size,)):
        return rows.of(target.copy(data=given.reshape(target.shape)))
    if given.shape != (len(rows.periods),):
        raise ValueError(f"its shape is {given.shape}, and the target's {target.shape}")
    return np.asarray(given[rows.period])


def _by_less_noise(rows: Rows, followed: list[Answer], t_value: float) -> Array:
    """How each answer, and last the noise's log, move once the control's part is no longer noise.

    Where the noise is fixed, nothing does.
    """
    size = int(rows.is_seen.sum())
    pull = size * math.log(max(1 - (t_value**2 - 1) / size, _LEAST_NOISE_LEFT))
    draws = np.vstack([rows.thinned(answer.draws for answer in followed), rows.log_scales])
    return np.asarray(pull * (draws @ (rows.log_scales - rows.log_scales.mean())) / draws.shape[1])


def with_control(trace: Trace, values: object) -> WithControl:
    rows, remedy = rows_of(trace), "Give a number for each observation, or for each period."
    try:
        given = _by_row(trace, rows, values)
    except (TypeError, ValueError) as fault:
        raise PolicyError(
            f"The control can't be used: {getattr(fault, 'cause', fault)}.", remedy
        ) from None
    if not np.isfinite(given[rows.is_seen]).all():
        raise PolicyError("The control is missing, NaN or infinite in places.", remedy)
    # Under a log link its effect is a share of the target, and is given at the target's mean.
    units = rows.link.slope * (rows.observed[rows.is_seen].mean() if rows.link.is_log else 1)
    control = rows.centred_in_geos(given[None]) / units * rows.root_weights
    if np.allclose(
        control * units, 0, atol=1e-12 * abs(given * rows.root_weights)[rows.is_seen].max()
    ):
        raise PolicyError("The control never changes over time.", remedy)
    priced: dict[str, Answer] = {}
    with suppress(EvidenceError):
        priced = {c: answer for c, answer in answers(trace).items() if answer.measure == ROI}
    added = rows.response.with_each(control, refits.covariances(rows, list(priced.values())))
    if not (leverage := float(added.leverage[0])) < MAX_LEVERAGE:
        raise Untrustworthy(
            f"The control's leverage is {number(leverage, MAX_LEVERAGE, 2)}: the model can already "
            f"make most of it. From {MAX_LEVERAGE} up, a refit can't be foretold.",
            REFIT,
        )
    coefficient, error = float(added.coefficient[0]), float(added.std_error[0])
    followed = list(priced.values())
    *by_noise, shrinkage = _by_less_noise(rows, followed, coefficient / error)
    errors = math.sqrt(added.monte_carlo[0]) * refits.errors_of(rows, followed)
    table = _table(priced, "roi_with", added.moves[0] + by_noise, errors)
    return WithControl(coefficient, error * math.exp(shrinkage), table, leverage)
