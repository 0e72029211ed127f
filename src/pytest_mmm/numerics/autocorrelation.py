"""Effective sample size from autocorrelation (Geyer 1992; Vehtari et al. 2021, section 3.2)."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pytest_mmm.numerics import Array

# Most series stop within the first few lags, where dot products beat an FFT.
LAG_STAGES = (8, 20, 48)
PADDING = LAG_STAGES[-1]
# BLAS starts threads of its own for dot products longer than this, which fight with ours.
_LONGEST_DOT = 10_000
# Half of a usual series fits in the fastest cache, and NumPy frees the interpreter's lock only
# for over 500 dot products. The pieces never depend on the rows, so neither does the rounding.
_FEWEST_PIECES = 2


def _lagged_products(series: Array, first: int, stop: int) -> Array:
    """Sums of x[t] * x[t + lag] over several chains at once: the zeros between keep them apart."""
    (rows, chains, padded), lags = series.shape, stop - first
    fewest = max(chains * padded / _LONGEST_DOT, _FEWEST_PIECES)
    pieces = next((n for n in range(math.ceil(fewest), chains) if chains % n == 0), chains)
    width = chains // pieces * padded
    step, shape = series.itemsize, (rows * pieces, lags, width - PADDING, 1)
    shifted = np.ndarray(shape, series.dtype, series, step * first, (step * width, step, step, 0))
    products = np.matmul(series.reshape(-1, 1, 1, width)[..., :-PADDING], shifted)
    return np.asarray(np.add.reduce(products.reshape(rows, pieces, lags), axis=1, dtype=float))


def _all_products(centred: Array) -> Array:
    length = centred.shape[2]
    size = min(m << max(0, math.ceil(math.log2(2 * length / m))) for m in (1, 3, 5))
    parts = np.fft.rfft(centred, size).view(np.float64)
    power = np.einsum("rcf,rcf->rf", parts, parts)
    return np.fft.irfft(power[:, ::2] + power[:, 1::2], size)[:, :length]


def _autocorrelation_time(rho: Array, last_pair: int) -> tuple[Array, Array]:
    """Geyer's initial monotone sequence, and whether it ends within the lags given."""
    count = min(rho.shape[1] // 2, last_pair + 1)
    even = rho[:, : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    ends = pairs <= 0
    if count > last_pair:
        ends[:, -1] = True
    end, rows = ends.argmax(axis=1), np.arange(len(rho))
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(count) < end[:, None])
    tail = even[rows, end]
    tail *= (tail > 0) | (pairs[rows, end] >= 0)
    return 2 * np.add.reduce(kept, axis=1) - 1 + tail, ends[rows, end]


def _effective_size(
    series: Array,
    means: Array,
    products_of: Callable[[Array, Array, int, int], Array],
    centred: Callable[[Array, Array], Array],
) -> tuple[Array, Array]:
    """Both functions take some rows' series and means."""
    rows, chains, length = *series.shape[:2], series.shape[2] - PADDING
    total = chains * length
    last_pair = max(0, (length - 3) // 2)
    products = products_of(series, means, 0, min(LAG_STAGES[0], length))
    within = products[:, 0] / (total - chains)
    spread = means - np.add.reduce(means, axis=1, keepdims=True) / chains
    pooled = products[:, 0] / total + np.einsum("rc,rc->r", spread, spread) / (chains - 1)

    tau, pending = np.ones(rows), (pooled > 0).nonzero()[0]
    products = products[pending]
    for stage in (*LAG_STAGES[1:], None, None):
        rho = 1 - (within[pending, None] - products / total) / pooled[pending, None]
        rho[:, 0] = 1
        time, ended = _autocorrelation_time(rho, last_pair)
        tau[pending] = time
        pending, products = pending[~ended], products[~ended]
        if not pending.size:
            break
        unfinished = series if pending.size == rows else series.take(pending, axis=0)
        if stage is None:
            products = _all_products(centred(unfinished[:, :, :length], means[pending]))
        else:
            more = products_of(unfinished, means[pending], products.shape[1], min(stage, length))
            products = np.concatenate([products, more], axis=1)
    return total / np.maximum(tau, 1 / math.log10(total)), within


def effective_size(series: Array, means: Array) -> tuple[Array, Array]:
    """The ESS and the mean within-chain variance of each row.

    `series` is (rows, chains, draws + PADDING): each chain less its mean, then zeros.
    """
    return _effective_size(
        series, means, lambda some, _, *lags: _lagged_products(some, *lags), lambda some, _: some
    )


def _event_products(events: Array, rates: Array, first: int, stop: int) -> Array:
    """Those of each chain less its rate. At lag k, its first and last k draws lack a partner."""
    length = events.shape[2] - PADDING
    ends = events[:, :, :stop] + events[:, :, length - stop : length][:, :, ::-1]
    each = np.matmul(rates[:, None], ends)[:, 0]
    unpaired = (each.cumsum(axis=1) - each)[:, first:]
    expected = np.einsum("rc,rc->r", rates, rates)[:, None] * (length + np.arange(first, stop))
    return np.asarray(_lagged_products(events, first, stop) + unpaired - expected)


def effective_size_of_events(events: Array) -> Array:
    """The ESS of zeros and ones, laid out as for `effective_size` but not centred.

    Single precision counts them exactly, in half the time.
    """
    rates = np.einsum("rcd->rc", events).astype(float) / (events.shape[2] - PADDING)
    return _effective_size(events, rates, _event_products, lambda some, by: some - by[..., None])[0]
