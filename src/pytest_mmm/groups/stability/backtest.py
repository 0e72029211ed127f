"""Forecasts of periods that are left out: the last quarter, and then every quarter in turn."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_mmm.errors import MissingEvidence, Untrustworthy
from pytest_mmm.findings import Record
from pytest_mmm.model import refits
from pytest_mmm.model.answers import Answer, answers
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.periods import quarter
from pytest_mmm.model.rows import REFIT, Rows, rows_of
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics import Array, likelihood
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE
from pytest_mmm.numerics.normal_scores import f_above
from pytest_mmm.numerics.scores import root_mean_square

# The noise of the other rows is what the backtest's is compared with.
_LEAST_DOF = 5


@dataclass(frozen=True)
class Backtest(Record):
    start: str
    end: str
    num_periods: int
    num_observations: int
    geo_parts: int
    leverage: float
    rmse: float
    coverage: float
    error_ratio: float
    p_value: float


@dataclass(frozen=True)
class CrossValidation(Record):
    num_observations: int
    num_unscored: int
    rmse: float
    r2: float
    coverage: float
    in_sample_rmse: float
    in_sample_r2: float


class LastQuarter(NamedTuple):
    without: refits.Without
    periods: Array
    answers: dict[str, Answer]


def _has_no_parameter_of_its_own(rows: Rows) -> Array:
    """A row with one, such as an event's, can't be forecast. It stays in the fit."""
    return np.asarray(rows.is_seen & (rows.response.leverages < MAX_LEVERAGE))


def _last_quarter(trace: Trace) -> LastQuarter:
    rows, followed = rows_of(trace), {}
    with suppress(MissingEvidence):  # The checks of channels say so.
        followed = answers(trace)
    count, can_go = int(refits.last_periods(rows).sum()), _has_no_parameter_of_its_own(rows)
    pulls = refits.covariances(rows, list(followed.values()))
    while count:
        block = refits.rows_in(rows, refits.last_periods(rows, count))
        if len(block := block[can_go[block]]):
            with suppress(Untrustworthy):
                found = refits.without(rows, block, pulls)
                return LastQuarter(found, np.unique(rows.period[block]), followed)
        count //= 2
    raise Untrustworthy(
        f"Even the last period alone has a leverage of {MAX_LEVERAGE} or more: some parameter "
        "rests on it. So a refit without it can't be foretold.",
        REFIT,
    )


def last_quarter(trace: Trace) -> LastQuarter:
    """Or as much of its end as has a leverage under the limit."""
    return trace.memo.get("last quarter", lambda: _last_quarter(trace))


def backtest(trace: Trace) -> Backtest:
    """Chow's (1960) test of prediction: the misfit of the rows left out, against the others'."""
    rows, last = rows_of(trace), last_quarter(trace)
    made, response = refits.forecast(rows, last.without.blocks, last.without.left), rows.response
    size, misfit = len(made.rows), float(last.without.left.misfit.sum())
    dof = float(rows.is_seen.sum() - response.leverages.sum()) - size
    if dof < _LEAST_DOF:
        raise Untrustworthy("Too few rows would remain to tell the noise.", "Fit more periods.")
    # Where the rows left out hold nearly all of the misfit, the difference may be lost in noise.
    others = np.delete(response.surprises, made.rows)
    rest = max(float(response.surprises @ response.surprises) - misfit, float(others @ others) / 2)
    ratio = misfit / size / (rest / dof) if rest else math.inf
    return Backtest(
        start=label_text(rows.periods[last.periods[0]]),
        end=label_text(rows.periods[last.periods[-1]]),
        num_periods=len(last.periods),
        num_observations=size,
        geo_parts=len(last.without.blocks),
        leverage=last.without.leverage,
        rmse=root_mean_square(rows.observed[made.rows] - made.mean),
        coverage=float(made.is_covered.mean()),
        error_ratio=math.sqrt(ratio),
        p_value=float(f_above(ratio, size, dof)),
    )


def _in_turn(rows: Rows) -> list[refits.Forecast]:
    """A block whose leverage is too high is halved, down to a single period."""
    usable = np.flatnonzero(_has_no_parameter_of_its_own(rows))
    quarters = (rows.period.max() - rows.period[usable]) // quarter(rows.periods)
    blocks = [
        part for q in np.unique(quarters) for part in refits.by_geos(rows, usable[quarters == q])
    ]
    made = []
    while blocks:
        table = refits.padded(blocks)
        left = refits.each_left_out(rows, table)
        is_trusted = left.leverage < MAX_LEVERAGE
        made.append(refits.forecast(rows, table, left, is_trusted))
        halves = []
        for block in (block for block, ok in zip(blocks, is_trusted, strict=True) if not ok):
            is_early = rows.period[block] < np.unique(rows.period[block]).mean()
            halves += [block[is_early], block[~is_early]] if is_early.any() else []
        blocks = halves
    return made


def cross_validation(trace: Trace) -> CrossValidation:
    rows = rows_of(trace)
    made = _in_turn(rows)
    if 2 * sum(len(part.rows) for part in made) < rows.is_seen.sum():
        raise Untrustworthy("Most periods have too high a leverage to be left out.", REFIT)
    at, mean, is_covered = (
        np.concatenate([getattr(part, name) for part in made])
        for name in ("rows", "mean", "is_covered")
    )
    own, _ = rows.link.moments(
        at, *likelihood.predictive(rows.mean[at], rows.sd[at], rows.noise.at(at))
    )
    observed = rows.observed[at]
    rmse, in_sample = root_mean_square(observed - mean), root_mean_square(observed - own)
    variance = float(observed.var()) or math.nan
    return CrossValidation(
        num_observations=len(at),
        num_unscored=int(rows.is_seen.sum()) - len(at),
        rmse=rmse,
        r2=1 - rmse**2 / variance,
        coverage=float(is_covered.mean()),
        in_sample_rmse=in_sample,
        in_sample_r2=1 - in_sample**2 / variance,
    )
