"""Checks that a change didn't move the answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_mmm.baseline.overlap import ACCEPT
from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, verdict
from pytest_mmm.groups.by_geo import worst_geo
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.groups.regression.budget import budget
from pytest_mmm.groups.regression.comparison import (
    RegressionContext,
    comparable,
    current,
    robustness_by_channel,
)
from pytest_mmm.groups.regression.evidence import evidence
from pytest_mmm.groups.regression.limits import RegressionLimits
from pytest_mmm.groups.regression.moves import ChannelChange
from pytest_mmm.groups.robustness.borderline import excusing_share
from pytest_mmm.text import count, listing, number, percent

Judge = Callable[[ChannelChange, RegressionLimits], Finding]
# The summary lists them all.
MAX_CAUSES = 4


def _with_causes(finding: Finding, context: RegressionContext) -> Finding:
    if finding.status != "fail":
        return finding
    causes = context.report.causes
    others = (
        [f"The summary has {count(n, 'more change')}."] if (n := len(causes[MAX_CAUSES:])) else []
    )
    return replace(finding, message=" ".join([finding.message, *causes[:MAX_CAUSES], *others]))


def _worst_geo(judge: Judge, context: RegressionContext, channel: str) -> Finding:
    rows = [row for row in context.report.by_geo if row.channel == channel]
    if not rows:
        if channel not in current(context).by_geo:
            cause = "per_geo is set, and this fit has no effect of this channel for each geo."
            return Finding("unavailable", cause, "Remove per_geo, or declare an effect by geo.")
        cause = "per_geo is set, and the baseline has no such effect for any of this fit's geos."
        return Finding("unavailable", cause, "Update the baseline from the accepted fit.")
    limits = context.limits_for(channel)
    return worst_geo({row.geo or "": judge(row, limits) for row in rows}, lambda move: -abs(move))


def _each_channel(judge: Judge, context: RegressionContext) -> Iterator[Finding]:
    report = comparable(context)
    # A national fit in a fleet has no geos to compare.
    has_geos = context.accepted.geos or any(
        own.by_geo for own in (context.accepted, current(context))
    )
    for row in report.channels:
        if row.has_left_the_window:
            message = "All of its spend was in periods that this fit has dropped."
            yield Finding("skipped", message, subject=row.channel)
            continue
        if row.measure is None:
            message = "The fits have no ROI, contribution or effect in common for this channel."
            finding = Finding("unavailable", message, f"Save both fits whole. {ACCEPT}")
        else:
            finding = judge(row, context.limits_for(row.channel))
        yield replace(_with_causes(finding, context), subject=row.channel)
        if context.limits.per_geo and has_geos:
            finding = _with_causes(_worst_geo(judge, context, row.channel), context)
            yield replace(finding, subject=row.channel, case="geos")


def _split(row: ChannelChange) -> str:
    if row.change_from_new_periods is None:
        return ""
    due, rest = (
        percent(p, signed=True) for p in (row.change_from_new_periods, row.change_remaining)
    )
    return f" The new periods did about {due}, and {rest} remains."


def _effect(row: ChannelChange, limits: RegressionLimits) -> Finding:
    chance = "noise and the refresh explain" if row.refreshed_share else "Monte Carlo noise"
    finding = verdict(
        limits.moved(row.change) and row.exceeds_noise,
        f"Its {row.measure} went from {number(row.old)} to {number(row.new)}: "
        f"{percent(row.change, limits.tolerance, signed=True)}, or "
        f"{number(abs(row.change_in_sds), digits=2)} posterior sds (limit "
        f"{percent(limits.tolerance, limits.tolerance)}; {chance} "
        f"±{percent(row.noise)}).{_split(row)}",
        f"Find what in the change moved it. {ACCEPT}",
        row.change,
        limits.tolerance,
    )
    if finding.blocks or not limits.moved(row.monte_carlo_noise):
        return finding
    return replace(
        finding,
        status="warn",
        remedy="The noise could hide a move of that size. Keep more draws in both fits.",
    )


def _uncertainty(row: ChannelChange, limits: RegressionLimits) -> Finding:
    limit = limits.max_widening
    finding = verdict(
        limits.widened(row.widening_beyond_noise),
        f"The 90% interval of its {row.measure} was {number(row.old_low)} to "
        f"{number(row.old_high)}, and is now {number(row.new_low)} to {number(row.new_high)}: "
        f"{percent(row.widening, limit, signed=True)} in width (limit {percent(limit, limit)}).",
        "Look for a dropped control, a looser prior or a new input that moves with this channel. "
        f"{ACCEPT}",
        row.widening,
        limit,
    )
    if finding.blocks or not limits.widened(row.widening):
        return finding
    remedy = (
        "Noise and the refresh could explain this. See whether the next refresh keeps it."
        if row.refreshed_share
        else "Monte Carlo noise could explain this. Keep more draws in both fits."
    )
    return replace(finding, status="warn", remedy=remedy)


def channels(context: RegressionContext) -> Iterator[Finding]:
    report = context.report
    for names, message in (
        (report.added_channels, "This channel is not in the baseline."),
        (report.removed_channels, "This channel of the baseline is gone."),
    ):
        yield from (Finding("fail", message, ACCEPT, name) for name in names)
    for row in report.channels:
        yield Finding("pass", "This channel is in both fits.", subject=row.channel)


def predictive(context: RegressionContext) -> Iterator[Finding]:
    report = comparable(context)
    # Predictions that are there but broken are not the missing evidence that skips this check.
    if context.accepted.by_period.crps and not np.isfinite(scored(context.trace).crps).all():
        cause = "Some observations or their predictions are NaN or infinite, so CRPS is unknown."
        raise EvidenceError(cause, "Sample the predictions again, or leave those rows out of both.")
    old, new, limits = report.old_crps, report.new_crps, context.limits
    if old is None or new is None:
        raise MissingEvidence("The fits don't both have predictions of the same observations.")
    change = new / old - 1 if old else math.inf if new else 0.0
    finding = verdict(
        limits.worsened(change),
        f"CRPS on the shared observations went from {number(old)} to {number(new)}: "
        f"{percent(change, limits.score_tolerance, signed=True)} (limit "
        f"{percent(limits.score_tolerance, limits.score_tolerance)}).",
        f"The model now predicts worse. Look for a dropped control or a tighter prior. {ACCEPT}",
        change,
        limits.score_tolerance,
    )
    yield _with_causes(finding, context)


def _verdict(context: RegressionContext, row: ChannelChange, blocked: list[str]) -> Finding:
    old = context.accepted.channels[row.channel]
    if not (blocked and old.was_let_through):
        return Finding("pass", "Its robustness verdict is no worse than the baseline's.")
    was = "passed robustness" if old.passed_robustness else "was at a limit of robustness"
    message = f"It {was} in the baseline, and now breaches {listing(blocked)}."
    if excusing_share(context, row.channel) is not None:
        return Finding("warn", message, "Chance explains that much: it sits at a limit.")
    if not row.evidence_changed:
        remedy = (
            "Its prior and posterior moved only by Monte Carlo noise, so see if the limit changed."
        )
        return Finding("warn", message, remedy)
    return Finding("fail", message, "See those findings, and cure, waive or accept them.")


def verdicts(context: RegressionContext) -> Iterator[Finding]:
    if not (rows := context.report.channels):
        raise EvidenceError("The fits share no channel.", ACCEPT)
    now = robustness_by_channel(context)
    for row in rows:
        blocked = [f.check for f in (*now.get(row.channel, ()), *now.get(None, ())) if f.blocks]
        yield replace(_verdict(context, row, blocked), subject=row.channel)


def _budget(context: RegressionContext) -> Iterator[Finding]:
    return (_with_causes(finding, context) for finding in budget(context))


CHECKS = (
    Check("regression.effect", partial(_each_channel, _effect), reads=("tolerance", "per_geo")),
    Check("regression.uncertainty", partial(_each_channel, _uncertainty), reads=("max_widening",)),
    Check("regression.channels", channels),
    Check("regression.predictive", predictive, optional=True, reads=("score_tolerance",)),
    Check("regression.budget", _budget, optional=True, reads=("max_regret",)),
    Check("regression.verdicts", verdicts),
    Check("regression.evidence", evidence),
)
