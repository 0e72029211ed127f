"""Effective sample size from autocorrelation (Geyer 1992; Vehtari et al. 2021, section 3.2)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.series import centre, variance_of_means

# Most series stop within the first few lags, where dot products beat an FFT.
LAG_STAGES = (6, 18, 48)
PADDING = LAG_STAGES[-1]
# BLAS starts threads of its own for dot products longer than this, which fight with ours.
_LONGEST_DOT = 10_000
# Half of a usual series fits in the fastest cache, and NumPy frees the interpreter's lock only
# for over 500 dot products. The pieces never depend on the rows, so neither does the rounding.
_FEWEST_PIECES = 2


def _lagged_products(series: Array, first: int, stop: int) -> Array:
    """Sums of x[t] * x[t + lag] over several chains at once: the zeros between keep them apart."""
    (rows, chains, length), lags = series.shape, stop - first
    fewest = max(chains * length / _LONGEST_DOT, _FEWEST_PIECES)
    pieces = next((n for n in range(math.ceil(fewest), chains) if chains % n == 0), chains)
    width = chains // pieces * length
    step, shape = series.itemsize, (rows * pieces, lags, width - PADDING, 1)
    shifted = np.ndarray(shape, series.dtype, series, step * first, (step * width, step, step, 0))
    products = np.matmul(series.reshape(-1, 1, 1, width)[..., :-PADDING], shifted)
    return np.asarray(np.add.reduce(products.reshape(rows, pieces, lags), axis=1))


def _all_products(centred: Array) -> Array:
    length = centred.shape[2]
    size = min(m << max(0, math.ceil(math.log2(2 * length / m))) for m in (1, 3, 5))
    parts = np.fft.rfft(centred, size).view(np.float64)
    power = np.einsum("rcf,rcf->rf", parts, parts)
    return np.fft.irfft(power[:, ::2] + power[:, 1::2], size)[:, :length]


def _initial_sequence(covariances: Array, last_pair: int) -> tuple[Array, Array]:
    """The sum over Geyer's initial monotone sequence, and whether it ends within the lags given."""
    count = min(covariances.shape[1] // 2, last_pair + 1)
    even = covariances[:, : 2 * count : 2]
    pairs = even + covariances[:, 1 : 2 * count : 2]
    ends = pairs <= 0
    if count > last_pair:
        ends[:, -1] = True
    end, rows = ends.argmax(axis=1), np.arange(len(pairs))
    tail = even[rows, end]
    tail *= (tail > 0) | (pairs[rows, end] >= 0)
    # From the end on, the least so far is at most zero.
    kept = np.maximum(np.minimum.accumulate(pairs[:, :-1], axis=1), 0)
    return 2 * np.add.reduce(kept, axis=1) + tail, ends[rows, end]


class Counted(NamedTuple):
    """Series whose sums of products are known already, for the first PADDING lags."""

    products: Array
    means: Array
    centred: Callable[[Array], Array]
    """Gives some of the rows as (row, chain, draw), each chain less its mean."""


def _extend(covariances: Array, lost: Array, series: Array, spare: Array | None) -> None:
    """Adds lags, a stage at a time, to each row whose sum goes on."""
    for first, stop in itertools.pairwise(LAG_STAGES):
        pairs = covariances[:, :first:2] + covariances[:, 1:first:2]
        if not (rows := (np.minimum.reduce(pairs, axis=1) > 0).nonzero()[0]).size:
            return
        some = series
        if rows.size < len(series):
            # In its default mode, `take` would fill a copy of `out` first.
            some = series.take(rows, 0, None if spare is None else spare[: rows.size], "clip")
        covariances[rows, first:stop] = _lagged_products(some, first, stop) - lost[rows]


def padded(chains: Array) -> tuple[Array, Array]:
    """(row, chain, draw) values as `effective_size` takes them: the series, and the means."""
    series = np.zeros((*chains.shape[:2], chains.shape[2] + PADDING))
    return series, centre(chains, series)


def effective_size(
    series: Array, means: Array, spare: Array | None = None, counted: Counted | None = None
) -> tuple[Array, Array]:
    """The ESS and the mean within-chain variance of each row, and then of each `counted` row.

    `series` is (rows, chains, draws + PADDING): each chain less its mean, then zeros. `spare` is
    memory of the same shape, which may be overwritten.
    """
    own, chains, length = len(series), series.shape[1], series.shape[2] - PADDING
    means = np.concatenate([means, counted.means]) if counted else means
    total, covariances = chains * length, np.zeros((len(means), PADDING))
    covariances[:own, : LAG_STAGES[0]] = _lagged_products(series, 0, LAG_STAGES[0])
    if counted:
        covariances[own:, : counted.products.shape[1]] = counted.products

    # Autocorrelations are kept times the pooled sum of squares, which is divided out at the end.
    within = covariances[:, 0] / (total - chains)
    pooled = covariances[:, 0] + total * variance_of_means(means)
    lost, varies = (total * within - pooled)[:, None], pooled > 0
    covariances -= lost
    covariances[:, 0] = pooled
    _extend(covariances[:own], lost, series, spare)

    last_pair = max(0, (length - 3) // 2)
    sums, ended = _initial_sequence(covariances, last_pair)
    if (rows := (varies & ~ended).nonzero()[0]).size:
        centred = series[rows[rows < own], :, :length]
        if counted and rows[-1] >= own:
            centred = np.concatenate([centred, counted.centred(rows[rows >= own] - own)])
        covariances = _all_products(centred) - lost[rows]
        covariances[:, 0] = pooled[rows]
        sums[rows] = _initial_sequence(covariances, last_pair)[0]
    tau = np.divide(sums - pooled, pooled, out=np.ones(len(sums)), where=varies)
    return total / np.maximum(tau, 1 / math.log10(total)), within
