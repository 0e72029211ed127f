"""Tail probabilities as normal scores. SciPy's take longer to import than a gate takes to run."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array

_erfc = np.frompyfunc(math.erfc, 1, 1)


def normal_below(z: Array) -> Array:
    return np.asarray(_erfc(-z / math.sqrt(2)), float) / 2


def t_as_normal(t: Array, dof: Array | float) -> Array:
    """Wallace (1959). From 3 degrees of freedom up, it is within 0.06 for scores up to 3."""
    return np.asarray(
        np.sign(t) * (8 * dof + 1) / (8 * dof + 3) * np.sqrt(dof * np.log1p(t**2 / dof))
    )


def f_as_normal(ratio: float, upper_dof: float, lower_dof: float) -> float:
    """Paulson (1942)."""
    above, below, root = 2 / (9 * upper_dof), 2 / (9 * lower_dof), math.cbrt(ratio)
    return ((1 - below) * root - (1 - above)) / math.sqrt(below * root**2 + above)
