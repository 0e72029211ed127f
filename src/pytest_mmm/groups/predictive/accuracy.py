"""Judges how close the predictions come: by the limits, and a holdout by a naive forecast too."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from pytest_mmm.findings import Finding
from pytest_mmm.groups.predictive.limits import HOLDOUT_LEVEL, MAX_RELATIVE_WIDTH, PredictiveLimits
from pytest_mmm.groups.predictive.report import HoldoutReport, PredictiveContext
from pytest_mmm.groups.predictive.scoring import PredictiveReport
from pytest_mmm.text import count, number, percent

IN_SAMPLE = (
    "Plot fitted against observed (--mmm-html), and add what is missing: trend, seasonality or a "
    "control."
)
HELD_OUT = (
    "Check the holdout's inputs and units. Then look for a trend that runs on wrongly, a change "
    "that no input records, or more flexibility than the data support."
)


class _Score(NamedTuple):
    case: str | None
    text: str
    value: float
    limit: float | None
    is_breached: bool


def is_written(context: PredictiveContext, key: str) -> bool:
    return key in context.policy.limits.get(PredictiveLimits, {})


def _scores(report: PredictiveReport, limits: PredictiveLimits, by_r2: bool) -> list[_Score]:
    def score(case: str | None, name: str, value: float, limit: float | None) -> _Score:
        show = percent if case == "mape" else number
        bound = "" if limit is None else percent(limit, limit) if case == "mape" else f"{limit:g}"
        text = f"{name} {show(value, limit)}" + (bound and f" (limit {bound})")
        is_breached = limits.high_score(value, limit) if case else by_r2 and limits.low_r2(value)
        return _Score(case, text, value, limit, is_breached)

    scores = [
        score(None, "R²", report.r2, limits.min_r2 if by_r2 else None),
        score("nrmse", "NRMSE", report.nrmse, limits.max_nrmse),
        score("crps", "CRPS", report.crps, limits.max_crps),
        score("mape", "MAPE", report.mape, limits.max_mape),
    ]
    return [found for found in scores if found.limit is not None or not math.isnan(found.value)]


def _against_naive(report: HoldoutReport, scores: str) -> Finding:
    """The value is the RMSE over the naive forecast's, except where the fault is the width."""
    ratio = report.rmse / report.naive_rmse if report.naive_rmse else math.inf if report.rmse else 1
    message = (
        f"{scores} RMSE is {number(report.rmse, report.naive_rmse)}, against "
        f"{number(report.naive_rmse)} for a naive forecast from the nearest training periods"
    )
    chance = f"p is {number(report.naive_p_value, HOLDOUT_LEVEL, 2)}, limit {HOLDOUT_LEVEL:g}"
    if not report.naive_p_value >= HOLDOUT_LEVEL:
        message += f": worse by more than chance explains ({chance})."
        return Finding("fail", message, HELD_OUT, None, ratio, 1, case="naive")
    shows_skill = report.r2 > 0 and ratio <= 1
    if not shows_skill and (width := report.relative_width) > MAX_RELATIVE_WIDTH:
        message += (
            f". The intervals are {number(width, MAX_RELATIVE_WIDTH)} times as wide as that "
            f"forecast and the target's own spread call for (limit {MAX_RELATIVE_WIDTH:g})."
        )
        remedy = f"Intervals this wide would cover a bad forecast too. {HELD_OUT}"
        return Finding("fail", message, remedy, None, width, MAX_RELATIVE_WIDTH, case="width")
    if ratio > 1 and not report.r2 > 0:
        message += f": worse, but chance could explain it ({chance})."
        remedy = "This holdout shows no skill. Hold out more periods, or ones in which more varies."
        return Finding("warn", message, remedy, None, ratio, 1, case="naive")
    return Finding("pass", f"{message}.", value=ratio, threshold=1)


def accuracy(report: PredictiveReport, context: PredictiveContext) -> Iterator[Finding]:
    """A finding for each fault, so that accepting one hides no other."""
    is_held_out = isinstance(report, HoldoutReport)
    has_naive = isinstance(report, HoldoutReport) and not math.isnan(report.naive_rmse)
    # R² compares with the holdout's own mean, which no forecast knows.
    by_r2 = not has_naive or is_written(context, "min_r2")
    scores = _scores(report, context.limits, by_r2)
    size = count(report.num_observations, "observation")
    message = f"{', '.join(score.text for score in scores)}, on {size}."
    remedy, faults = HELD_OUT if is_held_out else IN_SAMPLE, []
    for score in (score for score in scores if score.is_breached):
        if math.isnan(score.value):
            name = score.text.split()[0]
            cause = "are all zero" if score.case == "mape" else "don't vary"
            lack = f"The observations {cause}, so there is no {name}."
            faults.append(Finding("unavailable", lack, "Score a longer period.", case=score.case))
        else:
            figures = score.value, score.limit
            text = f"{score.text}, on {size}." if faults else message
            faults.append(Finding("fail", text, remedy, None, *figures, case=score.case))
    overall = Finding("pass", message, value=report.r2, threshold=context.limits.min_r2)
    if isinstance(report, HoldoutReport) and has_naive:
        overall = _against_naive(report, message)
    yield from faults
    if overall.blocks or not faults:
        yield overall
