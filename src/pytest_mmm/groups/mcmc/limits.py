"""The limits of `[tool.mmm.mcmc]`, and their comparisons."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from pytest_mmm.numerics.convergence import USUAL_RHAT_LIMIT
from pytest_mmm.policy.limits import LARGE, Limits, Names, NonNegative


class McmcLimits(Limits, frozen=True):
    FLOORS: ClassVar = ("ess_threshold",)
    CEILINGS: ClassVar = ("rhat_threshold",)

    rhat_threshold: Annotated[float, Meta(ge=1, le=LARGE)] = USUAL_RHAT_LIMIT
    ess_threshold: NonNegative = 400
    max_divergences: Annotated[int, Meta(ge=0)] = 0
    min_bfmi: NonNegative = 0.3
    var_names: Names | None = None
    allow_chance: bool = False

    def high_rhat(self, rhat: Any) -> Any:
        return np.logical_not(rhat < self.rhat_threshold)

    def low_ess(self, ess: Any) -> Any:
        return np.logical_not(ess > self.ess_threshold)

    def low_bfmi(self, bfmi: float) -> bool:
        return not bfmi >= self.min_bfmi

    def too_divergent(self, divergences: int) -> bool:
        return divergences > self.max_divergences
