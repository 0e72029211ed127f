"""Autocovariances of being in a tail. Few draws are, so only those are visited."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.autocorrelation import PADDING, Counted

TAIL_PERCENTS = (5, 95)
# Repeated draws at a tail's edge make it this much longer or shorter than its share, as a rule.
_LEEWAY = 8
_MOST_IN_A_BYTE = 255


def _places(values: Array, order: Array, edges: Array) -> Array:
    """The flat position of each draw in a tail, as (draw, tail), with the lower tails first.

    An upper tail's positions count on from the end of `values`, as if in a second copy. A tail that
    is shorter than another is filled up with the position after that copy.
    """
    rows, size = order.shape
    share = size * TAIL_PERCENTS[0] // 100
    first, stop = max(0, share - _LEEWAY), share + _LEEWAY
    is_upper = np.arange(2 * rows) >= rows
    while True:
        places = np.empty((min(stop, size), 2 * rows), int)
        places[:, :rows], places[:, rows:] = order[:, :stop].T, order[:, : -stop - 1 : -1].T
        # To be over the upper edge has the same ESS as not to be.
        is_inside = (values.take(places[first:]) <= edges.ravel()) == is_upper
        if first and is_inside[0].any():
            first = 0
        elif stop < size and not is_inside[-1].all():
            stop *= 2
        else:
            places[:, rows:] += values.size
            places[first:][is_inside] = 2 * values.size
            return places[: len(places) - np.count_nonzero(is_inside.all(axis=1))]


def _mark(places: Array, chains: int, length: int) -> tuple[Array, Array, Array]:
    """The events, how many each chain has, and how many pairs of them are each lag apart."""
    reach, rows = places.shape
    chain = places // length
    counts = np.bincount(chain.ravel(), minlength=rows * chains)[: rows * chains]
    places += chain * PADDING
    # The fillers go to one more padding, which stays empty.
    flat = np.zeros(rows * chains * (length + PADDING) + PADDING, np.uint8)
    flat[places.ravel()] = 1
    flat[-PADDING] = 0

    # What follows an event is copied as a single item, which is many times quicker.
    windows = np.ndarray(flat.size - PADDING + 1, f"V{PADDING}", flat, strides=(1,))
    pairs = np.zeros((rows, PADDING))
    for start in range(0, reach, _MOST_IN_A_BYTE):
        following = windows[places[start : start + _MOST_IN_A_BYTE]].view(np.uint8)
        pairs += np.add.reduce(following, axis=0, dtype=np.uint8).reshape(pairs.shape)
    return flat[:-PADDING].reshape(rows, chains, -1), counts.reshape(rows, chains), pairs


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


def tails(values: Array, order: Array, edges: Array) -> Counted:
    """Each row's lower tail, and then each row's upper, of contiguous (row, chain, draw) values.

    `order` has the flat positions that sort each row, and `edges` is (tail, row, 1).
    """
    chains, length = values.shape[1:]
    events, counts, pairs = _mark(_places(values, order, edges), chains, length)
    rates = counts / length
    return Counted(
        _centred(pairs, events, rates),
        rates,
        lambda rows: events[rows, :, :length] - rates[rows, :, None],
    )
