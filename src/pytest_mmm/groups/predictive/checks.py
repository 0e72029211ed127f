"""Checks that the model predicts what was observed, in the fit and in a holdout."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, verdict
from pytest_mmm.groups.predictive.accuracy import accuracy, is_written
from pytest_mmm.groups.predictive.influence import MAX_PARETO_K, pareto_k
from pytest_mmm.groups.predictive.limits import HOLDOUT_LEVEL, NOMINAL_COVERAGE, PredictiveLimits
from pytest_mmm.groups.predictive.report import (
    HOLDOUT,
    HoldoutReport,
    PredictiveContext,
    holdout_scores,
    own_scores,
)
from pytest_mmm.groups.predictive.scoring import PredictiveReport, residual_autocorrelation
from pytest_mmm.model.series import is_constant
from pytest_mmm.numerics.forecasts import misses_p_value
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import count, number, percent

MAX_AUTOCORRELATION = 0.3
# With fewer observations, sound intervals fall under the default limit too often to block.
FEW_OBSERVATIONS = 30
FEW_OBSERVATIONS_LEVEL = 0.05


def _samples(context: PredictiveContext) -> dict[str | None, PredictiveReport | Exception]:
    """The fit's own scores, under None, and the holdout's. Either may stand alone."""
    own, held_out = own_scores(context), holdout_scores(context)
    if isinstance(held_out, MissingEvidence) and not context.limits.holdout:
        if isinstance(own, MissingEvidence):
            raise own
        return {None: own}
    return (
        {HOLDOUT: held_out} if isinstance(own, MissingEvidence) else {None: own, HOLDOUT: held_out}
    )


def _each_sample(
    judge: Callable[[PredictiveReport, PredictiveContext], Iterator[Finding]],
    context: PredictiveContext,
) -> Iterator[Finding]:
    for subject, report in _samples(context).items():
        if isinstance(report, EvidenceError):
            yield Finding("unavailable", report.cause, report.remedy, subject)
        elif isinstance(report, Exception):
            raise report
        elif report.num_unscored:
            message = (
                f"{count(report.num_unscored, 'observation')} or their predictions are NaN or "
                "infinite."
            )
            remedy = (
                "Leave out of both the rows that were never observed. Where a prediction is at "
                "fault, look for missing inputs or overflow."
            )
            yield Finding("unavailable", message, remedy, subject)
        else:
            yield from (replace(finding, subject=subject) for finding in judge(report, context))


def _chance_of_coverage(report: PredictiveReport, context: PredictiveContext) -> float | None:
    """How often sound intervals cover as little, where that is often enough to excuse it."""
    size = report.num_observations
    if isinstance(report, HoldoutReport) and not is_written(context, "coverage_tolerance"):
        return report.coverage_p_value if report.coverage_p_value >= HOLDOUT_LEVEL else None
    if size >= FEW_OBSERVATIONS:
        return None
    misses = round(size * (1 - report.coverage[f"{NOMINAL_COVERAGE:g}"]))
    chance = misses_p_value(misses, size, 1 - NOMINAL_COVERAGE)
    return chance if chance > FEW_OBSERVATIONS_LEVEL else None


def _coverage(report: PredictiveReport, context: PredictiveContext) -> Iterator[Finding]:
    share, limit = report.coverage[f"{NOMINAL_COVERAGE:g}"], context.limits.min_coverage
    finding = verdict(
        context.limits.low_coverage(share),
        f"90% intervals cover {percent(share, limit)} of "
        f"{count(report.num_observations, 'observation')} (limit {percent(limit, limit)}).",
        "The predictions are biased, or too sure of themselves. Check that they include the "
        "noise. If the misses lie on one side, look for a missing trend or control; if on both, "
        "try a likelihood with heavier tails.",
        share,
        limit,
    )
    if finding.blocks and (chance := _chance_of_coverage(report, context)):
        remedy = (
            f"Sound intervals can do this badly about {percent(chance)} of the time. Score more "
            "observations."
        )
        finding = replace(finding, status="warn", remedy=remedy)
    yield finding


def _has_constant_target(context: PredictiveContext) -> bool:
    try:
        return is_constant(context.trace.layout.observations.target())
    except EvidenceError:
        return False  # The scores below need the target too, and say what is wrong with it.


def fit(context: PredictiveContext) -> Iterator[Finding]:
    if _has_constant_target(context):
        yield Finding(
            "fail",
            "The target is the same in every period, so no effect can be learnt from it.",
            "Check the target that the model was given, and fit it again.",
            case="constant_target",
        )
        return
    yield from _each_sample(accuracy, context)
    held_out = holdout_scores(context)
    if isinstance(held_out, HoldoutReport) and (seen := held_out.num_in_training):
        message = (
            f"{count(seen, 'observation')} in the holdout share their labels with the training "
            "data."
        )
        remedy = "Check that the model wasn't fitted on them."
        yield Finding("warn", message, remedy, HOLDOUT, seen, 0, case="in_training")


def residuals(context: PredictiveContext) -> Iterator[Finding]:
    value, periods = residual_autocorrelation(context.trace)
    if math.isnan(value):
        raise MissingEvidence("The residuals don't form a series that varies.")
    # Three standard errors, so that a short series doesn't warn by chance.
    limit = max(MAX_AUTOCORRELATION, 3 / math.sqrt(periods))
    limit = math.copysign(limit, value)
    remedy = (
        "The model misses a pattern in time, so its intervals may be too narrow. Add trend, "
        "seasonality or longer carry-over."
        if value > 0
        else "The residuals alternate. Look for sales that are booked in the wrong period, or "
        "inputs that are dated a period off."
    )
    yield verdict(
        abs(value) > abs(limit),
        f"The residuals' lag-one autocorrelation is {number(value, limit)} (limit "
        f"{number(limit)}).",
        remedy,
        value,
        limit,
    )


def loo(context: PredictiveContext) -> Iterator[Finding]:
    values = pareto_k(context.trace)
    if np.isnan(values).all():
        raise EvidenceError(
            "Pareto k can't be computed from this log likelihood.", "Keep more draws."
        )
    name = str(context.trace.layout.observations.log_likelihood().name)
    high, top = int((values > MAX_PARETO_K).sum()), float(np.nanmax(values))
    yield verdict(
        high > 0,
        f"Pareto k is above {MAX_PARETO_K} for {high:,} of {values.size:,} observations; the "
        f"highest is {number(top, MAX_PARETO_K)}.",
        "Single observations sway the fit. Find them with az.loo(idata, pointwise=True, "
        f"var_name={name!r}). Model those with a known cause as events, and for the rest "
        "try a likelihood with heavier tails.",
        top,
        MAX_PARETO_K,
    )


def _declared_holdout(policy: Policy) -> list[str]:
    return [HOLDOUT] if policy.of(PredictiveLimits).holdout else []


CHECKS = (
    Check(
        "predictive.fit",
        fit,
        reads=("min_r2", "max_nrmse", "max_crps", "max_mape"),
        subjects=_declared_holdout,
        finds_gross_faults=True,
    ),
    Check(
        "predictive.coverage",
        partial(_each_sample, _coverage),
        reads=("coverage_tolerance",),
        subjects=_declared_holdout,
    ),
    Check("predictive.residuals", residuals, optional=True, warns_only=True),
    Check("predictive.loo", loo, optional=True, warns_only=True),
)
