"""Checks that the model agrees with lift tests, declared or saved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Context, verdict
from pytest_mmm.groups.plausibility.limits import PlausibilityLimits
from pytest_mmm.model.returns import roi_draws
from pytest_mmm.model.values import LiftTest
from pytest_mmm.numerics.normal_scores import critical_score
from pytest_mmm.policy.tables import Experiment
from pytest_mmm.text import number, suggest

_Context = Context[PlausibilityLimits, Any]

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


def _declared(context: _Context, test: Experiment) -> LiftTest:
    if test.channel not in (channels := context.trace.channels):
        raise EvidenceError(
            f"The model has no channel {test.channel!r}.", suggest(test.channel, channels)
        )
    dates = f" of the spend from {test.start or 'the start'} to {test.end or 'the end'}"
    draws = roi_draws(context.trace, test.channel, (test.start, test.end))
    measure = f"ROI{dates}" if test.start or test.end else "ROI"
    return LiftTest(test.channel, measure, test.roi, test.std_error, draws)


def _against(test: LiftTest, remedy: str) -> Finding:
    # The lift test's result as the model would predict it: each draw, plus the test's own error.
    error, draws = NormalDist(test.found, test.std_error), test.draws.ravel()
    below = float(np.mean([error.cdf(value) for value in draws.tolist()]))
    p_value = 2 * min(below, 1 - below)
    # Unlike p, which stops at zero, a distance keeps growing with the disagreement.
    distance = abs(float(draws.mean()) - test.found) / math.hypot(draws.std(), test.std_error)
    in_tail = critical_score(max(p_value, SMALLEST_P))
    distance = in_tail if p_value >= SMALLEST_P else max(distance, in_tail)
    return verdict(
        not p_value >= EXPERIMENT_LEVEL,
        f"{test.measure} is {number(draws.mean())} ± {number(draws.std())}, and the lift test "
        f"found {number(test.found)} ± {number(test.std_error)}: p is "
        f"{number(p_value, EXPERIMENT_LEVEL, 2)} (limit {EXPERIMENT_LEVEL:g}).",
        remedy,
        distance,
        critical_score(EXPERIMENT_LEVEL),
        test.channel,
    )


def experiment(context: _Context) -> Iterator[Finding]:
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
