"""Finds series that are one another's copies, whatever their scale and level."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array

# A copy that was rounded is within this share of a typical step from one period to the next, in
# every period. Series with any noise of their own are many times further apart.
_ROUNDING = 0.02
# In standard deviations: what single precision leaves of an exact copy.
_PRECISION = 1e-5
# Sparse counts with fewer values than this can coincide by chance.
MIN_DISTINCT = 6


def can_be_compared(series: Array) -> Array:
    """For each row of (series, period)."""
    distinct = 1 + np.count_nonzero(np.diff(np.sort(series, axis=1), axis=1), axis=1)
    return np.asarray(np.isfinite(series).all(axis=1) & (distinct >= MIN_DISTINCT))


def sets_of_copies(series: Array) -> list[list[int]]:
    """The positions of rows that are copies, the largest set first. Every row must vary."""
    scores = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    tolerances = _PRECISION + _ROUNDING * np.median(abs(np.diff(scores, axis=1)), axis=1)
    # Copies agree in every period, so only neighbours in the most telling one need comparing.
    telling = scores[:, scores.std(axis=0).argmax()]
    order = np.argsort(telling, kind="stable")
    ends = np.searchsorted(telling[order], (telling + tolerances)[order], side="right")
    is_taken, sets = np.zeros(len(series), bool), []
    for position, row in enumerate(order):
        if is_taken[row]:
            continue
        near = order[position : ends[position]]
        near = near[~is_taken[near]]
        same = near[abs(scores[near] - scores[row]).max(axis=1) <= tolerances[row]]
        is_taken[same] = True
        if len(same) > 1:
            sets.append(sorted(same.tolist()))
    return sorted(sets, key=lambda rows: (-len(rows), rows))
