"""How often converged chains disagree as much as some that were seen."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.autocorrelation import effective_size, padded
from pytest_mmm.numerics.normal_scores import f_above

# An ESS is itself estimated, about as well as a variance is from this share of that many draws.
# benchmarks/chance_rhat_rates.py measures the error rates that follow.
FREEDOM_PER_EFFECTIVE_DRAW = 0.1
# Centring a half chain hides some of its autocorrelation, worth this many effective draws.
HIDDEN_BY_CENTRING = 6


def rhat_p_value(scores: Array) -> Array:
    """The chance of each quantity's R-hat, had it converged.

    R-hat is the greater of two comparisons of half chains, in location and in scale. `scores` has
    the normal scores of each, as (2, quantity, half chain, draw), and each gets an F test.
    """
    halves, length = scores.shape[2:]
    series, means = padded(scores.reshape(-1, halves, length))
    # The usual ESS falls where chains disagree, and so would excuse the disagreement.
    size, within = effective_size(series, np.zeros_like(means))
    size = (size - HIDDEN_BY_CENTRING * halves).clip(1, halves * length)
    between = means.var(axis=1, ddof=1)
    ratio = np.where(between > 0, between / within * size / halves, 0)
    tails = f_above(ratio, halves - 1, FREEDOM_PER_EFFECTIVE_DRAW * size)
    return np.asarray(2 * tails.reshape(2, -1).min(axis=0).clip(max=0.5))
