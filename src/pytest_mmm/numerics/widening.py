"""How far posterior means would move, were a parameter's prior twice as wide.

The slope of a mean in the logarithm of the width is its covariance with that of the log prior. It
is taken halfway, at √2 times the width, which reweighting the draws can still reach.
"""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.evidence import log_density

DOUBLING = math.log(2)
_STEP = 0.01
_LEAST_SHARE_OF_DRAWS, _MOST_HALVINGS = 0.1, 12
# Quantiles of the posterior at which the prior is worked out, closest in the tails.
_KNOTS = (1 - np.cos(np.linspace(0, np.pi, 97))) / 2
# The family of a prior shows well in this many draws.
_MOST_PRIOR_DRAWS = 4000
# In a prior that peaks at zero, the logarithm's upper tail is under this share of its lower one.
# A half-normal's is 0.45, an exponential's 0.56, and a log-normal's 1.
_PEAKS_AT_ZERO = 0.62


def _log_priors(posterior: Array, prior: Array, log_widths: Array) -> Array:
    """(width, cell, draw), each up to a constant. The first width is today's.

    A prior is stretched about its median, or about zero if it peaks there. One that is positive
    and peaks elsewhere is stretched on the log scale.
    """
    if prior.max() <= 0:
        posterior, prior = -posterior, -prior
    knots, shrink = np.unique(np.quantile(posterior, _KNOTS)), np.exp(-log_widths)[:, None]
    at, jacobian = knots * shrink, np.zeros(1)
    if min(prior.min(), posterior.min()) < 0:
        at = np.median(prior) + (knots - np.median(prior)) * shrink
    else:
        prior = prior[prior > 0]
        at = np.maximum(at, prior.min() / 100)
        low, centre, high = np.log(np.quantile(prior, [0.05, 0.5, 0.95]))
        if high - centre >= _PEAKS_AT_ZERO * (centre - low):
            jacobian = centre + (np.log(at[0]) - centre) * shrink
            at = np.exp(jacobian)
    fitted = log_density(prior, at.ravel()).reshape(at.shape) + jacobian
    return np.array([np.interp(posterior, knots, own) for own in fitted])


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
    scales = np.median(abs(prior - np.median(prior, axis=1, keepdims=True)), axis=1, keepdims=True)
    pooled = (prior / scales).T.ravel()[:_MOST_PRIOR_DRAWS]
    widths = np.array([0, DOUBLING / 2 - _STEP, DOUBLING / 2 + _STEP])
    now, before, after = _log_priors(posterior / scales, pooled, widths)
    log_weights, score = (before + after) / 2 - now, (after - before) / (2 * _STEP)
    weights = _reachable(log_weights)
    pull = (weights * (score - (weights * score).sum(axis=1, keepdims=True))).sum(axis=0)
    return np.asarray(quantities @ pull), float(pull @ pull * pull.size)
