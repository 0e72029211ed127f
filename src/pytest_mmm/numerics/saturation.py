"""How the response to media levels off. Arguments broadcast against each other."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array

# Under this, a whole logistic curve is so near zero that taking 1 from it would lose its digits.
_LEAST_EXPONENT = 1e-4


def hill(x: Array, half: Array, slope: Array) -> Array:
    """From 0 to 1, and one half at `half`."""
    if np.any(slope != 1):
        x, half = x**slope, half**slope
    whole = np.asarray(x + half)
    return np.asarray(np.divide(x, whole, out=whole))


def logistic(x: Array, rate: Array) -> Array:
    """From 0 to 1. Without AVX-512, NumPy's exp is over twice as quick as its tanh."""
    if not np.all(rate * np.max(x, initial=0) >= _LEAST_EXPONENT):
        return np.asarray(np.tanh(rate / 2 * x))
    curve = np.asarray(-rate * x, float)
    np.exp(curve, out=curve)
    curve += 1
    np.divide(2, curve, out=curve)
    curve -= 1
    return curve


def logistic_by_half(x: Array, half: Array) -> Array:
    """The logistic curve that is one half at `half`."""
    return logistic(x, np.log(3) / half)


def tanh(x: Array, ceiling: Array, cost: Array) -> Array:
    """Its slope at zero is 1 / `cost`."""
    return np.asarray(ceiling * logistic(x, 2 / (ceiling * cost)))


def tanh_through(x: Array, at: Array, gain: Array, share: Array) -> Array:
    """The tanh curve that is `gain` × `at` at `at`, which is `share` of its ceiling."""
    return tanh(x, gain * at / share, share / (gain * np.arctanh(share)))


def sigmoid(x: Array, steepness: Array, middle: Array) -> Array:
    """An S of height 1 about `middle`, lowered to pass through zero."""
    return np.asarray((np.tanh(steepness * (x - middle) / 2) + np.tanh(steepness * middle / 2)) / 2)


def root(x: Array, power: Array) -> Array:
    return np.asarray(np.maximum(x, 0) ** power)
