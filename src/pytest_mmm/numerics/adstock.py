"""How media carry over: the weight of each lag, and the sum over lags.

Parameters are arrays of any shape, and weights have the lags as one more, last axis. In memory,
a sum's draws run innermost, where arithmetic with each draw's parameters is quickest.
"""

from __future__ import annotations

import itertools

import numpy as np

from pytest_mmm.numerics import Array

# BLAS starts threads of its own for more multiplications than this, and they would fight ours.
_SMALL_PRODUCT = 2**18
# A product of fewer rows runs at a fraction of the speed.
_FEWEST_ROWS = 16


def geometric(alpha: Array, lags: int) -> Array:
    # Repeated products are quicker than powers.
    decays, powers = alpha.astype(float).ravel(), np.ones((lags, alpha.size))
    for before, after in itertools.pairwise(powers):
        np.multiply(before, decays, out=after)
    return powers.T.reshape(*alpha.shape, lags)


def binomial(alpha: Array, lags: int, reach: int) -> Array:
    """The weight would fall to zero at lag `reach`."""
    return np.asarray((1 - np.arange(lags) / reach) ** (1 / alpha[..., None] - 1))


def delayed(alpha: Array, peak: Array, lags: int) -> Array:
    return np.asarray(alpha[..., None] ** (np.arange(lags) - peak[..., None]) ** 2)


def weibull_density(scale: Array, shape: Array, lags: int, stretched: int | None = None) -> Array:
    """The density at 1, 2, ..., made to run from 0 to 1 over the first `stretched` lags, or all."""
    time, shape = np.arange(1, lags + 1) / scale[..., None], shape[..., None]
    # In logs, and without the constant factor that the stretching would remove.
    density = np.exp((shape - 1) * np.log(time) - time**shape)
    first = density[..., :stretched]
    low, high = first.min(axis=-1, keepdims=True), first.max(axis=-1, keepdims=True)
    return np.asarray(np.maximum(density - low, 0) / (high - low))


def weibull_survival(scale: Array, shape: Array, lags: int) -> Array:
    """The running product of the survival function at 0, 1, ..."""
    hazard = (np.arange(lags) / scale[..., None]) ** shape[..., None]
    # Through the CDF, as it is fitted: a weight under 1e-16 is then zero, which a root can tell.
    return np.asarray((1 + np.expm1(-hazard)).cumprod(axis=-1))


def normalised(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def carry_over(media: Array, weights: Array, ahead: int = 0) -> Array:
    """(draw, geo, time) from such media and (draw, geo, lag) weights. Either may have axes of 1.

    There are no media outside the times given. The first weight applies `ahead` periods early.
    """
    (draws, geos, times), lags = media.shape, weights.shape[-1]
    padded = np.zeros((geos, times + lags - 1, draws))
    padded[:, lags - 1 - ahead :][:, :times] = media.transpose(1, 2, 0)
    if draws == 1:  # The same media in every draw make this a matrix product.
        places = np.arange(times)[:, None] + np.arange(lags)[::-1]
        return weighted_sum(weights, padded[..., 0].take(places, axis=-1))
    lagged = np.lib.stride_tricks.sliding_window_view(padded, lags, axis=1)
    last_first = np.ascontiguousarray(weights.transpose(1, 2, 0)[:, ::-1])
    return np.asarray(np.einsum("gld,gtdl->gtd", last_first, lagged).transpose(2, 0, 1))


def weighted_sum(weights: Array, series: Array) -> Array:
    """(draw, geo, time) from (draw, geo, k) weights of (geo, time, k). A geo axis may be of 1."""
    by_geo, series = np.ascontiguousarray(weights.transpose(1, 2, 0)), np.ascontiguousarray(series)
    (_, times, terms), draws = series.shape, len(weights)
    total, room = np.empty((max(len(by_geo), len(series)), times, draws)), _SMALL_PRODUCT // terms
    height = max(room // draws, _FEWEST_ROWS)
    width = max(room // height, 1)
    for row, column in itertools.product(range(0, times, height), range(0, draws, width)):
        rows, columns = slice(row, row + height), slice(column, column + width)
        np.matmul(series[:, rows], by_geo[..., columns], out=total[:, rows, columns])
    return total.transpose(2, 0, 1)
