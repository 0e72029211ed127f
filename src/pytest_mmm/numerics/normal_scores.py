"""Tails of the normal, t and F. SciPy's take longer to import than a gate takes to run."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array

_HUGE = 1e30
# A part this many powers of e under the whole adds nothing to an integral.
_NEGLIGIBLE = 25
_log_gamma = np.frompyfunc(math.lgamma, 1, 1)
_erfc = np.frompyfunc(math.erfc, 1, 1)
_quantile = np.frompyfunc(NormalDist().inv_cdf, 1, 1)


def normal_below(z: Array) -> Array:
    return np.asarray(_erfc(-z / math.sqrt(2)) / 2, float)


def critical_score(level: float, comparisons: int = 1) -> float:
    """Chance takes any of that many normal scores this far from zero at most that often."""
    return -NormalDist().inv_cdf(level / 2 / max(1, comparisons))


def truncated_quantiles(shares: Array, low: Array, high: Array) -> Array:
    """Of a standard normal between those bounds."""
    # Probabilities keep their digits only in the lower tail, so an upper one is mirrored.
    is_upper = low > 0
    first, last = np.where(is_upper, -high, low), np.where(is_upper, -low, high)
    start, end = normal_below(first), normal_below(last)
    below = start + np.where(is_upper, 1 - shares, shares) * (end - start)
    found = np.asarray(_quantile(below.clip(np.finfo(float).tiny, 1 - np.finfo(float).eps)), float)
    return np.asarray(np.where(is_upper, -1, 1) * found.clip(first, last))


def t_as_normal(t: Array, dof: Array | float) -> Array:
    """Wallace (1959). From 3 degrees of freedom up, it is within 0.06 for scores up to 3."""
    return np.asarray(
        np.sign(t) * (8 * dof + 1) / (8 * dof + 3) * np.sqrt(dof * np.log1p(t**2 / dof))
    )


def _quadrature(shape: float) -> tuple[Array, Array]:
    """For an integrand like a gamma density of that shape: even steps in the logarithm."""
    reach, step = shape + 12 * math.sqrt(shape) + 40, 0.4 / math.sqrt(shape + 1)
    nodes = np.exp(np.arange(math.log(reach), -_NEGLIGIBLE / min(shape, 1), -step))
    return nodes, step * nodes


def f_above(ratio: Array | float, upper_dof: int, lower_dof: Array | float) -> Array:
    """The upper tail of F: the incomplete beta function at x, with t = x exp(−s / a) under it."""
    a, b = np.asarray(lower_dof, float)[..., None] / 2, upper_dof / 2
    log_x = -np.log1p(b / a * np.minimum(ratio, _HUGE)[..., None])
    nodes, weights = _quadrature(b)
    log_beta = np.asarray(_log_gamma(a) + math.lgamma(b) - _log_gamma(a + b), float)
    logs = a * log_x - nodes + (b - 1) * np.log(-np.expm1(log_x - nodes / a)) - np.log(a) - log_beta
    return np.asarray(np.minimum(np.exp(logs) @ weights, 1))


def t_above(t: float, dof: float) -> float:
    tail = float(f_above(t * t, 1, dof)) / 2
    return tail if t >= 0 else 1 - tail
