"""Each group's limits. A comparison is written here once, and a NaN always breaches it."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

FRAGILE_RV_THRESHOLD = 0.10
PRIOR_DOMINATED_CONTRACTION = 0.20
UNTRUSTED_RHAT = 1.1
NOMINAL_COVERAGE = 0.9

_LARGE = 1e300
Finite = Annotated[float, Meta(ge=-_LARGE, le=_LARGE)]
Positive = Annotated[float, Meta(gt=0, le=_LARGE)]
NonNegative = Annotated[float, Meta(ge=0, le=_LARGE)]
Share = Annotated[float, Meta(ge=0, le=1)]
Level = Annotated[float, Meta(gt=0, lt=1)]
Names = Annotated[tuple[str, ...], Meta(min_length=1)]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the policy."""


def _require_range(bounds: tuple[float, float] | None) -> None:
    if bounds is not None and not bounds[0] < bounds[1]:
        raise ValueError("roi_range must be [low, high], with low below high")


class McmcLimits(Table, frozen=True):
    rhat_threshold: Annotated[float, Meta(ge=1, le=_LARGE)] = 1.01
    ess_threshold: NonNegative = 400
    max_divergences: Annotated[int, Meta(ge=0)] = 0
    min_bfmi: NonNegative = 0.3
    var_names: Names | None = None

    def high_rhat(self, rhat: Any) -> Any:
        return np.logical_not(rhat < self.rhat_threshold)

    def low_ess(self, ess: Any) -> Any:
        return np.logical_not(ess > self.ess_threshold)

    def low_bfmi(self, bfmi: float) -> bool:
        return not bfmi >= self.min_bfmi

    def too_divergent(self, divergences: int) -> bool:
        return divergences > self.max_divergences


class RobustnessLimits(Table, frozen=True):
    min_rv: Share = FRAGILE_RV_THRESHOLD
    min_contraction: Annotated[float, Meta(ge=-_LARGE, le=1)] = PRIOR_DOMINATED_CONTRACTION
    q: Positive = 1.0
    evidence_level: Level = 0.05
    channels: Names | None = None
    per_geo: bool = False

    def fragile(self, robustness_value: float) -> bool:
        return not robustness_value >= self.min_rv

    def prior_dominated(self, contraction: float) -> bool:
        return not contraction >= self.min_contraction

    def unsupported(self, p_value: float) -> bool:
        return not p_value <= self.evidence_level


class DesignLimits(Table, frozen=True):
    vif_threshold: Annotated[float, Meta(ge=1, le=_LARGE)] = 10
    near_constant_threshold: Annotated[float, Meta(gt=0, le=1)] = 0.99
    variables: Names | None = None
    pooled: bool = False

    def high_vif(self, vif: float) -> bool:
        return not vif <= self.vif_threshold

    def near_constant(self, dominant_share: float) -> bool:
        return not dominant_share < self.near_constant_threshold


class PredictiveLimits(Table, frozen=True):
    min_r2: Annotated[float, Meta(ge=-_LARGE, le=1)] = 0
    max_nrmse: Positive | None = None
    max_crps: Positive | None = None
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


class PlausibilityLimits(Table, frozen=True):
    roi_range: tuple[float, float] = (0, 20)
    max_negative_baseline: Share = 0.8

    def __post_init__(self) -> None:
        _require_range(self.roi_range)

    def implausible(self, roi: float) -> bool:
        return not self.roi_range[0] <= roi <= self.roi_range[1]

    def negative_baseline(self, probability: float) -> bool:
        return not probability <= self.max_negative_baseline


class RegressionLimits(Table, frozen=True):
    tolerance: NonNegative = 0.10
    max_widening: NonNegative = 0.5
    score_tolerance: NonNegative = 0.10

    def moved(self, change: float) -> bool:
        return not abs(change) <= self.tolerance

    def widened(self, widening: float) -> bool:
        return not widening <= self.max_widening

    def worsened(self, change: float) -> bool:
        return not change <= self.score_tolerance


class ChannelLimits(Table, frozen=True):
    """Limits for one channel, in place of its group's."""

    min_rv: Share | None = None
    min_contraction: Annotated[float, Meta(ge=-_LARGE, le=1)] | None = None
    evidence_level: Level | None = None
    roi_range: tuple[float, float] | None = None
    tolerance: NonNegative | None = None
    max_widening: NonNegative | None = None

    def __post_init__(self) -> None:
        _require_range(self.roi_range)
