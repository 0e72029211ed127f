"""Monte Carlo errors by the delta method: a figure errs as the mean of each draw's influence."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.autocorrelation import effective_size, padded
from pytest_mmm.numerics.convergence import MIN_DRAWS


def effective_draws(values: Array) -> float:
    """For the mean of (chain, draw) values. A flat array is one chain."""
    chains = np.atleast_2d(values)
    half = chains.shape[1] // 2
    if chains.shape[1] < MIN_DRAWS or not np.isfinite(chains).all():
        return float(chains.size)
    halves = np.asarray(chains[:, : 2 * half], float).reshape(1, -1, half)
    return float(effective_size(*padded(halves))[0][0])


def error_of_mean(values: Array) -> float:
    return float(values.std(ddof=1)) / math.sqrt(effective_draws(values))


def _standardised(draws: Array) -> Array:
    values = np.asarray(draws, float)
    with np.errstate(all="ignore"):
        return np.asarray((values - values.mean()) / values.std())


def error_of_t(draws: Array, t_value: float) -> float:
    """The error of mean / sd."""
    z = _standardised(draws)
    return error_of_mean(z - t_value * z * z / 2)


def relative_error_of_variance(draws: Array) -> float:
    return error_of_mean(_standardised(draws) ** 2)
