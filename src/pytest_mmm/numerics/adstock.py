"""How media carry over: the weight of each lag, and the sum over lags.

Parameters are arrays of any shape, and weights have the lags as one more, last axis.
"""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array

# BLAS starts threads of its own for more multiplications than this, and they would fight ours.
_SMALL_PRODUCT = 2**18


def geometric(alpha: Array, lags: int) -> Array:
    # Repeated products are twice as quick as powers.
    powers = np.vander(alpha.astype(float).ravel(), lags, increasing=True)
    return powers.reshape(*alpha.shape, lags)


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
    lags, times = weights.shape[-1], media.shape[-1]
    padded = np.zeros((*media.shape[:-1], times + lags - 1))
    padded[..., lags - 1 - ahead :][..., :times] = media
    if len(media) == 1:  # The same media in every draw make this a matrix product.
        places = np.arange(lags)[::-1, None] + np.arange(times)
        return weighted_sum(weights, padded[0].take(places, axis=-1))
    lagged = np.lib.stride_tricks.sliding_window_view(padded, times, axis=-1)[:, :, ::-1]
    return np.asarray(np.einsum("...l,...lt->...t", weights, lagged))


def weighted_sum(weights: Array, series: Array) -> Array:
    """(draw, geo, time) from (draw, geo, k) weights of (geo, k, time). A geo axis may be of 1."""
    by_geo, series = np.ascontiguousarray(weights.transpose(1, 0, 2)), np.ascontiguousarray(series)
    total = np.empty((len(weights), max(len(by_geo), len(series)), series.shape[-1]))
    step = max(1, _SMALL_PRODUCT // series[0].size)
    for start in range(0, len(total), step):
        part = slice(start, start + step)
        np.matmul(by_geo[:, part], series, out=total[part].transpose(1, 0, 2))
    return total
