"""Rank-normalised split R-hat, bulk and tail ESS, and MCSE (Vehtari et al. 2021)."""

from __future__ import annotations

import itertools

import numpy as np

from pytest_mmm.numerics import Array, block_arithmetic
from pytest_mmm.numerics.autocorrelation import PADDING, Counted, effective_size
from pytest_mmm.numerics.chance_rhat import rhat_p_value
from pytest_mmm.numerics.mcse import Moments
from pytest_mmm.numerics.multiples import Multiples, signs_of
from pytest_mmm.numerics.ranks import Ranker
from pytest_mmm.numerics.series import centre, means_of, sums_of_squares, variance_of_means
from pytest_mmm.numerics.tail_events import TAIL_PERCENTS, tails
from pytest_mmm.numerics.workspace import buffers

MIN_DRAWS = 4
BLOCK_VALUES, MOST_ROWS = 256_000, 512
# A rare event can leave two honest chains equal, so copies must share this many moves.
_MOVES_IN_A_COPY = 20
# Turning this many draws at a time keeps what is read in the processor's cache.
_TURNED_DRAWS = 500
USUAL_RHAT_LIMIT = 1.01
# Below this R-hat the chains agree on the whole, and the excess shrinks as they lengthen.
NEARLY_MIXED = 1.05

_FIGURES = ("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat", "r_hat_bulk", "r_hat_chance")
_FLAGS = ("is_fixed", "is_finite", "is_undefined", "is_copied")
RESULT = np.dtype([(name, float) for name in _FIGURES] + [(name, bool) for name in _FLAGS])
_BLANK = (*(np.nan for _ in _FIGURES), *(False for _ in _FLAGS))


def bfmi(energy: Array) -> Array:
    """The Bayesian fraction of missing information of each chain (Betancourt 2016)."""
    with np.errstate(all="ignore"):
        return np.asarray((np.diff(energy, axis=1) ** 2).mean(axis=1) / energy.var(axis=1, ddof=1))


def _rhat(means: Array, within: Array, length: int) -> Array:
    return np.asarray(np.sqrt(variance_of_means(means) / within + (length - 1) / length))


def _rhat_of_scores(scores: Array) -> Array:
    """From (row, half chain, draw). Normal scores are small enough to need no centring."""
    halves, length = scores.shape[1:]
    means = means_of(scores)
    squares = (sums_of_squares(scores) - length * means**2).sum(axis=1)
    return _rhat(means, np.maximum(squares, 0) / (halves * (length - 1)), length)


def _greater(bulk: Array, folded: Array) -> Array:
    """A rare event may fall only on the middle draws that splitting drops, and give neither."""
    rhat = np.fmax(bulk, folded)
    return np.where(np.isnan(rhat), 1, rhat)


def _turn(draws: Array, values: Array) -> None:
    """Copies (chain, draw, quantity) into (quantity, chain, draw)."""
    for chain, start in itertools.product(
        range(len(draws)), range(0, draws.shape[1], _TURNED_DRAWS)
    ):
        values[:, chain, start : start + _TURNED_DRAWS] = draws[
            chain, start : start + _TURNED_DRAWS
        ].T


def _close_up(values: Array, wanted: Array) -> Array:
    """Moves the wanted rows to the start, from the end. Gives the row that each came from."""
    usable = wanted.nonzero()[0]
    source, holes = np.arange(usable.size), (~wanted[: usable.size]).nonzero()[0]
    source[holes] = usable[usable.size - holes.size :]
    values[holes] = values[source[holes]]
    return source


class Convergence:
    """Works through (chain, draw, quantity) arrays a block at a time. One for each thread.

    A block has at most `rows` quantities. `r_hat_chance` is worked out for R-hats from
    `doubted_from` up to NEARLY_MIXED.
    """

    def __init__(
        self,
        chains: int,
        draws: int,
        *,
        mcse: bool,
        rows: int = MOST_ROWS,
        doubted_from: float = NEARLY_MIXED,
    ) -> None:
        self._chains, self._draws, self._half, self._mcse = chains, draws, draws // 2, mcse
        # The MCSEs add many small calls to a block, at which threads wait for one another.
        values = 2 * BLOCK_VALUES if mcse else BLOCK_VALUES
        self._rows = rows = max(1, min(rows, values // (chains * draws)))
        self._doubted_from, self._multiples = doubted_from, Multiples()
        # Normal scores and, for the two MCSEs, the draws and their squares.
        self._kinds = 3 if mcse else 1
        padded = (self._kinds * rows, 2 * chains, self._half + PADDING)
        self._values, self._series, self._work = buffers((rows, chains, draws), padded, padded)
        self._series[:, :, -PADDING:] = 0
        count = chains * draws
        # The sorted draws on each side of the median and of the tails' edges.
        below, parts = np.divmod(np.multiply(TAIL_PERCENTS, count - 1), 100)
        self._ranks = np.array([(count - 1) // 2, *below, count // 2, *(below + 1)])
        self._between = parts[:, None, None] / 100
        if draws >= MIN_DRAWS:
            self._ranker = Ranker(rows, 2 * chains * self._half)

    def __call__(self, draws: Array) -> tuple[Array, Array]:
        """A RESULT for each quantity, and as (quantity, chain) whether it moves."""
        result = np.empty(draws.shape[2], RESULT)
        result[:] = _BLANK
        moves = np.empty((len(result), self._chains), bool)
        with block_arithmetic():
            for start in range(0, len(result), self._rows):
                block = result[start : start + self._rows]
                values = self._values[: len(block)]
                _turn(draws[:, :, start : start + len(block)], values)
                moves[start : start + len(block)] = self._screen(values, block)
        return result, moves

    def _screen(self, values: Array, block: Array) -> Array:
        """The one guard for degenerate draws: only finite quantities that vary go further."""
        low, high = values.min(axis=2), values.max(axis=2)
        least, most = low.min(axis=1), high.max(axis=1)
        block["is_finite"] = finite = np.isfinite(least) & np.isfinite(most)
        block["is_fixed"] = finite & (least == most)
        if not finite.all():
            block["is_undefined"][~finite] = ~np.isfinite(values[~finite]).any(axis=(1, 2))
        if self._draws >= MIN_DRAWS:
            self._fill(block, values, finite & (least != most), least, most)
        return np.asarray((low != high) & ~block["is_undefined"][:, None])

    def _fill(self, block: Array, values: Array, wanted: Array, least: Array, most: Array) -> None:
        """The wanted rows' figures: an earlier quantity's where they must be the same."""
        flat, signs, bounds = values.reshape(len(values), -1), {}, np.column_stack([least, most])
        if not self._mcse:  # That depends on the values, and not only on their ranks.
            signs = signs_of(flat, least, most, wanted)
            medians = {}
            for row, figures, median in self._multiples.recall(flat, signs):
                block[row], wanted[row] = figures, False
                if median is not None and self._chains > 1:
                    medians[row] = median
            if rows := list(medians):
                centres = np.array(list(medians.values()))[:, None]
                folded = self._folded(self._split(values[rows]), bounds[rows], centres)
                block["r_hat"][rows] = rhat = _greater(block["r_hat_bulk"][rows], folded)
                block["r_hat_chance"][rows], wanted[rows] = np.nan, self._is_doubted(rhat)
        if (source := _close_up(values, wanted)).size:
            for name, column in self._measure(values[: source.size], bounds[source]).items():
                block[name][source] = column
        if signs:
            self._multiples.learn(block, flat, source, signs)

    def _split(self, values: Array) -> Array:
        """As (row, half chain, draw). It drops the middle draw of an odd number."""
        if self._draws % 2:
            values = np.delete(values, self._half, axis=2)
        return values.reshape(len(values), -1, self._half)

    def _percentiles(self, values: Array, order: Array) -> tuple[Array, Array]:
        """Of all draws: the median as (row, 1), and the tails' as (tail, row, 1)."""
        if self._draws % 2:
            found = np.sort(values.reshape(len(values), -1), axis=1)[:, self._ranks]
        else:
            found = values.take(order[:, self._ranks])
        low, high = found.T.reshape(2, -1, len(values), 1)
        edges = low[1:] + (high[1:] - low[1:]) * self._between
        # An edge that overflows would leave its tail empty, with a perfect ESS.
        return (low[0] + high[0]) / 2, np.where(np.isfinite(edges), edges, low[1:])

    def _measure(self, values: Array, bounds: Array) -> dict[str, Array]:
        rows, half, split = len(values), self._half, self._split(values)
        by_half = np.ndarray(split.shape, float, self._work)
        order = self._ranker.normal_scores(
            split.reshape(rows, -1), bounds, by_half.reshape(rows, -1)
        )
        median, edges = self._percentiles(values, order)
        means = centre(by_half, self._series[:rows])
        columns, within = self._mixing(values, split, means, tails(split, order, edges))
        if self._chains == 1:
            return columns

        columns["r_hat_bulk"] = _rhat(means, within, half)
        folded = self._folded(split, bounds, median)
        columns["r_hat"] = rhat = _greater(columns["r_hat_bulk"], folded)
        columns["is_copied"] = self._copied(values, means[:, ::2])
        if (doubted := self._is_doubted(rhat).nonzero()[0]).size:
            bulk = self._series[doubted, :, :half] + means[doubted, :, None]
            columns["r_hat_chance"] = chance = np.full(rows, np.nan)
            chance[doubted] = rhat_p_value(np.stack([bulk, by_half[doubted]]))
        return columns

    def _mixing(
        self, values: Array, split: Array, means: Array, in_tails: Counted
    ) -> tuple[dict[str, Array], Array]:
        """The ESS and MCSE columns, and the scores' mean variance in a half chain.

        `_series` starts with the scores, less their `means`. It overwrites `_work`.
        """
        rows = len(values)
        series = self._series[: self._kinds * rows]
        if moments := Moments(values, split, series[rows:]) if self._mcse else None:
            means = np.concatenate([means, *moments.means])
        # One call for all kinds of series: each small NumPy call holds the interpreter's lock.
        found = effective_size(series, means, self._work, in_tails)
        sizes, within = (each.reshape(-1, rows) for each in found)
        errors = moments.errors(sizes[1:3], within[1:3]) if moments else {}
        return {"ess_bulk": sizes[0], "ess_tail": np.minimum(*sizes[-2:]), **errors}, within[0]

    def _folded(self, split: Array, bounds: Array, median: Array) -> Array:
        """The R-hat of the distances from the median. It leaves their scores in `_work`."""
        rows, scores = len(split), np.ndarray(split.shape, float, self._work)
        self._ranker.folded_scores(
            split.reshape(rows, -1), bounds, median, scores.reshape(rows, -1)
        )
        return _rhat_of_scores(scores)

    def _is_doubted(self, rhat: Array) -> Array:
        return (rhat >= self._doubted_from) & (rhat < NEARLY_MIXED)

    def _copied(self, values: Array, fingerprints: Array) -> Array:
        copied = np.zeros(len(values), bool)
        row, place = np.nonzero(np.diff(np.sort(fingerprints, axis=1), axis=1) < 1e-12)
        if row.size:
            order = fingerprints.argsort(axis=1)
            one, other = values[row, order[row, place]], values[row, order[row, place + 1]]
            moves = np.count_nonzero(np.diff(one, axis=1), axis=1)
            copied[row[(one == other).all(axis=1) & (moves >= _MOVES_IN_A_COPY)]] = True
        return copied
