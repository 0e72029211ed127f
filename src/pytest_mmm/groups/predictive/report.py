"""The scores of the fit and of its holdout, side by side."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType

from pytest_mmm.errors import MissingEvidence
from pytest_mmm.groups.base import Context
from pytest_mmm.groups.predictive import scoring, yardsticks
from pytest_mmm.groups.predictive.influence import MAX_PARETO_K, pareto_k
from pytest_mmm.groups.predictive.limits import PredictiveLimits
from pytest_mmm.groups.predictive.scoring import PredictiveReport

HOLDOUT = "holdout"


@dataclass(frozen=True)
class HoldoutReport(PredictiveReport):
    num_in_training: int
    naive_rmse: float
    naive_p_value: float
    relative_width: float
    coverage_p_value: float


@dataclass(frozen=True)
class PredictiveFigures(PredictiveReport):
    """The fit's own scores, which are NaN where only a holdout could be scored."""

    holdout: HoldoutReport | UnsetType = UNSET
    residual_autocorrelation: float | UnsetType = UNSET
    max_pareto_k: float | UnsetType = UNSET
    num_high_pareto_k: int | UnsetType = UNSET


PredictiveContext = Context[PredictiveLimits, PredictiveFigures]

_UNSCORED: dict[str, Any] = dict.fromkeys((f.name for f in fields(PredictiveReport)), math.nan)
_UNSCORED |= {"scale": "original", "num_observations": 0, "num_unscored": 0, "coverage": {}}


def own_scores(context: PredictiveContext) -> PredictiveReport | Exception:
    return context.memo.attempt("own", lambda: scoring.report(scoring.scored(context.trace)))


def holdout_scores(context: PredictiveContext) -> HoldoutReport | Exception:
    def score() -> HoldoutReport:
        found, seen = scoring.scored_holdout(context.trace, context.limits.holdout)
        return HoldoutReport(
            **vars(scoring.report(found)),
            **yardsticks.against_naive(context.trace, found),
            num_in_training=seen,
            coverage_p_value=yardsticks.coverage_p_value(context.trace, found),
        )

    return context.memo.attempt(HOLDOUT, score)


def measure(context: PredictiveContext) -> PredictiveFigures:
    """Whatever could be worked out. The check that a figure belongs to says why it is absent."""
    trace, found = context.trace, dict[str, Any]()
    if isinstance(own := own_scores(context), PredictiveReport):
        found |= vars(own)
    if isinstance(held_out := holdout_scores(context), HoldoutReport):
        found[HOLDOUT] = held_out
    serial = context.memo.attempt("serial", lambda: scoring.residual_autocorrelation(trace))
    if isinstance(serial, tuple) and not math.isnan(serial[0]):
        found["residual_autocorrelation"] = serial[0]
    sway = context.memo.attempt("sway", lambda: pareto_k(trace))
    if isinstance(sway, np.ndarray) and not np.isnan(sway).all():
        found["max_pareto_k"] = float(np.nanmax(sway))
        found["num_high_pareto_k"] = int((sway > MAX_PARETO_K).sum())
    if not found:
        raise MissingEvidence("There is nothing to score.")
    return PredictiveFigures(**_UNSCORED | found)
