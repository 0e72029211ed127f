"""The limits of `[tool.mmm.plausibility]`, and their comparisons."""

from __future__ import annotations

from typing import ClassVar

from pytest_mmm.policy.limits import Limits, NonNegative, Share


class PlausibilityLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("roi_range", "break_even")

    roi_range: tuple[float, float] = (0, 20)
    break_even: NonNegative = 1.0
    max_negative_baseline: Share = 0.8

    def __post_init__(self) -> None:
        if not self.roi_range[0] < self.roi_range[1]:
            raise ValueError("roi_range must be [low, high], with low below high")

    def implausible(self, roi: float) -> bool:
        return not self.roi_range[0] <= roi <= self.roi_range[1]

    def negative_baseline(self, probability: float) -> bool:
        return not probability <= self.max_negative_baseline
