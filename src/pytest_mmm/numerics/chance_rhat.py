"""How often converged chains disagree as much as some that were seen."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array, block_arithmetic
from pytest_mmm.numerics.autocorrelation import PADDING, effective_size
from pytest_mmm.numerics.normal_scores import f_above
from pytest_mmm.numerics.ranks import Ranker

# An ESS is itself estimated, about as well as a variance is from this share of that many draws.
# benchmarks/chance_rhat_rates.py measures the error rates that follow.
FREEDOM_PER_EFFECTIVE_DRAW = 0.1
# Centring a half chain hides some of its autocorrelation, worth this many effective draws.
HIDDEN_BY_CENTRING = 6


def _tail(split: Array) -> Array:
    """An F test that the (quantity, half chain, draw) have one mean rank."""
    rows, halves, length = split.shape
    scores = np.empty((rows, halves * length))
    Ranker(*scores.shape).normal_scores(split.reshape(scores.shape), scores)
    means = scores.reshape(split.shape).mean(axis=2)
    series = np.zeros((rows, halves, length + PADDING))
    series[:, :, :length] = scores.reshape(split.shape) - means[:, :, None]
    # The usual ESS falls where chains disagree, and so would excuse the disagreement.
    size, within = effective_size(series, np.zeros_like(means))
    size = (size - HIDDEN_BY_CENTRING * halves).clip(1, halves * length)
    between = means.var(axis=1, ddof=1)
    ratio = np.where(between > 0, between / within * size / halves, 0)
    return f_above(ratio, halves - 1, FREEDOM_PER_EFFECTIVE_DRAW * size)


def rhat_p_value(draws: Array) -> Array:
    """For each quantity of (chain, draw, quantity): the chance of its R-hat, had it converged.

    R-hat is the greater of two comparisons of half chains, in location and in scale.
    """
    values, half = draws.transpose(2, 0, 1).astype(float), draws.shape[1] // 2
    split = np.ascontiguousarray(np.concatenate([values[:, :, :half], values[:, :, -half:]], 1))
    with block_arithmetic():
        folded = abs(split - np.median(values, axis=(1, 2), keepdims=True))
        return np.asarray(2 * np.minimum(_tail(split), _tail(folded)).clip(max=0.5))
