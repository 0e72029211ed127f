"""Each row's likelihood near the fit, as the normal one that has its slope and curvature."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.estimates import INTERVAL_SDS
from pytest_mmm.numerics.noise import Noise
from pytest_mmm.numerics.normal_scores import normal_below, t_as_normal

# A Student-t likelihood bends the wrong way at an outlier. That row keeps this share of a weight.
_LEAST_WEIGHT = 0.01
# Beyond this many sds, a bound changes nothing in double precision.
_FAR = 8.0
_NODES = 9


class Working(NamedTuple):
    """`weights` are precisions. `scores` and `surprises` are in units of their root."""

    weights: Array
    scores: Array
    surprises: Array


@cache
def _quadrature() -> tuple[Array, Array]:
    """Nodes and weights for a standard normal. Plain normal noise never needs them."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    return nodes, weights / weights.sum()


def _around(mean: Array, sd: Array) -> Array:
    """(node, row) values, whose `_average` is that over a normal."""
    return np.asarray(mean + sd * _quadrature()[0][:, None])


def _average(at_nodes: Array) -> Array:
    return np.asarray(_quadrature()[1] @ at_nodes)


def _truncated(centre: Array, noise: Noise) -> tuple[Array, Array]:
    """The mean and variance of a normal about `centre`, within its bounds."""
    bounds = (
        -np.inf if noise.lower is None else noise.lower,
        np.inf if noise.upper is None else noise.upper,
    )
    low, high = (np.clip((bound - centre) / noise.scale, -_FAR, _FAR) for bound in bounds)
    # In the far tail the difference of two probabilities near 1 would be lost, so take the mirror.
    mass = np.where(
        low > 0, normal_below(-low) - normal_below(-high), normal_below(high) - normal_below(low)
    )
    at_low, at_high = (np.exp(-(z**2) / 2) / math.sqrt(math.tau) / mass for z in (low, high))
    shift = at_low - at_high
    return centre + noise.scale * shift, noise.scale**2 * (
        1 + low * at_low - high * at_high - shift**2
    )


def working(observed: Array, mean: Array, sd: Array, noise: Noise) -> Working:
    """Averaged over each row's expected outcome, which has that `mean` and `sd`."""
    residuals, variance = observed - mean, noise.scale**2
    if noise.nu is not None:
        apart, spread = observed - _around(mean, sd), noise.nu * variance
        slope = _average((noise.nu + 1) * apart / (spread + apart**2))
        bend = _average((noise.nu + 1) * (spread - apart**2) / (spread + apart**2) ** 2)
        weights = np.maximum(bend, _LEAST_WEIGHT / variance)
        return Working(
            weights, slope / np.sqrt(weights), t_as_normal(residuals / noise.scale, noise.nu)
        )
    weights = 1 / variance
    if not noise.is_symmetric:
        centre, within = map(_average, _truncated(_around(mean, sd), noise))
        residuals, weights = observed - centre, within / variance**2
    scores = residuals / variance / np.sqrt(weights)
    return Working(weights, scores, scores)


def predictive(mean: Array, sd: Array, noise: Noise) -> tuple[Array, Array]:
    """The mean and variance of an observation whose expected outcome has that `mean` and `sd`."""
    if noise.nu is not None:
        with np.errstate(divide="ignore"):
            return mean, sd**2 + noise.scale**2 * noise.nu / np.maximum(noise.nu - 2, 0)
    if noise.is_symmetric:
        return mean, sd**2 + noise.scale**2
    centres, within = _truncated(_around(mean, sd), noise)
    centre = _average(centres)
    return centre, _average(within + (centres - centre) ** 2)


def is_covered(observed: Array, mean: Array, sd: Array, noise: Noise) -> Array:
    """By the central 90% of that observation's predictive distribution."""
    if noise.nu is not None:
        scores = t_as_normal((observed - mean) / np.hypot(sd, noise.scale), noise.nu)
    else:
        centre, variance = predictive(mean, sd, noise)
        scores = (observed - centre) / np.sqrt(variance)
    return np.asarray(abs(scores) <= INTERVAL_SDS)
