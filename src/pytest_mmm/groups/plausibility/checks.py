"""Checks that the answers make business sense."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.plausibility import report as plausibility
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.model.returns import priced_channels, roi_draws, why_no_roi
from pytest_mmm.policy.tables import Experiment
from pytest_mmm.text import number, percent, suggest

PlausibilityContext = Context[PlausibilityLimits, plausibility.RoiReport]

DOUBTFUL_FROM = 0.2
EXPERIMENT_LEVEL = 0.05


def roi(context: PlausibilityContext) -> Iterator[Finding]:
    trace, rows = context.trace, context.report.channels
    priced, unpaid = priced_channels(trace), trace.layout.media.unpaid_channels()
    for row in rows:
        if row.channel in unpaid and row.channel not in priced:
            yield Finding(
                "skipped", "An organic channel has no spend, and so no ROI.", subject=row.channel
            )
            continue
        if error := why_no_roi(trace, row.channel):
            yield Finding("unavailable", error.cause, error.remedy, row.channel)
            continue
        low, high = context.limits_for(row.channel).roi_range
        nearest = low if row.roi - low < high - row.roi else high
        yield verdict(
            row.is_implausible,
            f"ROI is {number(row.roi, nearest)} (90% interval {number(row.roi_low)} to "
            f"{number(row.roi_high)}; limits {low:g} to {high:g}).",
            "Check the units of spend and target, and look for a missing control that moves with "
            "this channel. If the ROI is right, set this channel's roi_range.",
            row.roi,
            nearest,
            row.channel,
        )


def target_without_media(context: PlausibilityContext) -> Iterator[Finding]:
    probability, limits = plausibility.media_exceed_target(context.trace), context.limits
    limit = limits.max_negative_baseline
    message = (
        "The probability that media explain more than the whole target is "
        f"{percent(probability, limit)} (limit {percent(limit, limit)})."
    )
    remedy = (
        "Without media the target would be negative. Tighten the channels' priors, or add the "
        "missing trend or controls."
    )
    finding = verdict(limits.negative_baseline(probability), message, remedy, probability, limit)
    doubtful = not finding.blocks and probability >= DOUBTFUL_FROM
    yield replace(finding, status="warn", remedy=remedy) if doubtful else finding


def _against(context: PlausibilityContext, test: Experiment, level: float) -> Finding:
    if test.channel not in (channels := context.trace.layout.channels):
        raise EvidenceError(
            f"The model has no channel {test.channel!r}.", suggest(test.channel, channels)
        )
    draws = roi_draws(context.trace, test.channel, (test.start, test.end)).ravel()
    # The lift test's result as the model would predict it: each draw, plus the test's own error.
    below = float(
        np.mean([NormalDist(test.roi, test.std_error).cdf(roi) for roi in draws.tolist()])
    )
    p_value = 2 * min(below, 1 - below)
    dates = (
        f" from {test.start or 'the start'} to {test.end or 'the end'}"
        if test.start or test.end
        else ""
    )
    return verdict(
        not p_value >= level,
        f"ROI{dates} is {number(draws.mean())} ± {number(draws.std())}, and the lift test found "
        f"{test.roi:g} ± {test.std_error:g}: p is {number(p_value, level, 2)} (limit {level:.2g}).",
        "Calibrate the model with the lift test, or check that both cover the same dates and "
        "outcome.",
        p_value,
        level,
        test.channel,
    )


def experiment(context: PlausibilityContext) -> Iterator[Finding]:
    tests = context.policy.experiments
    if not tests:
        raise MissingEvidence("No lift test is declared.", "Add [[tool.mmm.experiments]].")
    for test in tests:
        try:
            finding = _against(context, test, EXPERIMENT_LEVEL / len(tests))
        except EvidenceError as error:
            finding = Finding("unavailable", error.cause, error.remedy, test.channel)
        dates = f"{test.start or ''}..{test.end or ''}" if test.start or test.end else None
        yield replace(finding, case=dates)


CHECKS = (
    Check("plausibility.roi", roi, reads=("roi_range",)),
    Check(
        "plausibility.baseline",
        target_without_media,
        reads=("max_negative_baseline",),
        finds_gross_faults=True,
    ),
    Check(
        "plausibility.experiment",
        experiment,
        optional=True,
        subjects=lambda policy: [test.channel for test in policy.experiments],
    ),
)
