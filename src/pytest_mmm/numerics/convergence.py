"""Rank-normalised split R-hat, bulk and tail ESS, and MCSE (Vehtari et al. 2021)."""

from __future__ import annotations

import numpy as np

from pytest_mmm.numerics import Array, block_arithmetic
from pytest_mmm.numerics.autocorrelation import PADDING, effective_size
from pytest_mmm.numerics.ranks import Ranker

MIN_DRAWS = 4
BLOCK_VALUES = 128_000
TAIL_PERCENTS = (5, 95)
# A rare event can leave two honest chains equal, so copies must share this many moves.
_MOVES_IN_A_COPY = 20

RESULT = np.dtype(
    [(name, float) for name in ("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat")]
    + [(name, bool) for name in ("is_fixed", "is_finite", "is_undefined", "is_copied")]
)


def bfmi(energy: Array) -> Array:
    """The Bayesian fraction of missing information of each chain (Betancourt 2016)."""
    with np.errstate(all="ignore"):
        return np.asarray((np.diff(energy, axis=1) ** 2).mean(axis=1) / energy.var(axis=1, ddof=1))


def _rhat(means: Array, within: Array, length: int) -> Array:
    return np.asarray(np.sqrt(means.var(axis=1, ddof=1) / within + (length - 1) / length))


class Convergence:
    """Works through (chain, draw, quantity) arrays a block at a time. One for each thread."""

    def __init__(self, chains: int, draws: int, *, mcse: bool, rows: int | None = None) -> None:
        self._chains, self._draws, self._half, self._mcse = chains, draws, draws // 2, mcse
        self._rows = rows = rows or max(1, min(512, BLOCK_VALUES // (chains * draws)))
        self._values = np.empty((rows, chains, draws))
        if draws >= MIN_DRAWS:
            size = 2 * chains * self._half
            self._ranker = Ranker(rows, size)
            self._work = np.empty((2, rows, size))
            self._series = np.zeros((rows * (5 if mcse else 3), 2 * chains, self._half + PADDING))

    def __call__(self, draws: Array) -> tuple[Array, Array]:
        """A RESULT for each quantity, and for each chain whether anything in it moves."""
        result = np.empty(draws.shape[2], RESULT)
        result[:] = (*[np.nan] * 5, False, False, False, False)
        moves = np.zeros(self._chains, bool)
        with block_arithmetic():
            for start in range(0, len(result), self._rows):
                block = result[start : start + self._rows]
                values = self._values[: len(block)]
                values[:] = draws[:, :, start : start + len(block)].transpose(2, 0, 1)
                moves |= self._screen(values, block)
        return result, moves

    def _screen(self, values: Array, block: Array) -> Array:
        """The one guard for degenerate draws: only finite quantities that vary go further."""
        low, high = values.min(axis=2), values.max(axis=2)
        least, most = low.min(axis=1), high.max(axis=1)
        block["is_finite"] = finite = np.isfinite(least) & np.isfinite(most)
        block["is_fixed"] = finite & (least == most)
        if not finite.all():
            block["is_undefined"][~finite] = ~np.isfinite(values[~finite]).any(axis=(1, 2))
        usable = np.flatnonzero(finite & (least != most))
        if usable.size and self._draws >= MIN_DRAWS:
            holes = np.flatnonzero(~(finite & (least != most))[: usable.size])
            # Filling the gaps from the end copies only the rows that must move.
            movers = usable[usable.size - holes.size :]
            values[holes] = values[movers]
            source = np.arange(usable.size)
            source[holes] = movers
            for name, column in self._measure(values[: usable.size]).items():
                block[name][source] = column
        return np.asarray((low != high)[~block["is_undefined"]].any(axis=0))

    def _split(self, values: Array) -> Array:
        if self._draws % 2:
            values = np.delete(values, self._half, axis=2)
        return values.reshape(len(values), -1)

    def _measure(self, values: Array) -> dict[str, Array]:
        rows, half, halves = len(values), self._half, 2 * self._chains
        split, (scores, work) = self._split(values), self._work[:, :rows]
        kinds = 5 if self._mcse else 3
        series = self._series[: kinds * rows].reshape(kinds, rows, halves, -1)
        means = np.empty((kinds, rows, halves))

        def centre(kind: int, flat: Array) -> None:
            by_chain = flat.reshape(rows, halves, half)
            np.divide(np.einsum("rcd->rc", by_chain), half, out=means[kind])
            np.subtract(by_chain, means[kind, :, :, None], out=series[kind, :, :, :half])

        ordered = self._ranker.normal_scores(split, scores)
        centre(0, scores)
        if self._draws % 2:
            # Splitting drops each chain's middle draw, but quantiles are those of all draws.
            ordered = np.sort(values.reshape(rows, -1), axis=1)
        count = ordered.shape[1]
        median = (ordered[:, (count - 1) // 2, None] + ordered[:, count // 2, None]) / 2
        for kind, percent in enumerate(TAIL_PERCENTS, start=1):
            below, part = divmod((count - 1) * percent, 100)
            low, high = ordered[:, below, None], ordered[:, below + 1, None]
            work[:] = split <= low + (high - low) * (part / 100)
            centre(kind, work)

        np.abs(np.subtract(split, median, out=work), out=work)
        self._ranker.normal_scores(work, scores, non_negative=True)
        folded_means = np.einsum("rcd->rc", scores.reshape(rows, halves, half)) / half
        squares = np.einsum("rs,rs->r", scores, scores) - half * (folded_means**2).sum(axis=1)
        folded_rhat = _rhat(folded_means, np.maximum(squares, 0) / (halves * (half - 1)), half)

        if self._mcse:
            whole = values.reshape(rows, -1)
            out = None if self._draws % 2 else work
            deviations = np.subtract(whole, whole.mean(axis=1, keepdims=True), out=out)
            centre(3, self._split(deviations.reshape(values.shape)))
            deviations *= deviations
            centre(4, self._split(deviations.reshape(values.shape)))
            variance = np.einsum("rs->r", deviations) / whole.shape[1]
            fourth = np.einsum("rs,rs->r", deviations, deviations) / whole.shape[1]

        sizes, within = effective_size(self._series[: kinds * rows], means.reshape(-1, halves))
        sizes = sizes.reshape(kinds, rows)
        columns = {"ess_bulk": sizes[0], "ess_tail": np.minimum(sizes[1], sizes[2])}
        if self._chains > 1:
            rhat = np.fmax(_rhat(means[0], within[:rows], half), folded_rhat)
            # A rare event may fall only on the middle draws that splitting drops.
            columns["r_hat"] = np.where(np.isnan(rhat), 1, rhat)
            columns["is_copied"] = self._copied(values, means[0, :, ::2])
        if self._mcse:
            columns["mcse_mean"] = np.sqrt(variance / (1 - 1 / whole.shape[1]) / sizes[3])
            columns["mcse_sd"] = np.sqrt((fourth - variance**2) / sizes[4] / variance / 4)
        return columns

    def _copied(self, values: Array, fingerprints: Array) -> Array:
        copied = np.zeros(len(values), bool)
        row, place = np.nonzero(np.diff(np.sort(fingerprints, axis=1), axis=1) < 1e-12)
        if row.size:
            order = fingerprints.argsort(axis=1)
            one, other = values[row, order[row, place]], values[row, order[row, place + 1]]
            moves = np.count_nonzero(np.diff(one, axis=1), axis=1)
            copied[row[(one == other).all(axis=1) & (moves >= _MOVES_IN_A_COPY)]] = True
        return copied
