"""Checks that the answers make business sense."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.plausibility import report as plausibility
from pytest_mmm.groups.plausibility.attribution import BY_PERIOD, media_share, target_without_media
from pytest_mmm.groups.plausibility.carry_over import CARRY_OVER
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.groups.plausibility.sign import sign
from pytest_mmm.model.returns import priced_channels, roi_draws, why_no_roi
from pytest_mmm.model.values import LiftTest
from pytest_mmm.policy.tables import Experiment
from pytest_mmm.text import number, suggest

PlausibilityContext = Context[PlausibilityLimits, plausibility.RoiReport]

EXPERIMENT_LEVEL = 0.05
# Smaller tail probabilities are lost to rounding.
SMALLEST_P = 1e-12
CALIBRATE = (
    "Check that the test and the model cover the same dates, places and outcome. If so, calibrate "
    "the model with the test."
)
ALREADY_CALIBRATED = (
    "The model was calibrated with this test, and still disagrees with it. Check the test's units, "
    "and look for a missing control or a tight prior that holds this channel away from it."
)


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


def _declared(context: PlausibilityContext, test: Experiment) -> LiftTest:
    if test.channel not in (channels := context.trace.channels):
        raise EvidenceError(
            f"The model has no channel {test.channel!r}.", suggest(test.channel, channels)
        )
    dates = f" of the spend from {test.start or 'the start'} to {test.end or 'the end'}"
    draws = roi_draws(context.trace, test.channel, (test.start, test.end))
    measure = f"ROI{dates}" if test.start or test.end else "ROI"
    return LiftTest(test.channel, measure, test.roi, test.std_error, draws)


def _deviations(p_value: float) -> float:
    """How many standard deviations from its mean a normal has this two-sided probability."""
    return abs(NormalDist().inv_cdf(p_value / 2))


def _against(test: LiftTest, remedy: str) -> Finding:
    # The lift test's result as the model would predict it: each draw, plus the test's own error.
    error, draws = NormalDist(test.found, test.std_error), test.draws.ravel()
    below = float(np.mean([error.cdf(value) for value in draws.tolist()]))
    p_value = 2 * min(below, 1 - below)
    # Unlike p, which stops at zero, a distance keeps growing with the disagreement.
    distance = abs(float(draws.mean()) - test.found) / math.hypot(draws.std(), test.std_error)
    in_tail = _deviations(max(p_value, SMALLEST_P))
    distance = in_tail if p_value >= SMALLEST_P else max(distance, in_tail)
    return verdict(
        not p_value >= EXPERIMENT_LEVEL,
        f"{test.measure} is {number(draws.mean())} ± {number(draws.std())}, and the lift test "
        f"found {number(test.found)} ± {number(test.std_error)}: p is "
        f"{number(p_value, EXPERIMENT_LEVEL, 2)} (limit {EXPERIMENT_LEVEL:g}).",
        remedy,
        distance,
        _deviations(EXPERIMENT_LEVEL),
        test.channel,
    )


def experiment(context: PlausibilityContext) -> Iterator[Finding]:
    """Each test is judged by itself, so that declaring more can't loosen any."""
    for test in context.policy.experiments:
        try:
            finding = _against(_declared(context, test), CALIBRATE)
        except EvidenceError as error:
            finding = Finding("unavailable", error.cause, error.remedy, test.channel)
        dates = f"{test.start or ''}..{test.end or ''}" if test.start or test.end else None
        yield replace(finding, case=dates)
    try:
        stored = context.trace.lift_tests
    except EvidenceError as error:
        yield Finding("unavailable", error.cause, error.remedy, case="stored")
        return
    for saved in stored:
        yield replace(_against(saved, ALREADY_CALIBRATED), case=saved.case or "stored")
    if not (stored or context.policy.experiments):
        raise MissingEvidence("No lift test is declared or saved.", "Add [[tool.mmm.experiments]].")


CHECKS = (
    Check("plausibility.roi", roi, reads=("roi_range",)),
    Check(
        "plausibility.baseline",
        target_without_media,
        reads=("max_negative_baseline",),
        finds_gross_faults=True,
        mild_cases=(BY_PERIOD,),
    ),
    CARRY_OVER,
    Check("plausibility.media_share", media_share, optional=True, reads=("max_media_share",)),
    Check("plausibility.sign", sign, optional=True),
    Check(
        "plausibility.experiment",
        experiment,
        optional=True,
        subjects=lambda policy: [test.channel for test in policy.experiments],
    ),
)
