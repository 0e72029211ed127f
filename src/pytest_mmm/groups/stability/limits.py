"""The limits of `[tool.mmm.stability]`, and their comparisons."""

from __future__ import annotations

from typing import ClassVar

from pytest_mmm.policy.limits import Limits, Positive


class StabilityLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("max_influence", "max_prior_move")

    max_influence: Positive = 1.0
    max_prior_move: Positive = 0.25

    def swayed(self, sds: float) -> bool:
        return not abs(sds) <= self.max_influence

    def hangs_on_prior(self, move: float) -> bool:
        return not abs(move) <= self.max_prior_move
