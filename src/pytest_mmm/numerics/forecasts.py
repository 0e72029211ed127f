"""Whether chance explains a forecast's errors. Arrays are (period, series), with NaN for gaps."""

from __future__ import annotations

import math

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.normal_scores import t_above

# Enough to average out most noise, and few enough to follow the level.
NAIVE_PERIODS = 8


def naive_forecast(history: Array, origins: Array) -> Array:
    """Each series' mean over its last known periods before each origin, or else its first ones."""
    forecast = np.full((len(origins), history.shape[1]), np.nan)
    for series, values in enumerate(history.T):
        known = np.flatnonzero(np.isfinite(values))
        if span := min(NAIVE_PERIODS, known.size):
            means = np.convolve(values[known], np.ones(span), "valid") / span
            forecast[:, series] = means[(np.searchsorted(known, origins) - span).clip(min=0)]
    return forecast


def _decay(is_known: Array, rate: float) -> tuple[Array, Array]:
    """The periods with anything known, and `rate` to the power of the time between each two."""
    periods = np.flatnonzero(is_known.any(axis=1))
    return periods, rate ** abs(periods[:, None] - periods)


def worse_p_value(errors: Array, rival_errors: Array, autocorrelation: float) -> float:
    """The chance that a forecast as good as its rival loses to it by this much, in squared error.

    The loss is linear in the noise, whose size and covariance between series are taken from the
    rival's errors. So neither wide intervals nor large errors of its own can excuse a forecast.
    """
    is_known = np.isfinite(errors)
    periods, decay = _decay(is_known, autocorrelation)
    own, rival = (np.where(is_known, e, 0)[periods] for e in (errors, rival_errors))
    sizes, loss = is_known.sum(axis=0), float((own**2 - rival**2).sum())
    exposure = 2 * (own - rival) @ (rival / np.sqrt(sizes.clip(min=1))).T
    variance = float((decay * (exposure @ exposure.T)).sum())
    if not variance > 0:
        return float(loss <= 0)
    return t_above(loss / math.sqrt(variance), int(sizes.max()))


def shared_correlation(residuals: Array) -> float:
    """The mean correlation between two series, or 0 where that is negative or there is one."""
    is_known = np.isfinite(residuals)
    filled = np.where(is_known, residuals, 0)
    centred = (filled - filled.sum(axis=0) / is_known.sum(axis=0).clip(min=1)) * is_known
    lengths = np.linalg.norm(centred, axis=0)
    unit = centred[:, lengths > 0] / lengths[lengths > 0]
    if (series := unit.shape[1]) < 2:
        return 0.0
    return max(0.0, float(((unit.sum(axis=1) ** 2).sum() - series) / (series * (series - 1))))


def clustering(is_known: Array, autocorrelation: float, correlation: float) -> float:
    """The factor by which correlated errors can raise the variance of a count of misses.

    Where normal errors correlate by r, misses of a central interval do so by r squared at most.
    """
    periods, decay = _decay(is_known, autocorrelation**2)
    cells = is_known[periods].astype(float)
    sizes, shared = cells.sum(axis=1), correlation**2
    pairs = (1 - shared) * (cells @ cells.T) + shared * np.outer(sizes, sizes)
    return float((decay * pairs).sum() / sizes.sum())


def misses_p_value(misses: int, size: int, rate: float, inflation: float = 1) -> float:
    """The chance of this many misses or more: beta-binomial, of `inflation` times the variance."""
    # Urn sampling: each outcome makes its like likelier by `pull`, and 0 is the binomial.
    inflation = min(max(inflation, 1), size - 1e-6)
    pull = (inflation - 1) / (size - inflation) if size > 1 else 0
    steps = np.arange(size)

    def rising(start: float, step: float) -> Array:
        return np.concatenate([[0], np.log(start + step * steps).cumsum()])

    logs = rising(rate, pull) - rising(1, 1)
    logs += (rising(1 - rate, pull) - rising(1, 1))[::-1]
    weights = np.exp(logs - logs.max())
    return float(weights[misses:].sum() / weights.sum())
