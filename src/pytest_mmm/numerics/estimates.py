"""A quantity's mean and 90% interval, each with its Monte Carlo error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import Convergence
from pytest_mmm.numerics.quantiles import quantiles

INTERVAL = (0.05, 0.95)
# How far a normal's interval reaches on each side.
INTERVAL_SDS = NormalDist().inv_cdf(INTERVAL[1])


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    sd: float
    mean_mcse: float
    width_mcse: float

    @property
    def width(self) -> float:
        return self.high - self.low

    def scaled(self, factor: float) -> Estimate:
        low, high = sorted((self.low * factor, self.high * factor))
        spreads = (spread * abs(factor) for spread in (self.sd, self.mean_mcse, self.width_mcse))
        return Estimate(self.mean * factor, low, high, *spreads)

    def shifted(self, by: float) -> Estimate:
        return replace(self, mean=self.mean + by, low=self.low + by, high=self.high + by)


def _estimate(draws: Array, convergence: np.void) -> Estimate | None:
    if convergence["is_fixed"]:
        value = float(draws[0, 0])
        return Estimate(value, value, value, 0.0, 0.0, 0.0)
    if not np.isfinite(convergence["mcse_mean"]):
        return None
    # A quantile's error is that of the share of draws below it (Vehtari et al. 2021, section
    # 4.4). Two errors each way steady the estimate in a thin tail.
    step = min(2 * math.sqrt(INTERVAL[0] * INTERVAL[1] / convergence["ess_tail"]), INTERVAL[0])
    shares = np.add.outer([-step, 0, step], INTERVAL).clip(0, 1)
    below, ends, above = np.reshape(quantiles(draws, shares.ravel()), shares.shape)
    return Estimate(
        mean=float(draws.mean()),
        low=float(ends[0]),
        high=float(ends[1]),
        sd=float(draws.std(ddof=1)),
        mean_mcse=float(convergence["mcse_mean"]),
        width_mcse=math.hypot(*(above - below) / 4),
    )


def estimates(quantities: Sequence[Array]) -> list[Estimate | None]:
    """From (chain, draw) values of one shape. None where they aren't finite, or are too few."""
    measure = Convergence(*quantities[0].shape[:2], mcse=True, rows=min(32, len(quantities)))
    convergence, _ = measure(np.stack(quantities, axis=2))
    return [_estimate(*pair) for pair in zip(quantities, convergence, strict=True)]


def estimate(draws: Array) -> Estimate | None:
    return estimates([draws])[0]


def estimate_of_independent(draws: Array) -> Estimate | None:
    """From those that are finite, taken as one chain, as a prior's draws are."""
    return estimate(draws[np.isfinite(draws)][None])


def share_of(part: float, whole: float) -> float:
    """Of the whole's size. Anything but nothing is an infinite share of nothing."""
    return part / abs(whole) if whole else math.copysign(math.inf, part) if part else 0.0
