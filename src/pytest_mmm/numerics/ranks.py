"""Rank normalisation of many series at once (Vehtari et al. 2021, equation 14)."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array
from pytest_mmm.numerics.sort_keys import SortKeys
from pytest_mmm.numerics.workspace import buffers

# Short keys leave skewed draws out of order. Beyond this share, long keys are the quicker, and the
# next blocks are likely to be skewed too. The ranks are the same either way.
_MOST_FALLS, _LONG_SORTS = 0.035, 32
_ITSELF_AND_NEXT, _WITH_BOTH_SIDES = np.array([[0], [1]]), np.array([[-1], [0], [1]])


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


def _swap_pairs(places: Array, level: Array, falls: Array) -> Array:
    """Puts right each fall in a run of only two level keys, as most are. Gives the others."""
    before, own, after = level.take(falls + _WITH_BOTH_SIDES, mode="clip")
    is_in_more = (before == own - 1) | (after == own + 1)
    pairs = own[~is_in_more] + _ITSELF_AND_NEXT
    places[pairs] = places.take(pairs[::-1])
    return np.asarray(falls[is_in_more])


def _put_right(
    places: Array, level: Array, falls: Array, is_tied: Array, exact: Callable[[Array], Array]
) -> None:
    """Sorts, by their exact values, the runs of level keys that have these falls.

    `falls` are places in `level`. `is_tied`, which has a flag for each of those, is put right too.
    """
    runs = level - np.arange(level.size)  # It stays the same along a run, and rises between two.
    wrong = runs[falls]
    wrong = wrong[np.concatenate([[True], wrong[1:] != wrong[:-1]])]
    first = runs.searchsorted(wrong)
    sizes = runs.searchsorted(wrong, "right") - first + 1
    ends = sizes.cumsum()
    links, run = np.arange(ends[-1]) + (first - ends + sizes).repeat(sizes), wrong.repeat(sizes)
    held = places[members := links + run]
    # Complex numbers sort by their real parts first. On runs in order that beats `lexsort`.
    pairs = run.astype(complex)
    pairs.imag = exact(held)
    order = pairs.argsort(kind="stable")
    places[members], pairs = held[order], pairs[order]
    is_link = run[1:] == run[:-1]
    is_tied[links[:-1][is_link]] = (pairs[1:] == pairs[:-1])[is_link]


class Ranker:
    """Ranks the rows of contiguous blocks of one shape, in buffers that it reuses.

    `bounds` is (row, 2): no value is under the first of its row's, or over the second.
    """

    def __init__(self, rows: int, size: int) -> None:
        self._table, self._size = _score_table(size), size
        self._keys, (scores,) = SortKeys(rows, size), buffers((rows, size))
        scores[:] = self._table[::2]
        self._scores = scores.ravel()
        self._long_sorts_left = 0

    def normal_scores(self, values: Array, bounds: Array, out: Array) -> Array:
        """Writes each row's scores to `out`.

        Returns the flat positions that sort each row, which are good until the next call.
        """
        return self._rank(values, bounds[:, :1], bounds, out, values.take)

    def folded_scores(self, values: Array, bounds: Array, centre: Array, out: Array) -> Array:
        """The same for each value's distance from its row's `centre`, a column."""

        def distances(at: Array) -> Array:
            return np.asarray(abs(values.take(at) - centre.take(at // self._size)))

        return self._rank(values, centre, bounds, out, distances)

    def _rank(
        self,
        values: Array,
        origin: Array,
        bounds: Array,
        out: Array,
        exact: Callable[[Array], Array],
    ) -> Array:
        self._long_sorts_left -= 1
        may_be_short = self._long_sorts_left < 0
        order, level = self._keys.sort(values, origin, bounds if may_be_short else None, out)
        places, scores = order.ravel(), out.ravel()
        left, right = _neighbours(places, level, exact)
        falls, is_tied = (left > right).nonzero()[0], left == right
        if may_be_short and falls.size > _MOST_FALLS * places.size:
            self._long_sorts_left = _LONG_SORTS
            return self._rank(values, origin, bounds, out, exact)
        if falls.size and (falls := _swap_pairs(places, level, falls)).size:
            _put_right(places, level, falls, is_tied, exact)
        scores[places] = self._scores[: places.size]
        if (tied := level[is_tied]).size:
            starts, lengths = _runs(tied)
            first = tied[starts]
            column = first - first // self._size * self._size  # NumPy's % is far slower.
            shared = self._table[2 * column + lengths]
            scores[places[first + lengths]] = shared
            scores[places[tied]] = shared.repeat(lengths)
        return order
