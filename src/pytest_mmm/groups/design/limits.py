"""The limits of `[tool.mmm.design]`, and their comparisons."""

from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta

from pytest_mmm.policy.limits import LARGE, Limits, Names

MIN_ROWS_PER_INPUT = 4


class DesignLimits(Limits, frozen=True):
    CEILINGS: ClassVar = ("vif_threshold", "near_constant_threshold")

    vif_threshold: Annotated[float, Meta(ge=1, le=LARGE)] = 10
    near_constant_threshold: Annotated[float, Meta(gt=0, le=1)] = 0.99
    variables: Names | None = None
    pooled: bool = False

    def high_vif(self, vif: float) -> bool:
        return not vif <= self.vif_threshold

    def near_constant(self, dominant_share: float) -> bool:
        return not dominant_share < self.near_constant_threshold

    def too_few_rows(self, rows_per_input: float) -> bool:
        return not rows_per_input >= MIN_ROWS_PER_INPUT
