"""Robustness values (Cinelli and Hazlett 2020, "Making sense of sensitivity")."""

from __future__ import annotations

import math


def partial_r2_from_t(t_value: float, dof: float) -> float:
    """The share of the target's residual variance that the regressor explains."""
    if not dof > 0:
        return math.nan
    size = abs(float(t_value))
    return 1.0 if size == math.inf else (size / math.hypot(size, math.sqrt(dof))) ** 2


def robustness_value(t_value: float, dof: float, q: float = 1.0, alpha: float = 1.0) -> float:
    """The share of residual variance that a confounder must explain, in both the regressor
    and the target, to cut the effect by the fraction `q`. With `alpha` below 1: to leave the
    effect so cut inside the interval at that significance level.
    """
    if not q >= 0 or not 0 < alpha <= 1:
        raise ValueError(f"q must be 0 or more and alpha in (0, 1], not {q} and {alpha}.")
    if not dof > (0 if alpha == 1 else 1) or math.isnan(t_value):
        return math.nan
    f, critical = q * abs(float(t_value)) / math.sqrt(dof), 0.0
    if alpha < 1:
        from scipy.special import stdtrit  # Slow to import, and the gate never needs it.

        critical = abs(float(stdtrit(dof - 1, alpha / 2))) / math.sqrt(dof - 1)
    if f <= critical:
        return 0.0
    if f * critical > 1:
        # The worst confounder then explains less of the target than of the regressor.
        return (1 - (critical / f) ** 2) / (1 + f**-2)
    return 2 / (1 + math.hypot(1, 2 / (f - critical)))


def t_needed(robustness: float, dof: float, q: float) -> float:
    """The |t| at which the robustness value reaches `robustness`."""
    return robustness * math.sqrt(dof / (1 - robustness)) / q if robustness < 1 else math.inf
