"""Rank normalisation of many series at once (Vehtari et al. 2021, equation 14)."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.workspace import buffers

_ALL_BUT_THE_SIGN = 2**63 - 1
_ITSELF_AND_NEXT = np.array([[0], [1]])


@lru_cache(maxsize=8)
def _score_table(size: int) -> Array:
    """Normal scores of the ranks 1, 1.5, 2 ... size. Halves are the mean ranks of ties."""
    # The standard library's quantile function is as exact as SciPy's, and free to import.
    shares = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)
    return np.concatenate([lower, -lower[-2::-1]])


def _runs(level: Array) -> tuple[Array, Array]:
    """Where each run of consecutive numbers starts in `level`, and how many it has."""
    is_edge = np.ones(level.size + 1, bool)
    np.not_equal(level[1:], level[:-1] + 1, out=is_edge[1:-1])
    edges = is_edge.nonzero()[0]
    return edges[:-1], edges[1:] - edges[:-1]


def _neighbours(
    places: Array, level: Array, exact: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The exact values at the level positions, and at the positions after them."""
    if 2 * level.size < places.size:
        left, right = exact(places.take(level + _ITSELF_AND_NEXT))
        return left, right
    ordered = exact(places)
    return ordered.take(level), ordered[1:].take(level)


def _put_right(places: Array, level: Array, falls: Array, exact: Callable[[Array], Array]) -> None:
    """Sorts, by their exact values, those runs of level keys in which a value falls."""
    starts, lengths = _runs(level)
    wrong = np.logical_or.reduceat(falls, starts)
    first, sizes = level[starts[wrong]], lengths[wrong] + 1
    members = np.arange(sizes.sum()) + (first - sizes.cumsum() + sizes).repeat(sizes)
    held = places[members]
    places[members] = held[np.lexsort((exact(held), first.repeat(sizes)))]


class Ranker:
    """Ranks the rows of contiguous blocks of one shape, in buffers that it reuses."""

    def __init__(self, rows: int, size: int) -> None:
        self._table, self._size = _score_table(size), size
        keys, scores = buffers((rows, size), (rows, size))
        scores[:] = self._table[::2]
        self._keys, self._scores = keys.view(np.int64), scores.ravel()
        self._columns = np.arange(size)
        self._mask = (1 << (size - 1).bit_length()) - 1
        self._starts = np.arange(rows)[:, None] * size
        self._flags = np.empty(rows * size, bool)

    def normal_scores(self, values: Array, least: Array, out: Array) -> Array:
        """Writes each row's scores to `out`. No value is under its row's `least`, a column.

        Returns the flat positions that sort each row, which are good until the next call.
        """
        return self._rank(values, least, out, values.take)

    def folded_scores(self, values: Array, centre: Array, out: Array) -> Array:
        """The same for each value's distance from its row's `centre`."""
        return self._rank(
            values, centre, out, lambda at: abs(values.take(at) - centre.take(at // self._size))
        )

    def _rank(
        self, values: Array, origin: Array, out: Array, exact: Callable[[Array], Array]
    ) -> Array:
        keys = self._keys[: len(values)]
        # Distances sort as their bits do, and a sort of integers is several times quicker than an
        # argsort. So each distance carries its column in its lowest bits.
        np.subtract(values, origin, out=keys.view(float))
        keys &= _ALL_BUT_THE_SIGN & ~self._mask
        keys |= self._columns
        keys.sort(axis=1)
        places, scores = keys.ravel(), out.ravel()
        level = self._level(places, scores.view(np.int64))
        keys &= self._mask
        keys += self._starts[: len(values)]

        left, right = _neighbours(places, level, exact)
        if (falls := left > right).any():
            _put_right(places, level, falls, exact)
            left, right = _neighbours(places, level, exact)
        scores[places] = self._scores[: places.size]
        if (tied := level[left == right]).size:
            starts, lengths = _runs(tied)
            first = tied[starts]
            column = first - first // self._size * self._size  # NumPy's % is far slower.
            shared = self._table[2 * column + lengths]
            scores[places[first + lengths]] = shared
            scores[places[tied]] = shared.repeat(lengths)
        return keys

    def _level(self, keys: Array, scratch: Array) -> Array:
        """The flat positions whose key can't be told from the next in the row, but by column."""
        flags = self._flags[: keys.size]
        np.bitwise_xor(keys[:-1], keys[1:], out=scratch[:-1])
        np.less_equal(scratch, self._mask, out=flags)
        flags[self._size - 1 :: self._size] = False
        return flags.nonzero()[0]
