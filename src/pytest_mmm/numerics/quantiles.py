"""NumPy's default quantiles, by sorting, which is several times quicker than its partitioning."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from pytest_mmm.numerics import Array


def of_sorted(ordered: Array, probability: float) -> Array:
    """Along the last axis. NaN where any value is."""
    part, below = math.modf(probability * (ordered.shape[-1] - 1))
    low = ordered[..., int(below)]
    exact = low + (ordered[..., int(below) + 1] - low) * part if part else low
    return np.where(np.isnan(ordered[..., -1]), np.nan, exact)


def quantiles(draws: Array, probabilities: Iterable[float]) -> list[float]:
    """Of all the draws together."""
    ordered = np.sort(draws, axis=None).astype(float, copy=False)
    with np.errstate(invalid="ignore"):
        return [float(of_sorted(ordered, probability)) for probability in probabilities]
