"""What leaving periods out, or widening the priors, would do. All of it is approximate."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from pytest_mmm.findings import Record
from pytest_mmm.groups.base import Reasons
from pytest_mmm.groups.stability.backtest import (
    Backtest,
    CrossValidation,
    backtest,
    cross_validation,
    last_quarter,
)
from pytest_mmm.groups.stability.influence import influence
from pytest_mmm.groups.stability.priors import prior_moves
from pytest_mmm.model.answers import answers
from pytest_mmm.model.labels import label_text
from pytest_mmm.model.rows import rows_of
from pytest_mmm.model.trace import Trace


@dataclass(frozen=True)
class ChannelStability(Record):
    """What periods did to the estimate is in posterior sds. `prior_move` is a share of it."""

    channel: str
    measure: str
    estimate: float
    std_error: float
    last_quarter_move: float = math.nan
    last_quarter_mcse: float = math.nan
    last_quarter_z: float = math.nan
    influential_period: str | None = None
    influence: float = math.nan
    influence_mcse: float = math.nan
    rests_on_periods: tuple[str, ...] = ()
    prior_move: float = math.nan
    prior_move_mcse: float = math.nan


@dataclass(frozen=True)
class StabilityReport(Record):
    """How far leaving out periods, or widening priors, would move each channel."""

    backtest: Backtest | None
    cross_validation: CrossValidation | None
    channels: tuple[ChannelStability, ...]


def _with_last_quarter(trace: Trace, found: list[ChannelStability]) -> list[ChannelStability]:
    last = last_quarter(trace)
    moves = last.without.moves(rows_of(trace), list(last.answers.values()))
    return [
        replace(
            row,
            last_quarter_move=-move / row.std_error,
            last_quarter_mcse=error / row.std_error,
            last_quarter_z=-move / chance if chance else 0.0,
        )
        for row, move, chance, error in zip(
            found,
            moves.move.tolist(),
            moves.chance.tolist(),
            moves.monte_carlo.tolist(),
            strict=True,
        )
    ]


def _with_influence(trace: Trace, found: list[ChannelStability]) -> list[ChannelStability]:
    each, periods = influence(trace), rows_of(trace).periods
    return [
        replace(
            row,
            influential_period=label_text(periods[worst]),
            influence=-float(each.moves[worst, column]),
            influence_mcse=float(each.monte_carlo[worst, column]),
            rests_on_periods=tuple(map(label_text, periods[each.is_unknown[:, column]])),
        )
        for column, (row, worst) in enumerate(
            zip(found, np.argmax(abs(each.moves), 0), strict=True)
        )
    ]


def _with_priors(trace: Trace, found: list[ChannelStability]) -> list[ChannelStability]:
    moves = prior_moves(trace)
    return [
        replace(
            row, prior_move=moves[row.channel].move, prior_move_mcse=moves[row.channel].monte_carlo
        )
        for row in found
    ]


def measure(trace: Trace) -> StabilityReport:
    """What can't be worked out is left out. It raises the reason where that is everything."""
    reasons = Reasons()
    last, in_turn = reasons.attempt(backtest, trace), reasons.attempt(cross_validation, trace)
    followed = reasons.attempt(answers, trace) or {}
    bare = rows = [
        ChannelStability(c, own.measure, own.mean, own.sd) for c, own in followed.items()
    ]
    for add in (_with_last_quarter, _with_influence, _with_priors) if followed else ():
        rows = reasons.attempt(add, trace, rows) or rows
    if rows is bare and not (last or in_turn):
        raise reasons[0]
    return StabilityReport(last, in_turn, tuple(rows))
