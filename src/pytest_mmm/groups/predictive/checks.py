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
from pytest_mmm.groups.predictive.influence import MAX_PARETO_K, pareto_k
from pytest_mmm.groups.predictive.limits import NOMINAL_COVERAGE, PredictiveLimits
from pytest_mmm.groups.predictive.report import (
    HOLDOUT,
    HoldoutReport,
    PredictiveContext,
    holdout_scores,
    own_scores,
)
from pytest_mmm.groups.predictive.scoring import PredictiveReport, residual_autocorrelation
from pytest_mmm.model.series import is_constant
from pytest_mmm.policy.tables import Policy
from pytest_mmm.text import count, number, percent

MAX_AUTOCORRELATION = 0.3
# With fewer observations, sound intervals fall under the default limit too often to block.
FEW_OBSERVATIONS = 30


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
    judge: Callable[[PredictiveReport, PredictiveLimits], Finding], context: PredictiveContext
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
            yield Finding("unavailable", message, "Leave those rows out of both.", subject)
        else:
            yield replace(judge(report, context.limits), subject=subject)


def _fit(report: PredictiveReport, limits: PredictiveLimits) -> Finding:
    if math.isnan(report.r2):
        return Finding(
            "unavailable",
            "The observations don't vary, so there is no R².",
            "Score a longer period.",
        )
    scores = [
        ("R²", report.r2, limits.min_r2, limits.low_r2(report.r2)),
        (
            "NRMSE",
            report.nrmse,
            limits.max_nrmse,
            limits.high_score(report.nrmse, limits.max_nrmse),
        ),
        ("CRPS", report.crps, limits.max_crps, limits.high_score(report.crps, limits.max_crps)),
    ]
    shown = (
        f"{name} {number(v, limit)}" + ("" if limit is None else f" (limit {limit:g})")
        for name, v, limit, _ in scores
    )
    _, value, limit, breached = max(scores, key=lambda score: score[3])
    return verdict(
        breached,
        f"{', '.join(shown)}, on {count(report.num_observations, 'observation')}.",
        "Plot fitted against observed (--mmm-html), and add what is missing: trend, seasonality "
        "or a control.",
        value,
        limit,
    )


def _coverage(report: PredictiveReport, limits: PredictiveLimits) -> Finding:
    share, size, limit = (
        report.coverage[f"{NOMINAL_COVERAGE:g}"],
        report.num_observations,
        limits.min_coverage,
    )
    finding = verdict(
        limits.low_coverage(share),
        f"90% intervals cover {percent(share, limit)} of {count(size, 'observation')} (limit "
        f"{percent(limit, limit)}).",
        "The model is too sure of itself. Check that the predictions include the noise, and try "
        "a likelihood with heavier tails.",
        share,
        limit,
    )
    if finding.blocks and size < FEW_OBSERVATIONS:
        odds = NOMINAL_COVERAGE / (1 - NOMINAL_COVERAGE)
        chance = (
            sum(math.comb(size, k) * odds**k for k in range(round(share * size) + 1))
            / (1 + odds) ** size
        )
        if chance > 0.05:
            remedy = (
                f"Sound intervals do this badly {percent(chance)} of the time. Score more "
                "observations."
            )
            return replace(finding, status="warn", remedy=remedy)
    return finding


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
    yield from _each_sample(_fit, context)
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
    yield verdict(
        abs(value) > limit,
        f"The residuals' lag-one autocorrelation is {number(value, limit)} (limit "
        f"{number(limit)}).",
        "The model misses a pattern in time, so its intervals are too narrow. Add trend, "
        "seasonality or longer carry-over.",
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
        f"var_name={name!r}), and model them as events.",
        top,
        MAX_PARETO_K,
    )


def _declared_holdout(policy: Policy) -> list[str]:
    return [HOLDOUT] if policy.of(PredictiveLimits).holdout else []


CHECKS = (
    Check(
        "predictive.fit",
        fit,
        reads=("min_r2", "max_nrmse", "max_crps"),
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
