"""How the response to media levels off. Arguments broadcast against each other."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array


def hill(x: Array, half: Array, slope: Array) -> Array:
    """From 0 to 1, and one half at `half`."""
    if np.any(slope != 1):
        x, half = x**slope, half**slope
    return np.asarray(x / (x + half))
