"""Checks that the answers don't hang on a few periods, or on the width of the priors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.stability import backtest as left_out
from pytest_mmm.groups.stability.influence import influence
from pytest_mmm.groups.stability.limits import StabilityLimits
from pytest_mmm.groups.stability.priors import prior_moves
from pytest_mmm.groups.stability.report import ChannelStability, StabilityReport
from pytest_mmm.model.answers import answers
from pytest_mmm.model.refits import MAX_MONTE_CARLO_SDS
from pytest_mmm.model.rows import REFIT
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.linear_response import MAX_LEVERAGE
from pytest_mmm.numerics.normal_scores import critical_score
from pytest_mmm.text import count, listing, number, percent

StabilityContext = Context[StabilityLimits, StabilityReport]
Judge = Callable[[StabilityContext, ChannelStability], Finding]

# How often chance alone may fail a check, over all the channels.
LEVEL = 0.01
# With many rows, errors that are only this much too large are significant, and don't matter.
MAX_ERROR_RATIO = 1.25
# A move of fewer posterior sds is within the error of the approximation.
LEAST_MOVE, LEAST_PRIOR_MOVE = 0.25, 0.1
# A breach must be this many Monte Carlo errors beyond its limit.
ERRORS = 2


def _span(test: left_out.Backtest) -> str:
    return test.start if test.start == test.end else f"{test.start} to {test.end}"


def backtest(context: StabilityContext) -> Iterator[Finding]:
    test = left_out.backtest(context.trace)
    turns = (
        f" The geos were left out in {test.geo_parts} turns, so what they all share wasn't tested."
        if test.geo_parts > 1
        else ""
    )
    chance = "under 0.0001" if test.p_value < 1e-4 else number(test.p_value, LEVEL, 2)
    yield verdict(
        not (test.p_value >= LEVEL or test.error_ratio <= MAX_ERROR_RATIO),
        f"Without its last {count(test.num_periods, 'period')} ({_span(test)}), the model "
        f"would miss them by about {number(test.error_ratio, MAX_ERROR_RATIO)} times what its "
        f"noise elsewhere allows (limit {MAX_ERROR_RATIO}, where p is under {LEVEL}; p is "
        f"{chance}). Its 90% intervals would cover {percent(test.coverage)} of them.{turns}",
        "Check the latest data, and look for what changed then: a price, a competitor, or a "
        "trend or season that the model lacks.",
        test.error_ratio,
        MAX_ERROR_RATIO,
    )


def _each_channel(
    needs: Callable[[Trace], object], judge: Judge, context: StabilityContext
) -> Iterator[Finding]:
    needs(context.trace)  # The report leaves out what can't be had, and this says why.
    judged = answers(context.trace)
    for row in context.report.channels:
        yield replace(judge(context, row), subject=row.channel)
    for channel in (channel for channel in context.trace.channels if channel not in judged):
        message = "Its effect is unknown, not finite, or the same in every draw."
        yield Finding("unavailable", message, "See its robustness findings.", channel)


def _too_noisy(what: str) -> Finding:
    return Finding("unavailable", f"Monte Carlo noise hides {what}.", "Keep more draws.")


def _refresh(context: StabilityContext, row: ChannelStability) -> Finding:
    last = left_out.last_quarter(context.trace)
    limit = critical_score(LEVEL, len(last.answers))
    move, z = row.last_quarter_move, abs(row.last_quarter_z)
    if not row.last_quarter_mcse <= max(MAX_MONTE_CARLO_SDS, abs(move) / limit):
        return _too_noisy("what the last periods did to it")
    return verdict(
        not (z <= limit or abs(move) <= LEAST_MOVE),
        f"The last {count(len(last.periods), 'period')} took its {row.measure} from about "
        f"{number(row.estimate - move * row.std_error)} to {number(row.estimate)}. That is "
        f"{number(abs(move), digits=2)} posterior sds, and {number(z, limit, 2)} times the usual "
        f"move by chance (limit {limit:.1f}, for a move of over {LEAST_MOVE} sds).",
        "Check this channel's latest data. If its effect has really changed, let it vary over "
        "time.",
        z,
        limit,
    )


def _influence(context: StabilityContext, row: ChannelStability) -> Finding:
    limits, size = context.limits_for(row.channel), abs(row.influence)
    is_swayed = limits.swayed(max(size - ERRORS * row.influence_mcse, 0))
    if row.rests_on_periods and not is_swayed:
        return Finding(
            "unavailable",
            f"Its {row.measure} leans on {listing(row.rests_on_periods, most=3)}, whose leverage "
            f"is {MAX_LEVERAGE} or more. What it would be without that can't be foretold.",
            f"Check the data there. {REFIT}",
        )
    if not is_swayed and row.influence_mcse > MAX_MONTE_CARLO_SDS:
        return _too_noisy("how far single periods move it")
    finding = verdict(
        is_swayed,
        f"Without {row.influential_period}, the period that moves it most, its {row.measure} "
        f"would go from {number(row.estimate)} to about "
        f"{number(row.estimate - row.influence * row.std_error)}: "
        f"{number(size, limits.max_influence, 2)} posterior sds (limit {limits.max_influence:g}).",
        "Check that period's data. If something else happened in it, give that event a control.",
        size,
        limits.max_influence,
    )
    return _near_the_limit(finding, limits.swayed(size))


def _near_the_limit(finding: Finding, is_over: bool) -> Finding:
    if finding.blocks or not is_over:
        return finding
    return replace(
        finding, status="warn", remedy="Monte Carlo noise could explain this. Keep more draws."
    )


def _prior(context: StabilityContext, row: ChannelStability) -> Finding:
    limits, move, error = context.limits_for(row.channel), row.prior_move, row.prior_move_mcse
    limit = limits.max_prior_move
    # An estimate near zero moves by a large share of itself when it hardly moves at all.
    matters = not abs(move * row.estimate) <= LEAST_PRIOR_MOVE * row.std_error
    is_over = matters and limits.hangs_on_prior(move)
    finding = verdict(
        is_over and limits.hangs_on_prior(max(abs(move) - ERRORS * error, 0)),
        f"Under priors twice as wide on the effects' sizes, its {row.measure} would go from "
        f"{number(row.estimate)} to about {number(row.estimate + move * abs(row.estimate))}: "
        f"{percent(move, limit, signed=True)} (limit {percent(limit, limit)}).",
        "The width of a prior sets much of this figure. Make sure that you can defend it, or "
        "settle the channel with an experiment.",
        abs(move),
        limit,
    )
    return _near_the_limit(finding, is_over)


CHECKS = (
    Check("stability.backtest", backtest),
    Check("stability.refresh", partial(_each_channel, left_out.last_quarter, _refresh)),
    Check(
        "stability.influence",
        partial(_each_channel, influence, _influence),
        reads=("max_influence",),
    ),
    Check(
        "stability.prior", partial(_each_channel, prior_moves, _prior), reads=("max_prior_move",)
    ),
)
