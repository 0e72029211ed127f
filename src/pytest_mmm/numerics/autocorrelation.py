"""Effective sample size from autocorrelation (Geyer 1992; Vehtari et al. 2021, section 3.2)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from pytest_mmm.numerics import Array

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
    (rows, chains, padded), lags = series.shape, stop - first
    fewest = max(chains * padded / _LONGEST_DOT, _FEWEST_PIECES)
    pieces = next((n for n in range(math.ceil(fewest), chains) if chains % n == 0), chains)
    width = chains // pieces * padded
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


def variance_of_means(means: Array) -> Array:
    """Of each row's chains. On so few numbers, `var` takes several times as long."""
    spread = means - np.add.reduce(means, axis=1, keepdims=True) / means.shape[1]
    return np.asarray(np.einsum("rc,rc->r", spread, spread) / (means.shape[1] - 1))


class Correlogram:
    """Each row's autocorrelations, from its chains' means and its first lags' sums of products.

    They are all kept times the pooled sum of squares, which is divided out at the end.
    """

    def __init__(self, products: Array, means: Array, length: int) -> None:
        chains = means.shape[1]
        self._length, self._total = length, chains * length
        self.within = products[:, 0] / (self._total - chains)
        """The mean variance of a chain."""
        self._pooled = products[:, 0] + self._total * variance_of_means(means)
        self._lost = (self._total * self.within - self._pooled)[:, None]
        self._covariances = np.zeros((len(means), PADDING))
        self.extend(slice(None), 0, products)
        self._covariances[:, 0] = self._pooled

    def unfinished(self, lags: int) -> Array:
        """The rows whose sum goes on beyond this many lags."""
        pairs = self._covariances[:, :lags:2] + self._covariances[:, 1:lags:2]
        return np.asarray((np.minimum.reduce(pairs, axis=1) > 0).nonzero()[0])

    def extend(self, rows: Array | slice, first: int, products: Array) -> None:
        self._covariances[rows, first : first + products.shape[1]] = products - self._lost[rows]

    def effective_size(self, centred: Callable[[Array], Array]) -> Array:
        """`centred` gives, as (row, chain, draw), the rows that need over PADDING lags."""
        last_pair, varies = max(0, (self._length - 3) // 2), self._pooled > 0
        sums, ended = _initial_sequence(self._covariances, last_pair)
        if (rows := (varies & ~ended).nonzero()[0]).size:
            covariances = _all_products(centred(rows)) - self._lost[rows]
            covariances[:, 0] = self._pooled[rows]
            sums[rows] = _initial_sequence(covariances, last_pair)[0]
        tau = np.divide(sums - self._pooled, self._pooled, out=np.ones(len(sums)), where=varies)
        return np.asarray(self._total / np.maximum(tau, 1 / math.log10(self._total)))


def effective_size(series: Array, means: Array, spare: Array | None = None) -> tuple[Array, Array]:
    """The ESS and the mean within-chain variance of each row.

    `series` is (rows, chains, draws + PADDING): each chain less its mean, then zeros. `spare` is
    memory of the same shape, which may be overwritten.
    """
    length = series.shape[2] - PADDING
    found = Correlogram(_lagged_products(series, 0, LAG_STAGES[0]), means, length)
    for first, stop in itertools.pairwise(LAG_STAGES):
        if not (rows := found.unfinished(first)).size:
            break
        some = series
        if rows.size < len(series):
            # In its default mode, `take` would fill a copy of `out` first.
            some = series.take(rows, 0, None if spare is None else spare[: rows.size], "clip")
        found.extend(rows, first, _lagged_products(some, first, stop))
    return found.effective_size(lambda rows: series[rows, :, :length]), found.within
