"""Tells whether two sets of draws come from different distributions."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.convergence import Convergence

# In standard errors. Equal distributions go beyond it about once in 100,000 comparisons.
CRITICAL = 4.5


def _effective_size(values: Array) -> float:
    result = Convergence(*values.shape, mcse=False, rows=1)(values[:, :, None])[0][0]
    return float(np.fmin(result["ess_bulk"], values.size))


def differ(one: Array, other: Array) -> bool:
    """Compares (chain, draw) values in place (van der Waerden 1952) and spread (Klotz 1962).

    Both tests use only ranks, so heavy tails don't upset them.
    """
    from scipy.special import ndtri  # Slow to import, and rarely needed.

    pooled = np.concatenate([one.ravel(), other.ravel()])
    _, places, ties = np.unique(pooled, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[places]
    normal = ndtri(ranks / (pooled.size + 1))
    for scores in (normal, normal**2):
        first = scores[: one.size].reshape(one.shape)
        second = scores[one.size :].reshape(other.shape)
        error = scores.std() * math.sqrt(1 / _effective_size(first) + 1 / _effective_size(second))
        if error > 0 and abs(first.mean() - second.mean()) > CRITICAL * error:
            return True
    return False
