"""The limits of `[tool.mmm.regression]`, and their comparisons."""

from __future__ import annotations

from typing import ClassVar

from pytest_mmm.policy.limits import Limits, NonNegative


class RegressionLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("tolerance", "max_widening")

    tolerance: NonNegative = 0.10
    max_widening: NonNegative = 0.5
    score_tolerance: NonNegative = 0.10
    max_regret: NonNegative = 0.02
    per_geo: bool = False

    def moved(self, change: float) -> bool:
        return not abs(change) <= self.tolerance

    def widened(self, widening: float) -> bool:
        return not widening <= self.max_widening

    def worsened(self, change: float) -> bool:
        return not change <= self.score_tolerance

    def regretted(self, regret: float) -> bool:
        return not regret <= self.max_regret
