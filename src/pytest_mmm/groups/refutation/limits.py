"""The limits of `[tool.mmm.refutation]`, and their comparisons."""

from __future__ import annotations

from typing import ClassVar

from pytest_mmm.policy.limits import Limits, Positive, Share


class RefutationLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("min_confounder_strength",)

    max_placebo_share: Share = 0.15
    min_confounder_strength: Positive = 1.0

    def credulous(self, share: float) -> bool:
        return not share <= self.max_placebo_share

    def erased(self, strength: float) -> bool:
        return not strength > self.min_confounder_strength
