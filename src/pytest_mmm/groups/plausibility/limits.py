"""The limits of `[tool.mmm.plausibility]`, and their comparisons."""

from __future__ import annotations

from typing import ClassVar

from pytest_mmm.policy.limits import Limits, NonNegative, Positive, Share

MAX_NEGATIVE_PERIODS = 0.1
# The whole 95% interval is below zero. A channel with no effect gets there once in 40 fits at most.
CREDIBLY_NEGATIVE = 0.975


class PlausibilityLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("roi_range", "break_even")

    roi_range: tuple[float, float] = (0, 20)
    break_even: NonNegative = 1.0
    max_negative_baseline: Share = 0.8
    max_media_share: Positive = 0.8

    def __post_init__(self) -> None:
        if not self.roi_range[0] < self.roi_range[1]:
            raise ValueError("roi_range must be [low, high], with low below high")

    def implausible(self, roi: float) -> bool:
        return not self.roi_range[0] <= roi <= self.roi_range[1]

    def negative_baseline(self, probability: float) -> bool:
        return not probability <= self.max_negative_baseline

    def often_negative(self, share_of_periods: float) -> bool:
        return not share_of_periods <= MAX_NEGATIVE_PERIODS

    def too_much_media(self, share: float) -> bool:
        return not share <= self.max_media_share

    def credibly_negative(self, probability: float) -> bool:
        return not probability <= CREDIBLY_NEGATIVE
