"""Rank normalisation of many series at once (Vehtari et al. 2021, equation 14)."""

from __future__ import annotations

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from pytest_mmm.numerics import Array


@lru_cache(maxsize=8)
def _score_table(size: int) -> Array:
    """Normal scores of the ranks 1, 1.5, 2 ... size. Halves are the mean ranks of ties."""
    # The standard library's quantile function is as exact as SciPy's, and free to import.
    shares = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)
    return np.concatenate([lower, -lower[-2::-1]])


class Ranker:
    """Ranks the rows of blocks of one shape, in buffers that it reuses."""

    def __init__(self, rows: int, size: int) -> None:
        self._table = _score_table(size)
        self._scores = np.tile(self._table[::2], rows)
        self._columns = np.arange(size)
        self._mask = (1 << (size - 1).bit_length()) - 1
        self._starts = np.arange(rows)[:, None] * size
        self._order = np.empty((rows, size), np.int64)
        self._sorted = np.empty((rows, size))
        self._flags = np.empty(rows * size, bool)

    def normal_scores(self, values: Array, out: Array, *, non_negative: bool = False) -> Array:
        """Write each row's scores to `out`. Returns the sorted rows, good until the next call."""
        order, ordered = self._order[: len(values)], self._sorted[: len(values)]
        # A sort is several times quicker than an argsort, so each value carries its column in
        # its lowest bits. Values too close for that to order them are put right below.
        np.bitwise_and(values.view(np.int64), ~self._mask, out=order)
        order |= self._columns
        # Non-negative floats sort as their bits do, and integers sort quicker still.
        (order if non_negative else order.view(np.float64)).sort(axis=1)
        order &= self._mask
        order += self._starts[: len(values)]
        values.take(order, out=ordered, mode="wrap")

        flat, places = ordered.ravel(), order.ravel()
        level = self._not_rising(ordered)
        swapped = level[flat[level] != flat[level + 1]]
        if swapped.size:
            self._repair(ordered, order, swapped)
            level = self._not_rising(ordered)

        scores = out.ravel()
        scores[places] = self._scores[: flat.size]
        if level.size:
            self._average_ties(scores, places, level)
        return ordered

    def _not_rising(self, ordered: Array) -> Array:
        """The flat positions whose right-hand neighbour in the row is no greater."""
        flat, flags = ordered.ravel(), self._flags[: ordered.size]
        np.greater_equal(flat[:-1], flat[1:], out=flags[:-1])
        flags.reshape(ordered.shape)[:, -1] = False
        return flags.nonzero()[0]

    @staticmethod
    def _repair(ordered: Array, order: Array, swapped: Array) -> None:
        row, column = np.divmod(swapped, ordered.shape[1])
        # Folding makes near-twins of the two middle draws, which then lead the row.
        pair = row[column == 0]
        if pair.size == row.size and (ordered[pair, 0] <= ordered[pair, 2]).all():
            ordered[pair, :2], order[pair, :2] = ordered[pair, 1::-1], order[pair, 1::-1]
            return
        rows = np.flatnonzero(np.bincount(row))
        exact = ordered[rows].argsort(axis=1, kind="stable")
        ordered[rows] = np.take_along_axis(ordered[rows], exact, axis=1)
        order[rows] = np.take_along_axis(order[rows], exact, axis=1)

    def _average_ties(self, scores: Array, places: Array, level: Array) -> None:
        size = self._columns.size
        breaks = np.flatnonzero(level[1:] != level[:-1] + 1) + 1
        bounds = np.concatenate([[0], breaks, [level.size]])
        first, lengths = level[bounds[:-1]], bounds[1:] - bounds[:-1]
        shared = self._table[2 * (first % size) + lengths]
        scores[places[first + lengths]] = shared
        scores[places[level]] = shared.repeat(lengths)
