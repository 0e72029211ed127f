"""Checks that a change didn't move the answers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, verdict
from pytest_mmm.groups.predictive.scoring import scored
from pytest_mmm.groups.regression.comparison import (
    RegressionContext,
    accepted,
    robustness_by_channel,
)
from pytest_mmm.groups.regression.evidence import evidence
from pytest_mmm.groups.regression.limits import RegressionLimits
from pytest_mmm.groups.regression.overlap import ACCEPT
from pytest_mmm.groups.regression.report import ChannelChange, factors
from pytest_mmm.text import listing, number, percent


def _each_channel(
    judge: Callable[[ChannelChange, RegressionLimits], Finding], context: RegressionContext
) -> Iterator[Finding]:
    report = context.report
    if not report.channels:
        raise EvidenceError("The fits share no channel.", ACCEPT)
    for row in report.channels:
        if row.measure is None:
            message = "The fits have no ROI, contribution or effect in common for this channel."
            yield Finding("unavailable", message, f"Save both fits whole. {ACCEPT}", row.channel)
        else:
            finding = judge(row, context.limits_for(row.channel))
            causes = factors(report.spend_factor, report.target_factor) if finding.blocks else []
            yield replace(
                finding, message=" ".join([finding.message, *causes]), subject=row.channel
            )


def _effect(row: ChannelChange, limits: RegressionLimits) -> Finding:
    finding = verdict(
        limits.moved(row.change) and row.exceeds_noise,
        f"Its {row.measure} went from {number(row.old)} to {number(row.new)}: "
        f"{percent(row.change, limits.tolerance, signed=True)} "
        f"(limit {percent(limits.tolerance, limits.tolerance)}; Monte Carlo noise "
        f"±{percent(row.noise)}).",
        f"Find what in the change moved it. {ACCEPT}",
        row.change,
        limits.tolerance,
    )
    if finding.blocks or not limits.moved(row.noise):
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
    return replace(
        finding,
        status="warn",
        remedy="Monte Carlo noise could explain this. Keep more draws in both fits.",
    )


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
    report = context.report
    # Predictions that are there but broken are not the missing evidence that skips this check.
    if accepted(context).crps_by_period and not np.isfinite(scored(context.trace).crps).all():
        cause = "Some observations or their predictions are NaN or infinite, so CRPS is unknown."
        raise EvidenceError(cause, "Sample the predictions again, or leave those rows out of both.")
    old, new, limits = report.old_crps, report.new_crps, context.limits
    if old is None or new is None:
        raise MissingEvidence("The fits don't both have predictions of the same observations.")
    change = new / old - 1 if old else math.inf if new else 0.0
    yield verdict(
        limits.worsened(change),
        f"CRPS on the shared observations went from {number(old)} to {number(new)}: "
        f"{percent(change, limits.score_tolerance, signed=True)} (limit "
        f"{percent(limits.score_tolerance, limits.score_tolerance)}).",
        f"The model now predicts worse. Look for a dropped control or a tighter prior. {ACCEPT}",
        change,
        limits.score_tolerance,
    )


def verdicts(context: RegressionContext) -> Iterator[Finding]:
    report, old = context.report, accepted(context)
    if not report.channels:
        raise EvidenceError("The fits share no channel.", ACCEPT)
    now = robustness_by_channel(context, context.trace)
    for row in report.channels:
        blocked = [f.check for f in (*now.get(row.channel, ()), *now.get(None, ())) if f.blocks]
        if not (blocked and old.channels[row.channel].passed_robustness):
            yield Finding(
                "pass",
                "Its robustness verdict is no worse than the baseline's.",
                subject=row.channel,
            )
            continue
        message = f"It passed robustness in the baseline, and is now blocked by {listing(blocked)}."
        if row.evidence_changed:
            yield Finding(
                "fail", message, "See those findings, and cure or waive them.", row.channel
            )
        else:
            remedy = (
                "Its prior and posterior moved only by Monte Carlo noise: it sits at a limit, or "
                "the limit changed."
            )
            yield Finding("warn", message, remedy, row.channel)


CHECKS = (
    Check("regression.effect", partial(_each_channel, _effect), reads=("tolerance",)),
    Check("regression.uncertainty", partial(_each_channel, _uncertainty), reads=("max_widening",)),
    Check("regression.channels", channels),
    Check("regression.predictive", predictive, optional=True, reads=("score_tolerance",)),
    Check("regression.verdicts", verdicts),
    Check("regression.evidence", evidence),
)
