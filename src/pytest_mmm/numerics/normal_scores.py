"""Tail probabilities as normal scores. SciPy's take longer to import than a gate takes to run."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array

_HUGE = 1e30
_erfc = np.frompyfunc(math.erfc, 1, 1)
_quantile = np.frompyfunc(NormalDist().inv_cdf, 1, 1)


def normal_below(z: Array) -> Array:
    return np.asarray(_erfc(-z / math.sqrt(2)), float) / 2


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


def f_above(ratio: Array | float, upper_dof: Array | float, lower_dof: Array | float) -> Array:
    """The upper tail of F (Paulson 1942). With few degrees of freedom it errs on the high side."""
    above, below, root = 2 / (9 * upper_dof), 2 / (9 * lower_dof), np.cbrt(np.minimum(ratio, _HUGE))
    return normal_below(((1 - above) - (1 - below) * root) / np.sqrt(below * root**2 + above))
