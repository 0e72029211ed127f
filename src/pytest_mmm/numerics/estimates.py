"""A quantity's mean and 90% interval, each with its Monte Carlo error."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import Convergence

INTERVAL = (0.05, 0.95)


@dataclass(frozen=True)
class Estimate:
    mean: float
    mean_mcse: float
    low: float
    high: float
    width_mcse: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def scaled(self, factor: float) -> Estimate:
        low, high = sorted((self.low * factor, self.high * factor))
        size = abs(factor)
        return Estimate(
            self.mean * factor, self.mean_mcse * size, low, high, self.width_mcse * size
        )


def estimate(draws: Array) -> Estimate | None:
    """From (chain, draw) values. None where they aren't finite, or are too few."""
    result = Convergence(*draws.shape[:2], mcse=True, rows=1)(draws[:, :, None])[0][0]
    if result["is_fixed"]:
        value = float(draws[0, 0])
        return Estimate(value, 0.0, value, value, 0.0)
    if not np.isfinite(result["mcse_mean"]):
        return None
    # A quantile's error is that of the share of draws below it (Vehtari et al. 2021, section
    # 4.4). Two errors each way steady the estimate in a thin tail.
    step = min(2 * math.sqrt(INTERVAL[0] * INTERVAL[1] / result["ess_tail"]), INTERVAL[0])
    below, ends, above = np.quantile(draws, np.add.outer([-step, 0, step], INTERVAL).clip(0, 1))
    error = math.hypot(*(above - below) / 4)
    return Estimate(
        float(draws.mean()), float(result["mcse_mean"]), float(ends[0]), float(ends[1]), error
    )
