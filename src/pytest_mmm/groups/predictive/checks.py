"""Checks that the model predicts what was observed, in the fit and in a holdout."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_mmm.errors import EvidenceError, MissingEvidence, MmmError, TraceError
from pytest_mmm.findings import Finding
from pytest_mmm.groups.base import Check, Context, verdict
from pytest_mmm.groups.predictive import holdout
from pytest_mmm.groups.predictive import report as predictive
from pytest_mmm.groups.predictive.report import PredictiveReport
from pytest_mmm.hooks import hookimpl
from pytest_mmm.policy.limits import NOMINAL_COVERAGE, PredictiveLimits
from pytest_mmm.text import count, number, percent

HOLDOUT = "holdout"
MAX_PARETO_K = 0.7
MAX_AUTOCORRELATION = 0.3
# With fewer observations, sound intervals fall under the default limit too often to block.
FEW_OBSERVATIONS = 30


def _reports(context: Context) -> dict[str | None, PredictiveReport | MmmError]:
    """The fit's own, under None, and the holdout's. Either may stand alone."""
    trace, declared = context.trace, context.policy.predictive.holdout

    def held_out() -> PredictiveReport:
        paired = holdout.find(trace, declared)
        report = predictive.report(predictive.scored_pair(paired))
        seen = holdout.seen_in_training(trace, paired)
        context.report[HOLDOUT] = report.to_dict() | {"num_in_training": seen}
        return report

    def own() -> PredictiveReport:
        report = predictive.report(predictive.scored(trace))
        context.report.update(report.to_dict())
        return report

    found: dict[str | None, PredictiveReport | MmmError] = {}
    for subject, compute in ((None, own), (HOLDOUT, held_out)):
        try:
            found[subject] = context.memo.get(subject, compute)
        except MmmError as error:
            found[subject] = error
    absent = {s: item for s, item in found.items() if isinstance(item, MissingEvidence)}
    if len(absent) == 2 and not declared:
        raise absent[None]
    return {s: item for s, item in found.items() if s not in absent or (s and declared)}


def _each_sample(
    judge: Callable[[PredictiveReport, PredictiveLimits], Finding], context: Context
) -> Iterator[Finding]:
    for subject, report in _reports(context).items():
        if isinstance(report, TraceError):
            raise report
        if isinstance(report, MmmError):
            yield Finding("unavailable", report.cause, report.remedy, subject)
        elif report.num_unscored:
            message = (
                f"{count(report.num_unscored, 'observation')} or their predictions are NaN or "
                "infinite."
            )
            yield Finding("unavailable", message, "Leave those rows out of both.", subject)
        else:
            yield replace(judge(report, context.policy.predictive), subject=subject)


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


def fit(context: Context) -> Iterator[Finding]:
    yield from _each_sample(_fit, context)
    if seen := context.report.get(HOLDOUT, {}).get("num_in_training"):
        message = (
            f"{count(seen, 'observation')} in the holdout share their labels with the training "
            "data."
        )
        yield Finding(
            "warn", message, "Check that the model wasn't fitted on them.", HOLDOUT, seen, 0
        )


def residuals(context: Context) -> Iterator[Finding]:
    value, periods = predictive.residual_autocorrelation(context.trace)
    if math.isnan(value):
        raise MissingEvidence("The residuals don't form a series that varies.")
    # Three standard errors, so that a short series doesn't warn by chance.
    limit = max(MAX_AUTOCORRELATION, 3 / math.sqrt(periods))
    context.report["residual_autocorrelation"] = value
    yield verdict(
        abs(value) > limit,
        f"The residuals' lag-one autocorrelation is {number(value, limit)} (limit "
        f"{number(limit)}).",
        "The model misses a pattern in time, so its intervals are too narrow. Add trend, "
        "seasonality or longer carry-over.",
        value,
        limit,
    )


def loo(context: Context) -> Iterator[Finding]:
    values = predictive.pareto_k(context.trace)
    if np.isnan(values).all():
        raise EvidenceError(
            "Pareto k can't be computed from this log likelihood.", "Keep more draws."
        )
    high, top = int((values > MAX_PARETO_K).sum()), float(np.nanmax(values))
    context.report.update(max_pareto_k=top, num_high_pareto_k=high)
    yield verdict(
        high > 0,
        f"Pareto k is above {MAX_PARETO_K} for {high:,} of {values.size:,} observations; the "
        f"highest is {number(top, MAX_PARETO_K)}.",
        "Single observations sway the fit. Find them with az.loo(idata, pointwise=True), and "
        "model them as events.",
        top,
        MAX_PARETO_K,
    )


@hookimpl
def mmm_checks() -> list[Check]:
    return [
        Check("predictive.fit", fit),
        Check("predictive.coverage", partial(_each_sample, _coverage)),
        Check("predictive.residuals", residuals, optional=True, warns_only=True),
        Check("predictive.loo", loo, optional=True, warns_only=True),
    ]
