"""A channel that passed in the baseline, and has crossed a limit by chance alone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_mmm.baseline import overlap
from pytest_mmm.baseline.refresh import (
    ALLOWED_SDS,
    explained_move,
    explained_widening,
    refreshed_share,
)
from pytest_mmm.baseline.series import series_of
from pytest_mmm.errors import MmmError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context
from pytest_mmm.groups.robustness.limits import RobustnessLimits
from pytest_mmm.groups.robustness.report import ChannelRobustness, channel_rows
from pytest_mmm.groups.standing import normal_score
from pytest_mmm.model.shared import posterior_effects, prior_effects
from pytest_mmm.model.trace import Trace
from pytest_mmm.numerics.estimates import Estimate, estimate, estimate_of_independent
from pytest_mmm.numerics.sensitivity import t_needed

VERDICTS = ("robustness.fragile", "robustness.prior_dominated", "robustness.data_evidence")


def judged(trace: Trace, channel: str) -> tuple[Estimate | None, Estimate | None]:
    """The posterior and the prior of the effect that the checks judge."""
    posterior, prior = posterior_effects(trace).get(channel), prior_effects(trace).get(channel)
    return (
        estimate(posterior.draws) if posterior else None,
        estimate_of_independent(prior.draws) if prior else None,
    )


def _relative_error(*estimates: Estimate) -> float:
    return math.hypot(*(one.width_mcse / one.width for one in estimates))


def _moved_by_chance(
    then: tuple[Estimate | None, ...], now: tuple[Estimate | None, ...], share: float
) -> bool:
    """By its t and its width beside the prior's, which a library's own scaling doesn't change."""
    held = [one for one in (*then, *now) if one is not None and one.width > 0]
    if len(held) < len(then) + len(now):
        return False
    old, old_prior, new, new_prior = held
    before, after = old.mean / old.width, new.mean / new.width
    in_sds = old.width / old.sd
    error = math.hypot(
        old.mean_mcse / old.width, new.mean_mcse / new.width, before * _relative_error(old, new)
    )
    widening = math.log(new.width / new_prior.width * old_prior.width / old.width)
    return abs(after - before) * in_sds <= math.hypot(
        ALLOWED_SDS * error * in_sds, explained_move(share)
    ) and widening <= math.hypot(ALLOWED_SDS * _relative_error(*held), explained_widening(share))


def _shortfalls(
    row: ChannelRobustness, limits: RobustnessLimits, share: float
) -> Iterator[tuple[float, float]]:
    """How far each figure falls short of its limit, and how much chance explains."""

    def chance(mcse: float | None, refresh: float) -> float:
        return math.hypot(ALLOWED_SDS * math.sqrt(2) * (mcse or 0), refresh)

    needed = t_needed(limits.min_rv, row.dof or 1, limits.q)
    yield needed - abs(row.t_value), chance(row.t_value_mcse, explained_move(share))
    if (contraction := row.prior_contraction) is None:
        yield math.inf, 0.0
        return
    narrower = (1 - contraction) * -math.expm1(-2 * explained_widening(share))
    yield limits.min_contraction - contraction, chance(row.prior_contraction_mcse, narrower)
    # Where the data's own t can't be worked out, the posterior's is all that can be followed.
    if row.data_t_value is not None and row.data_p_value is not None:
        explained = chance(row.data_t_value_mcse, explained_move(share))
        yield needed - row.data_t_value * math.copysign(1, row.estimate), explained
        yield normal_score(row.data_p_value) - normal_score(limits.evidence_level), explained


def excusing_share(context: Context[Any, Any], channel: str) -> float | None:
    """The refreshed share that, with noise, explains the channel's failures. None if it doesn't.

    A baseline keeps that share, and never adds to it, so a channel can't slide away step by step.
    """
    with suppress(MmmError):  # The comparison itself says what is wrong with the baseline.
        accepted, trace = context.accepted, context.trace
        old = accepted.channels.get(channel)
        if old is None or not old.was_let_through:
            return None
        then, now = accepted.by_period, series_of(trace)
        share = refreshed_share(then, now, overlap.find(then, now), channel)
        if not _moved_by_chance(
            (old.judged_posterior, old.judged_prior), judged(trace, channel), share
        ):
            return None
        share = max(share, old.excused_by_refresh or 0)
        limits = context.policy.of(RobustnessLimits, channel)
        rows = channel_rows(trace, context.policy, channel)
        shortfalls = [pair for row in rows for pair in _shortfalls(row, limits, share)]
        if all(short <= explained for short, explained in shortfalls):
            return share
    return None


def excuse(context: Context[Any, Any], finding: Finding) -> Finding | None:
    if finding.check not in VERDICTS or (channel := finding.subject) is None:
        return None
    share = context.memo.get(("excused", channel), lambda: excusing_share(context, channel))
    if share is None:
        return None
    chance = "noise and a refresh explain" if share else "Monte Carlo noise explains"
    why = f"The channel passed before, and has crossed its limit by no more than {chance}."
    return replace(finding, status="warn", message=f"{finding.message} {why}")
