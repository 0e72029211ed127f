"""The limits of `[tool.mmm.robustness]`, and their comparisons."""

from __future__ import annotations

from typing import Annotated, ClassVar

from msgspec import Meta

from pytest_mmm.policy.limits import LARGE, Level, Limits, Names, Positive, Share

FRAGILE_RV_THRESHOLD = 0.10
PRIOR_DOMINATED_CONTRACTION = 0.20
EVIDENCE_LEVEL = 0.05
UNTRUSTED_RHAT = 1.1
PRIOR_RANGE = 0.998


class RobustnessLimits(Limits, frozen=True):
    BY_CHANNEL: ClassVar = ("min_rv", "min_contraction", "evidence_level")
    CEILINGS: ClassVar = ("q", "evidence_level")

    min_rv: Share = FRAGILE_RV_THRESHOLD
    min_contraction: Annotated[float, Meta(ge=-LARGE, le=1)] = PRIOR_DOMINATED_CONTRACTION
    q: Positive = 1.0
    evidence_level: Level = EVIDENCE_LEVEL
    channels: Names | None = None
    per_geo: bool = False

    def fragile(self, robustness_value: float) -> bool:
        return not robustness_value >= self.min_rv

    def prior_dominated(self, contraction: float) -> bool:
        return not contraction >= self.min_contraction

    def unsupported(self, p_value: float) -> bool:
        return not p_value <= self.evidence_level
