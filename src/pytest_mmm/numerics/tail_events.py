"""The ESS of whether a draw is in a tail. Few draws are, so only those are visited."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.autocorrelation import PADDING, Correlogram

TAIL_PERCENTS = (5, 95)
# Repeated draws at a tail's edge make it this much longer or shorter than its share, as a rule.
_LEEWAY = 8
_MOST_IN_A_BYTE = 255


def _lengths(values: Array, outermost: Array, is_beyond: np.ufunc, edge: Array) -> Array:
    """How many of each row's values are beyond its edge. `outermost` puts those first."""
    size = outermost.shape[1]
    share = size * TAIL_PERCENTS[0] // 100
    first, stop = max(0, share - _LEEWAY), share + _LEEWAY
    while True:
        near = is_beyond(values.take(outermost[:, first:stop]), edge)
        if first and not near[:, 0].all():
            first = 0
        elif stop < size and near[:, -1].any():
            stop *= 2
        else:
            return np.asarray(first + np.add.reduce(near, axis=1))


def _mark(outermost: Array, lengths: Array, events: Array) -> tuple[Array, Array]:
    """Sets the `events`. Gives how many each chain has, and how many pairs are each lag apart."""
    (rows, chains, padded), reach = events.shape, lengths.max()
    is_event = np.arange(reach)[:, None] < lengths
    places = outermost[:, :reach].T.copy()
    chain = places // (padded - PADDING)
    counts = np.bincount(chain[is_event], minlength=rows * chains)
    places += chain * PADDING
    # Draws that are no event go to a padding, which stays empty.
    flat, nowhere = events.reshape(-1), padded - PADDING
    places[~is_event] = nowhere
    flat[places.ravel()] = 1
    flat[nowhere] = 0

    # What follows an event is copied as a single item, which is many times quicker.
    windows = np.ndarray(flat.size - PADDING + 1, f"V{PADDING}", flat, strides=(1,))
    pairs = np.zeros((rows, PADDING))
    for start in range(0, reach, _MOST_IN_A_BYTE):
        following = windows[places[start : start + _MOST_IN_A_BYTE]].view(np.uint8)
        pairs += np.add.reduce(following, axis=0, dtype=np.uint8).reshape(pairs.shape)
    return counts.reshape(rows, chains), pairs


def _centred(pairs: Array, events: Array, rates: Array) -> Array:
    """Products of each chain less its rate. At lag k, its first and last k draws lack a partner."""
    length = events.shape[2] - PADDING
    lags, weights = min(length, PADDING), rates[:, None]
    starts, ends = (
        np.matmul(weights, part.astype(float))[:, 0]
        for part in (events[:, :, :lags], events[:, :, length - lags : length])
    )
    each = starts + ends[:, ::-1]
    expected = np.einsum("rc,rc->r", rates, rates)[:, None] * (length + np.arange(lags))
    return np.asarray(pairs[:, :lags] + (each.cumsum(axis=1) - each) - expected)


def tail_size(values: Array, order: Array, edges: Array) -> Array:
    """The lesser ESS of each row's two tails, from contiguous (row, chain, draw) values.

    `order` has the flat positions that sort each row, and `edges` is (tail, row, 1).
    """
    rows, chains, length = values.shape
    events = np.zeros((2 * rows, chains, length + PADDING), np.uint8)
    # To be over the upper edge has the same ESS as not to be.
    tails = (order, np.less_equal, events[:rows]), (order[:, ::-1], np.greater, events[rows:])
    marked = [
        _mark(outermost, _lengths(values, outermost, is_beyond, edge), own)
        for (outermost, is_beyond, own), edge in zip(tails, edges, strict=True)
    ]
    counts, pairs = map(np.concatenate, zip(*marked, strict=True))
    rates = counts / length
    found = Correlogram(_centred(pairs, events, rates), rates, length)
    sizes = found.effective_size(lambda some: events[some, :, :length] - rates[some, :, None])
    return np.asarray(np.minimum(sizes[:rows], sizes[rows:]))
