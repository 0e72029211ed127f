"""The limits of `[tool.mmm.predictive]`, and their comparisons."""

from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta

from pytest_mmm.policy.limits import LARGE, Limits, Positive, Share

NOMINAL_COVERAGE = 0.9
# The share of sound forecasts that each of a holdout's two tests of chance may block.
HOLDOUT_LEVEL = 0.01
# Intervals this many times as wide as are called for would cover almost any error.
MAX_RELATIVE_WIDTH = 3


class PredictiveLimits(Limits, frozen=True):
    PATHS: ClassVar = ("holdout",)

    min_r2: Annotated[float, Meta(ge=-LARGE, le=1)] = 0
    max_nrmse: Positive | None = None
    max_crps: Positive | None = None
    max_mape: Positive | None = None
    coverage_tolerance: Share = 0.10
    holdout: str | None = None

    @property
    def min_coverage(self) -> float:
        return round(NOMINAL_COVERAGE - self.coverage_tolerance, 12)

    def low_r2(self, r2: float) -> bool:
        return not r2 > self.min_r2

    def low_coverage(self, coverage: float) -> bool:
        return not coverage >= self.min_coverage

    @staticmethod
    def high_score(score: float, limit: float | None) -> bool:
        return limit is not None and not score <= limit
