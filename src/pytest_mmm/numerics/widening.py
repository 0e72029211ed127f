"""How far posterior means would move, were a parameter's prior twice as wide.

The slope of a mean in the logarithm of the width is its covariance with that of the log prior. It
is taken halfway, at √2 times the width, which reweighting the draws can still reach.
"""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array

DOUBLING = math.log(2)
_LEAST_SHARE_OF_DRAWS, _MOST_HALVINGS = 0.1, 12
_CELLS_AT_ONCE = 16
_SDS_BETWEEN_QUARTILES = 2 * NormalDist().inv_cdf(0.75)


def _positive(posterior: Array, prior: Array) -> tuple[Array, int]:
    """By the likeliest of a half-normal, an exponential and a log-normal."""
    logs = np.log(prior)
    root, mean, centre, spread = (
        np.asarray(figure)[:, None]
        for figure in (np.sqrt((prior**2).mean(1)), prior.mean(1), logs.mean(1), logs.std(1))
    )
    # Each family's mean log likelihood, at its best parameters.
    fits = [
        -np.log(root) - math.log(math.pi * math.e / 2) / 2,
        -np.log(mean) - 1,
        -np.log(spread) - centre - math.log(math.tau * math.e) / 2,
    ]
    best = int(np.argmax(np.mean(fits, axis=(1, 2))))
    if best == 2:
        lowest = prior.min() / 100
        return ((np.log(np.maximum(posterior, lowest)) - centre) / spread) ** 2 / 2, 2
    return ((posterior / root) ** 2 / 2, 2) if best == 0 else (posterior / mean, 1)


def _surprise(posterior: Array, prior: Array) -> tuple[Array, int]:
    """Minus the log prior of each (cell, draw), and the power of the width that divides it.

    The families are few and rigid, because a posterior may lie far beyond the prior's draws.
    """
    if prior.max() <= 0:
        posterior, prior = -posterior, -prior
    if prior.min() >= 0:
        # A draw may have underflowed to zero.
        return _positive(posterior, np.maximum(prior, prior[prior > 0].min(initial=np.inf)))
    low, centre, high = np.quantile(prior, [0.25, 0.5, 0.75], axis=1, keepdims=True)
    # From the quartiles, because heavy tails would inflate an sd and hide the prior's pull.
    spread = (high - low) / _SDS_BETWEEN_QUARTILES
    return ((posterior - centre) / spread) ** 2 / 2, 2


def _reachable(log_weights: Array) -> Array:
    """Normalised. Where a few draws would carry them all, they go only part of the way."""
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    for _ in range(_MOST_HALVINGS):
        kept = weights.mean(axis=1) ** 2 / (weights**2).mean(axis=1)
        if not (is_lopsided := kept < _LEAST_SHARE_OF_DRAWS).any():
            break
        weights[is_lopsided] **= 0.5
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def slopes(posterior: Array, prior: Array, quantities: Array) -> tuple[Array, float]:
    """Of (quantity, draw) means, as the prior of every (cell, draw) of `posterior` widens.

    `prior` holds draws for the same cells, which are independent and of one family. Also gives the
    variance of a slope's Monte Carlo error, times the ESS over the quantity's variance.
    """
    surprise, power = _surprise(posterior, prior)
    pull = np.zeros(surprise.shape[1])
    for some in np.array_split(surprise, math.ceil(len(surprise) / _CELLS_AT_ONCE)):
        halfway = some * math.exp(-power * DOUBLING / 2)
        weights, score = _reachable(some - halfway), power * halfway
        pull += (weights * (score - (weights * score).sum(axis=1, keepdims=True))).sum(axis=0)
    return np.asarray(quantities @ pull), float(pull @ pull * pull.size)
